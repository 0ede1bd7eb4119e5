"""Made-up events, with much trouble: repeats, disorder, logins, shared devices, refunds."""

import itertools
import random

from tests.tinyrec.events.brute_force import DAY

CLOCKS_GO_BACK = 1_698_541_200  # in Europe, 2023-10-29T01:00Z
ALIKE = ["e", "E", "é", "e ", "=1+1", "'\\%"]


def tangle(seed, count=120):
    """Few people and items, at times on the edges of the window, in any order."""
    pick, events = random.Random(seed), []

    def perhaps(chance, **choices):
        return {name: pick.choice(c) for name, c in choices.items() if pick.random() < chance}

    for number in range(count):
        kind = pick.choice(["view", "impression", "cart", *["click", "order"] * 2, "payment"])
        edge = pick.choice([-DAY, 0, DAY]) + pick.choice([-0.25, 0, 0, 0.25, 1799, -3601, 40_000])
        items = [
            {"itemid": pick.choice(ALIKE[:3]), **perhaps(0.2, shopid=["s"])}
            for _ in range(pick.choice([1, 1, 2]))
        ]
        event = {"id": f"{pick.choice(ALIKE)}{number}", "time": CLOCKS_GO_BACK + edge, "type": kind}
        event |= perhaps(0.3, userid=ALIKE[:4]) | perhaps(0.75, visitorid=[*ALIKE, *"abcdef"])
        event |= perhaps(0.8, platform=["web", "ios", "android", "tv"], slot=ALIKE)
        event |= perhaps(0.5, strategy=["degree", "session"], experiment=["x"], variant=["a", "b"])
        if kind in ("order", "payment"):
            event["order_id"] = str(pick.randrange(count // 10))
            for item in items:
                item["quantity"] = pick.choice([1, 1, 1, 2, -1])
                item["amount"] = pick.choice(["0.1", 0.2, "19.99", "-5.01", 99_999_999_999, 0])
                if kind == "payment" and item["quantity"] < 0:
                    item["amount"] = "-5.01"
        events.append(event | {"items": items})
    events += pick.sample(events, count // 10)
    pick.shuffle(events)
    return events


def crowd(seed, count, first, seconds):
    """Many visits. One event in fifty comes twice, and one in twenty is far out of order."""
    pick, ids, events = random.Random(seed), itertools.count(), []
    while len(events) < count:
        start = first + seconds * len(events) // count
        events += ({"id": f"e{next(ids)}", **event} for event in _visit(pick, start, count // 40))
    del events[count:]
    events += pick.sample(events, count // 50)
    for _ in range(count // 40):
        one, other = pick.randrange(len(events)), pick.randrange(len(events))
        events[one], events[other] = events[other], events[one]
    return events


def _visit(pick, time, people):
    user, device = pick.randrange(people), pick.randrange(3)
    visitor = f"shared-{user // 2}" if device == 2 else f"{user}-{device}"
    who = {"visitorid": visitor, "platform": ("web", "ios", "android")[device]}

    def item():
        return {"itemid": str((user + pick.randrange(8)) % 5000), "shopid": "3"}

    for _ in range(pick.randint(1, 4)):
        time += pick.randrange(60)
        slot = {"slot": pick.choice("ab"), "strategy": pick.choice(["degree", "session"])}
        slot |= {"experiment": "x", "variant": "ab"[user % 2]}
        yield {"type": "view", "time": time, **who, "items": [item()]}
        shown = [item() for _ in range(3)]
        yield {"type": "impression", "time": time, **who, **slot, "items": shown}
        if pick.random() < 0.5:
            yield {"type": "click", "time": time + 1, **who, **slot, "items": shown[:1]}
        if pick.random() < 0.2:
            who["userid"] = str(user)
    if pick.random() < 0.3:
        lines = [item() | {"amount": f"{pick.randrange(9999) / 100}"} for _ in range(2)]
        order = {"order_id": f"{user}-{time}", "userid": str(user), "items": lines}
        yield {"type": "order", "time": time + 5, **order}
        if pick.random() < 0.8:
            yield {"type": "payment", "time": time + 9, **order}
        if pick.random() < 0.1:
            yield {
                "type": "payment",
                "time": time + 99,
                **order,
                "items": [lines[0] | {"amount": -1}],
            }
