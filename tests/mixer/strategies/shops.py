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
