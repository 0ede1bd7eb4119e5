"""Made-up shops whose visitors have known habits."""

import csv
import random

from tests.logs import MIDNIGHT, dense_log
from tests.mixer.strategies.brute_force import Event

WEIGHTS = {"cart": 2.5, "buy": 5}


def write_events(path, events):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("userid", "shopid", "itemid", "timestamp", "event"), *events])
    return path


def with_events(clicks, seed=0):
    """Some of the clicks become other events, and `share` is one that never has a weight."""
    rng = random.Random(seed)
    kinds = ["click"] * 7 + ["cart", "buy", "share"]
    return [Event(*click, rng.choice(kinds)) for click in clicks]


def busy_shop(seed):
    """Rows that are cut at 50, and others short enough for a second step."""
    return with_events(dense_log(seed, clicks=2500), seed) + habits(seed, visits=60, items=150)


def habits(seed, back=0.2, twice=0.1, visits=1500, items=300):
    """Visitors walk along the shelves, but go back a step or click again this often."""
    rng = random.Random(seed)
    events = []
    for visit in range(visits):
        trail = [rng.randrange(items)]
        for _ in range(rng.randrange(2, 8)):
            luck = rng.random()
            if luck < twice:
                trail.append(trail[-1])
            elif luck < twice + back and len(trail) > 1 and trail[-2] != trail[-1]:
                trail.append(trail[-2])
            else:
                trail.append((trail[-1] + rng.choice([1, 1, 2, 3])) % items)
        start = MIDNIGHT + 50 * visit
        events += [Event(f"v{visit}", "s", f"i{i}", start + n) for n, i in enumerate(trail)]
    return events


DAY = 86_400
THEMES = "tent", "teapot", "easel", "trowel", "kayak", "violin"
_PARTS = "lid", "bag", "stand", "brush", "strap", "manual", "cover", "handle"


def themed_titles():
    """By item. The last of each theme is a product that nobody has chosen."""
    parts = [*_PARTS, "novelty"]
    return {f"{t}{n}": f"{t.title()} {part}" for t in THEMES for n, part in enumerate(parts)}


def write_themed_items(path):
    rows = [(item, title, 1 + int(item[-1])) for item, title in themed_titles().items()]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("item", "title", "price"), *rows])
    return path


def themed_shop(seed, people=700):
    """Each person keeps to a theme. Its 0 goes with its 1, its 2 is bought again, and viewers of
    its 3 buy its 4. Every order has postage, and `tent7` catches on in the last days."""
    rng, events = random.Random(seed), []
    for person in range(people):
        user, theme = f"u{person}", THEMES[person % len(THEMES)]
        for day in sorted(rng.sample(range(40), 4)):
            time = MIDNIGHT + DAY * day + rng.randrange(80_000)
            views = [f"{theme}{n}" for n in rng.sample(range(7), 2)]
            views += ["tent7"] * (day > 35 and rng.random() < 0.5)
            bought = {f"{theme}{rng.randrange(7)}", "postage"}
            bought |= {f"{theme}1"} if f"{theme}0" in bought else set()
            bought |= {f"{theme}2"} if person % 5 == 0 else set()
            bought |= {f"{theme}4"} if f"{theme}3" in views else set()
            events += [Event(user, "s", item, time + n) for n, item in enumerate(views)]
            events += [Event(user, "s", item, time + 60, "buy") for item in sorted(bought)]
    return events


THEMED_QUERIES = [
    {"strategy": "for_you", "userid": "u1"},
    {"strategy": "for_you", "userid": "u5", "repeats": "true", "recent": "s:kayak1"},
    {"strategy": "for_you", "visitorid": "stranger"},
    {"strategy": "buy_again", "userid": "u5"},
    {"strategy": "bought_together", "shopid": "s", "itemid": "tent0"},
    {"strategy": "bought_together", "cart": ["s:tent0", "s:easel3"]},
    {"strategy": "viewed_then_bought", "shopid": "s", "itemid": "tent3"},
    {"strategy": "trending"},
]
