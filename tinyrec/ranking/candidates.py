"""What `session` chooses from, for many visits at once. Items are numbers here.

A candidate is an item of the visit, or a neighbour of one of its latest items. Where those are few,
the best of them offer their neighbours too. No visit's result depends on the others in its batch.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tinyrec.ranking.sorting import Floats, Ints, best_in_groups, number_pairs, places_in_runs

NEIGHBOURS = 50
"""How many an item's row of transitions holds."""

_LEADS = 6
"""How many of the visit's items, latest first, offer their neighbours."""

_ENOUGH = 100
"""A visit with this many neighbours gains little from those of its best ones."""

_SEEDS, _NEIGHBOURS_OF_A_SEED = 10, 20
_DOUBT = 4.0
"""Added to a row's evidence, so that one user's clicks count for less than many users' do."""


class Visits(NamedTuple):
    """Clicks, visit by visit and newest first. Visits are numbered from 0, and none is empty."""

    visit: Ints
    item: Ints
    weight: Floats


class Transitions(NamedTuple):
    """Some items' rows, end to end."""

    evidence: Floats
    """For each row, the strength of all its item's transitions. One click after another is 1."""
    length: Ints
    item: Ints
    shares: Floats
    """For each entry, its share of that strength: coming next, coming later, coming earlier."""


Fetch = Callable[[Ints, int], Transitions]
"""Gives the rows of these items, each cut to a length. An unknown item's row is empty."""


class Seen(NamedTuple):
    """The distinct items of the visits, visit by visit and latest first."""

    visit: Ints
    item: Ints
    items_ago: Ints
    clicks: Ints
    weight: Floats
    """That of its heaviest event."""


class CandidateLinks(NamedTuple):
    """What leads to candidates. `source` and `target` are indexes of candidates."""

    source: Ints
    target: Ints
    strength: Floats

    def summed(self, candidates: int) -> Floats:
        return np.bincount(self.target, self.strength, candidates).astype(float, copy=False)


class Candidates(NamedTuple):
    """The first of them are `seen`, in its order."""

    visit: Ints
    item: Ints
    seen: Seen
    near: CandidateLinks
    """From the visit's items."""
    shares: Floats
    """Those of each near link, as in `Transitions`."""
    far: CandidateLinks
    """From their best neighbours."""


def find_candidates(visits: Visits, fetch: Fetch) -> Candidates:
    seen = _seen_in(visits)
    leads = (seen.items_ago < _LEADS).nonzero()[0]
    rows = fetch(seen.item[leads], NEIGHBOURS)
    pull = seen.weight[leads] / (seen.items_ago[leads] + 1)
    pull /= np.bincount(seen.visit[leads], pull)[seen.visit[leads]]
    visit, item, near = _follow(seen.visit, seen.item, leads, pull, rows)

    nearness = near.summed(len(item))
    new = len(seen.item)
    few = new + (np.bincount(visit[new:]).take(visit[new:]) < _ENOUGH).nonzero()[0]
    if not len(few):
        return Candidates(
            visit, item, seen, near, rows.shares, CandidateLinks(few, few, np.zeros(0))
        )
    seeds = few[best_in_groups(visit[few], nearness[few], _SEEDS)]
    onward = fetch(item[seeds], _NEIGHBOURS_OF_A_SEED)
    visit, item, far = _follow(visit, item, seeds, nearness[seeds], onward)
    return Candidates(visit, item, seen, near, rows.shares, far)


def _seen_in(visits: Visits) -> Seen:
    number, latest = number_pairs(visits.visit, visits.item)
    weight = np.zeros(len(latest))
    np.maximum.at(weight, number, visits.weight)
    visit = visits.visit[latest]
    return Seen(
        visit,
        visits.item[latest],
        items_ago=places_in_runs(visit),
        clicks=np.bincount(number),
        weight=weight,
    )


def _follow(
    visit: Ints, item: Ints, sources: Ints, pull: Floats, rows: Transitions
) -> tuple[Ints, Ints, CandidateLinks]:
    """Add the neighbours of some candidates. Those that there were keep their indexes."""
    source = sources.repeat(rows.length)
    all_visits = np.concatenate([visit, visit.take(source)])
    all_items = np.concatenate([item, rows.item])
    number, first = number_pairs(all_visits, all_items)
    trust = pull * rows.evidence / (rows.evidence + _DOUBT)
    strength = trust.repeat(rows.length) * (rows.shares[0] + rows.shares[1] + rows.shares[2])
    links = CandidateLinks(source, number[len(item) :], strength)
    return all_visits.take(first), all_items.take(first), links
