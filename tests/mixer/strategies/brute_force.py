"""`session` and `popular`, written the slow and obvious way. It shares no code with the product."""

import math
import struct
import zlib
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple


class Event(NamedTuple):
    user: str
    shop: str
    item: str
    time: float
    event: str = "click"


def _name(event):
    return event.shop, event.item


def _as_bytes(item):
    return [part.encode() for part in item]


def _ranked(counts, most):
    return sorted(counts, key=lambda item: (-counts[item], _as_bytes(item)))[:most]


def _day(event):
    return event.time // 86_400


def _shuffled(event):
    bucket = zlib.crc32(f"{event.shop}\0{event.item}".encode()) % 65_536
    return bucket * (int(event.time) | 1) % 65_521


KINDS = {"click": 0, "cart": 1, "buy": 2}


class Strategies:
    def __init__(self, log, weights=None, window=3600, max_items=2000, longest_day=5000):
        self.weights = dict.fromkeys(KINDS, 1) | (weights or {})
        by_day = defaultdict(list)
        for event in log:
            if event.event in self.weights:
                by_day[event.user, _day(event)].append(event)
        click_days = {_day(event) for event in log if event.event == "click"}
        self.visitors, self.clicks, self.trails = Counter(), [], defaultdict(list)
        for (user, day), own in by_day.items():
            is_short = len(own) <= longest_day
            is_uncovered = day not in click_days and day < max(click_days, default=math.inf)
            as_clicks = ("click", "buy") if is_uncovered and is_short else ("click",)
            self.clicks += (clicks := [event for event in own if event.event in as_clicks])
            if len(clicked := set(map(_name, clicks))) <= max_items:
                self.visitors.update(clicked)
                self.trails[user] += own if is_short else []
        for trail in self.trails.values():
            trail.sort(key=lambda e: (e.time, _shuffled(e), _as_bytes(_name(e)), KINDS[e.event]))
        self.links = self._links(window)

    def _of(self, event):
        return Fraction(str(self.weights[event.event]))

    def _links(self, window):
        votes = {}
        for user, trail in self.trails.items():
            sizes, places = Counter(event.time for event in trail), {}
            for before, time in zip([None, *sizes], sizes, strict=False):
                is_apart = before is None or max(sizes[before], sizes[time]) > 8
                gap = 5 if is_apart else 3 if time - before >= window else 1
                places[time] = places.get(before, 0) + gap
            for own, other in permutations(trail, 2):
                steps, size = places[other.time] - places[own.time], sizes[own.time]
                if abs(steps) > 4 or _name(other) == _name(own) or size > 120:
                    continue
                shared = Fraction(120 * self._of(other) // size, 120)
                link = (self._of(other) / abs(steps) if steps else shared, steps == 1)
                for is_earlier in [steps < 0] if steps else [False, True] * bool(shared):
                    vote = (_name(own), _name(other), user, _day(own), is_earlier)
                    votes[vote] = max(votes.get(vote, link), link)
        links = defaultdict(lambda: defaultdict(lambda: [0, 0, 0]))
        for (own, other, _, _, is_earlier), (strength, is_next) in votes.items():
            links[own][other][2 if is_earlier else 0 if is_next else 1] += strength
        return links

    def transitions(self, item):
        """The evidence, and each neighbour with its three shares."""
        links = self.links.get(item, {})
        strengths = {other: sum(three) for other, three in links.items()}
        whole = sum(strengths.values())
        return struct.unpack("f", struct.pack("f", whole))[0], [
            (other, [math.ceil(65535 * part / whole) for part in links[other]])
            for other in _ranked(strengths, 50)
        ]

    def history(self, user):
        """Newest first: the last 50 events, and the last on each of 200 items for each kind."""
        trail, kept = self.trails[user][::-1], []
        for n, event in enumerate(trail):
            newer = {_name(other) for other in trail[:n] if other.event == event.event}
            if n < 50 or (_name(event) not in newer and len(newer) < 200):
                numbers = round(event.time * 1e6), KINDS[event.event]
                kept.append((*numbers, *_name(event), int(10 * self._of(event))))
        return kept

    def popular(self, shop=None):
        own = {item: n for item, n in self.visitors.items() if shop in (None, item[0])}
        return [(*item, own[item]) for item in _ranked(own, 250)]

    def lately(self):
        """For a log that is all tail, and has too few items to be cut."""
        events = [event for trail in self.trails.values() for event in trail]
        start = sorted(event.time for event in events)[int(0.85 * (len(events) - 1))]
        return [
            Counter(name for name, *_ in {(_name(e), e.user, _day(e)) for e in some})
            for some in (events, [event for event in events if event.time >= start])
        ]

    def chances(self, visit, weights, lately):
        """`visit` is of (item, weight), oldest first. Give each candidate's chance."""
        clicks = Counter(item for item, _ in visit[::-1])
        seen = list(clicks)
        heaviest = {item: max(w for other, w in visit if other == item) for item in seen}
        pulls = {item: heaviest[item] / (ago + 1) for ago, item in enumerate(seen[:6])}
        near, earlier, leads, far = Counter(), Counter(), Counter(), Counter()
        for item, pull in pulls.items():
            for other, shares in self._trusted(item, pull / sum(pulls.values()), 50):
                near[other] += sum(shares)
                earlier[other] += shares[2]
                leads[other] += 1
        new = [item for item in near if item not in seen]
        for seed in sorted(new, key=lambda i: -round(1e6 * near[i]))[:10] if len(new) < 100 else []:
            for other, shares in self._trusted(seed, near[seed], 20):
                far[other] += sum(shares)

        last_row, returned = dict(self.transitions(seen[0])[1]), clicks[seen[0]] > 1
        odds = {}
        for item in [*seen, *near, *far]:
            shares = [share / 65535 for share in last_row.get(item, [0])]
            factors = {
                "linked": math.log1p((near[item] + far[item]) / 0.001),
                "near": math.log1p(near[item] / 0.01),
                "far": math.log1p(far[item] / 0.001),
                "near_last": math.log1p(sum(shares) / 0.01),
                "next": math.log1p(shares[0] / 0.01),
                "earlier": math.log1p(earlier[item] / 0.01),
                "leads": math.log1p(leads[item]),
                "popular": math.log1p(lately[0][item]),
                "trending": math.log1p(lately[1][item]),
                "last_popular": math.log1p(lately[0][seen[0]]),
                "again": item in seen,
            }
            if item in seen:
                factors |= {
                    "last": seen.index(item) == 0,
                    "second_last": seen.index(item) == 1,
                    "items_ago": math.log1p(seen.index(item)),
                    "clicks": math.log(clicks[item]),
                    "weight": math.log(heaviest[item]),
                    "visit_items": math.log(len(seen)),
                    "visit_returns": 1 - len(seen) / len(visit),
                    "returned": returned,
                }
            odds[item] = math.exp(sum(w * _signal(name, factors) for name, w in weights.items()))
        return {item: odds[item] / sum(odds.values()) for item in odds}

    def _trusted(self, item, pull, most):
        evidence, row = self.transitions(item)
        trust = pull * evidence / (evidence + 4)
        return [
            (other, [trust * share / 65535 for share in shares]) for other, shares in row[:most]
        ]


def _signal(name, factors):
    scale = 0.1 if "*" in name and not name.startswith("again") else 1
    return scale * math.prod(factors.get(factor, 0) for factor in name.split("*"))
