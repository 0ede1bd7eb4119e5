"""Learn a shop's weights for `session`: hide the tail's last clicks, and fit to finding them.

The tail is the log's latest events. The rest of it stands in for the build, so no hidden click is
among the links that find it.
"""

import numpy as np
import pyarrow as pa

from hbase_schema.histories import Kind
from hbase_schema.strategies import LATELY, PLAIN_WEIGHT
from mapreduce.clicks.latest import in_byte_order
from mapreduce.clicks.pairs import count_pairs
from mapreduce.clicks.popular import listing
from mapreduce.clicks.tally import Learned
from mapreduce.clicks.timeline import Timeline, ticks
from mapreduce.clicks.transitions import (
    count_transitions,
    strongest,
    windows_of,
)
from mapreduce.packed_rows import Sink
from tinyrec.ranking.candidates import Fetch, Visits, find_candidates
from tinyrec.ranking.lists import VISIT_CLICKS
from tinyrec.ranking.session import STARTING_WEIGHTS, choices_of, fit, signals_of
from tinyrec.ranking.sorting import (
    Ints,
    changes,
    left_in_runs,
    number_pairs,
    order_by,
    places_in_runs,
)
from tinyrec.ranking.transition_cache import TransitionCache

_MOST_HIDDEN, _SHARE_HIDDEN = 3000, 0.2
_MOST_OF_A_USER = 30
_VISITS_AT_ONCE = 128
_POPULAR_LATELY, _SHARE_AT_THE_END = 20_000, 0.15

TAIL_EVENTS = 200_000


def learn(tail: pa.Table, pause: int, sink: Sink) -> Learned:
    """Also write the rows of the items that were most visited in the tail."""
    trails = in_byte_order(tail)
    for key, visitors in zip(LATELY, _lately(trails), strict=True):
        if len(known := np.flatnonzero(visitors)):
            ids = trails.items.take(known).to_pylist()
            sink(listing(key, zip(visitors[known].tolist(), ids, strict=True)))

    before, after = places_in_runs(trails.user), left_in_runs(trails.user)
    by_time = order_by(ticks(trails.time))
    opens_moment = changes(trails.user, trails.time)  # the rest of a moment does not come after it
    is_next_click = (before > 0) & opens_moment & (trails.kinds == Kind.VIEW)
    can_hide = np.flatnonzero((is_next_click & (after < _MOST_OF_A_USER))[by_time])
    if not (count := min(_MOST_HIDDEN, int(_SHARE_HIDDEN * len(can_hide)))):
        return Learned(0, 0, 0, STARTING_WEIGHTS)
    hidden = np.sort(by_time[can_hide[-count:]])
    past = trails.take(np.sort(by_time[: can_hide[-count]]))
    fetch, lately = _rows_of(past, pause), _lately(past)

    parts, returns = [], 0
    for some in np.array_split(hidden, count // _VISITS_AT_ONCE + 1):
        visits = _visits_before(trails, some, before[some].clip(max=VISIT_CLICKS))
        found, clicked = find_candidates(visits, fetch), trails.item[some]
        parts.append(choices_of(found, signals_of(found, lately[:, found.item]), clicked))
        returns += int((found.seen.item == clicked[found.seen.visit]).sum())
    repeats = int((trails.item[hidden] == trails.item[hidden - 1]).sum())
    return Learned(count, returns, repeats, fit(parts))


def _lately(trails: Timeline) -> Ints:
    end = trails.take(
        trails.time >= np.quantile(trails.time, 1 - _SHARE_AT_THE_END, method="lower")
    )
    return np.stack([_visitors(trails), _visitors(end)])


def _visitors(trails: Timeline) -> Ints:
    """Each item's visitors, less those of the first item that there is no room for."""
    _, firsts = number_pairs(trails.user_days(), trails.item)
    visitors = np.bincount(trails.item[firsts], minlength=len(trails.items))
    floor = np.sort(visitors)[:-_POPULAR_LATELY].max(initial=0)
    above: Ints = (visitors - floor).clip(min=0)
    return above


def _rows_of(trails: Timeline, pause: int) -> Fetch:
    shelf = TransitionCache(len(trails.items))
    for pairs in count_pairs(windows_of(trails, pause), count_transitions, lambda _: None):
        shelf.add(strongest(pairs))
    return shelf.fetch


def _visits_before(trails: Timeline, clicks: Ints, lengths: Ints) -> Visits:
    visit = np.repeat(np.arange(len(clicks)), lengths)
    rows = clicks[visit] - 1 - places_in_runs(visit)
    return Visits(visit, trails.item[rows], trails.weight[rows] / PLAIN_WEIGHT)
