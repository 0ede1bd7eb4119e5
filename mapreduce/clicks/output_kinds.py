"""The kinds of output, by where their blocks go, and what their functions are given."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from mapreduce.clicks.job import RowSettings
from mapreduce.clicks.last_day import are_strays
from mapreduce.clicks.pairs import ItemPairs, PairCounter
from mapreduce.clicks.tally import ClickTally
from mapreduce.clicks.timeline import Timeline
from mapreduce.clicks.windows import Windows
from mapreduce.orders.counts import NO_ORDERS, OrderCounts, add_up_orders, order_lines
from mapreduce.packed_rows import Sink
from mapreduce.products import catalog_in
from mapreduce.spill import map_table
from tinyrec.readers.progress import Progress

ORDER_COUNTS = "orders"
"""The name of the output that has every item's orders."""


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

    @cached_property
    def order_lines(self) -> Timeline | None:
        return self.trails and order_lines(self.trails)

    @cached_property
    def timely_trails(self) -> Timeline | None:
        """Without the events that are dated far after the log's end."""
        if (trails := self.trails) and (strays := are_strays(trails.day, self.last_day)).any():
            return trails.take(~strays)
        return trails


class Spilled(NamedTuple):
    """An output's blocks on disk."""

    folder: Path
    name: str
    rules: RowSettings
    block_bytes: int
    """How much of them may be held at once."""

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"*.{self.name}"))

    @property
    def blocks(self) -> Iterator[pa.Table]:
        return map(map_table, self.files)

    @property
    def order_counts(self) -> OrderCounts:
        counts = self._replace(name=ORDER_COUNTS)
        if not counts.files:
            return NO_ORDERS
        return OrderCounts.of(add_up_orders(counts.blocks), catalog_in(self.folder))


@dataclass(frozen=True, kw_only=True)
class _Output:
    name: str
    strategies: tuple[str, ...]
    """It is made if `--strategies` has one of these."""
    table: str | None = None
    needs_trails: bool = False
    block: Callable[[UserClicks], pa.Table | None]


@dataclass(frozen=True, kw_only=True)
class ItemOutput(_Output):
    """Its blocks are `Windows`. They go by item, and their pairs are counted."""

    count: PairCounter
    write: Callable[[Iterable[ItemPairs], Spilled, Sink], ClickTally | None]


@dataclass(frozen=True, kw_only=True)
class _CombinedOutput(_Output):
    combine: Callable[[Spilled], Iterable[pa.Table]]
    """Makes fewer blocks of one reducer's, before they cross the network."""


@dataclass(frozen=True, kw_only=True)
class WholeOutput(_CombinedOutput):
    """Its blocks all go to one task."""

    write: Callable[[Spilled, Sink], ClickTally | None]


@dataclass(frozen=True, kw_only=True)
class SharedOutput(_CombinedOutput):
    """Its blocks go to every task, for other outputs to read. It has no rows."""


@dataclass(frozen=True, kw_only=True)
class LastOutput(_CombinedOutput):
    """Its blocks all go to one task, which runs last and alone, since it needs much memory."""

    write: Callable[[Spilled, Sink, Progress], ClickTally]


Output = ItemOutput | WholeOutput | SharedOutput | LastOutput
