"""The table of what a build makes. Both drivers read it, and so does the loader.

For each output, the first shuffle's reducers hand on blocks. The second shuffle then brings those
together by item, or all to one task, and there they become rows.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hbase_schema.rows import ITEMS
from hbase_schema.strategies import POPULAR_ITEMS, TRANSITIONS
from mapreduce.arrays import BUCKETS
from mapreduce.budget import partitions
from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.last_day import are_strays
from mapreduce.clicks.neighbours import count_degrees, write_item_rows
from mapreduce.clicks.pairs import ItemPairs, PairCounter
from mapreduce.clicks.popular import add_up_counts, count_table, visitors_in, write_popular_rows
from mapreduce.clicks.session_weights import join_tails, learn, tail_of
from mapreduce.clicks.tally import ClickTally
from mapreduce.clicks.timeline import Timeline
from mapreduce.clicks.transitions import count_transitions, windows_of, write_transition_rows
from mapreduce.clicks.windows import Windows
from mapreduce.packed_rows import Sink
from mapreduce.spill import map_table, rows_in
from tinyrec.ranking.lists import DEGREE, POPULAR, SESSION
from tinyrec.ranking.sorting import Ints

_COUNTS_IN_A_BLOCK = 1 << 18


@dataclass(frozen=True)
class UserClicks:
    """All the clicks of some users, less the robots'."""

    thinned: Timeline
    """Those that can affect a degree."""
    trails: Timeline | None
    """Every event in order, if some output needs that."""
    rules: RowSettings
    last_day: int
    """That on which the whole log ends."""

    @cached_property
    def windows(self) -> Windows:
        return Windows.of(self.thinned, self.rules.window_microseconds)


class Spilled(NamedTuple):
    """An output's blocks on disk."""

    files: list[Path]
    rules: RowSettings
    block_bytes: int
    """How much of them may be held at once."""


@dataclass(frozen=True, kw_only=True)
class _Output:
    name: str
    strategy: str
    """It is made if `--strategies` has this."""
    table: str
    needs_trails: bool = False
    block: Callable[[UserClicks], pa.Table | None]


@dataclass(frozen=True, kw_only=True)
class ItemOutput(_Output):
    """Its blocks are `Windows`. They go by item, and their pairs are counted."""

    count: PairCounter
    write: Callable[[Iterable[ItemPairs], RowSettings, Sink], ClickTally | None]


@dataclass(frozen=True, kw_only=True)
class WholeOutput(_Output):
    """Its blocks all go to one task."""

    combine: Callable[[Spilled], Iterable[pa.Table]]
    """Makes fewer blocks of one reducer's, before they cross the network."""
    write: Callable[[Spilled, Sink], ClickTally | None]


Output = ItemOutput | WholeOutput


def _degree_windows(users: UserClicks) -> pa.Table | None:
    return users.windows.as_table() if users.thinned else None


def _steps(users: UserClicks) -> pa.Table | None:
    if not users.trails:
        return None
    return windows_of(users.trails, users.rules.window_microseconds).as_table()


def _tail(users: UserClicks) -> pa.Table | None:
    if (trails := users.trails) and (strays := are_strays(trails.day, users.last_day)).any():
        trails = trails.take(~strays)
    return tail_of(trails) if trails else None


def _whole_tail(spilled: Spilled) -> pa.Table:
    return join_tails(map(map_table, spilled.files))


def _learn_weights(spilled: Spilled, sink: Sink) -> ClickTally:
    return ClickTally(learned=learn(_whole_tail(spilled), spilled.rules.window_microseconds, sink))


def _visitors(users: UserClicks) -> pa.Table | None:
    return count_table(users.windows.items, visitors_in(users.windows)) if users.thinned else None


def _visitor_totals(spilled: Spilled) -> Iterator[tuple[pa.Array, Ints]]:
    """Items and their visitors, added up for a range of shops at a time."""
    weights, size = np.zeros(BUCKETS, np.int64), 0
    for block in map(map_table, spilled.files):
        weights += np.bincount(block["bucket"].to_numpy(), minlength=BUCKETS)
        size += block.nbytes
    for part in partitions(weights, size // spilled.block_bytes + 1):
        yield add_up_counts(rows_in(spilled.files, range(BUCKETS)[part]))


def _combined_visitors(spilled: Spilled) -> Iterator[pa.Table]:
    for counts in starmap(count_table, _visitor_totals(spilled)):
        for first in range(0, len(counts), _COUNTS_IN_A_BLOCK):
            yield counts.slice(first, _COUNTS_IN_A_BLOCK)


# Those that use `windows` come last, so that it is not held while the others are made.
OUTPUTS: tuple[Output, ...] = (
    ItemOutput(
        name="steps",
        strategy=SESSION,
        table=TRANSITIONS,
        needs_trails=True,
        block=_steps,
        count=count_transitions,
        write=lambda pairs, _, sink: write_transition_rows(pairs, sink),
    ),
    WholeOutput(
        name="tail",
        strategy=SESSION,
        table=POPULAR_ITEMS,
        needs_trails=True,
        block=_tail,
        combine=lambda spilled: [_whole_tail(spilled)],
        write=_learn_weights,
    ),
    ItemOutput(
        name="windows",
        strategy=DEGREE,
        table=ITEMS,
        block=_degree_windows,
        count=count_degrees,
        write=lambda pairs, rules, sink: write_item_rows(pairs, rules.keep, sink),
    ),
    WholeOutput(
        name="visitors",
        strategy=POPULAR,
        table=POPULAR_ITEMS,
        block=_visitors,
        combine=_combined_visitors,
        write=lambda spilled, sink: write_popular_rows(_visitor_totals(spilled), sink),
    ),
)
BY_NAME = {output.name: output for output in OUTPUTS}
"""A task is told an output's name, since its functions cannot be sent to another process."""


def outputs_of(rules: RowSettings) -> list[Output]:
    return [output for output in OUTPUTS if output.strategy in rules.strategies]


def needs_trails(rules: RowSettings) -> bool:
    return any(output.needs_trails for output in outputs_of(rules))
