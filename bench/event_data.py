"""Simulated visits for the benchmarks: returning people, 8 slots, 2 variants and 3 platforms."""

from collections.abc import Iterator
from random import Random

from msgspec.structs import replace

from tinyrec.readers.events import Event, EventItem
from tinyrec_app.demo.shoppers import STRATEGIES, Shown, visit

_ITEMS = [EventItem(str(10**9 + 7919 * n), str(n % 500)) for n in range(100_000)]
_SIGNED_IN = 0.4
_REPEATED = 0.01


def traffic(
    count: int, first: float, seconds: float, seed: int, people: int = 200_000
) -> Iterator[Event]:
    """About `count` events, in the order of their visits' starts."""
    random, done = Random(seed), 0

    def recommend(slot: str, *_: object) -> Shown:
        return Shown(random.sample(_ITEMS, 6), {"slot": slot, "strategy": STRATEGIES[slot]})

    while done < count:
        start, person = first + seconds * done / count, random.randrange(people)
        device, page = Random(2 * person + random.randrange(2)), random.randrange(4)
        visitorid, is_signed_in = f"{device.getrandbits(128):032x}", random.random() < _SIGNED_IN
        for event in visit(random, start, _ITEMS, recommend):
            userid = str(person) if is_signed_in or event.userid else ""
            made = replace(event, visitorid=visitorid, userid=userid)
            if event.slot:
                made = replace(made, slot=f"{event.slot}-{page}", request_id=event.id[:16])
                made = replace(made, experiment="ranking", variant="ab"[person % 2])
            for _ in range(2 if random.random() < _REPEATED else 1):
                done += 1
                yield made
