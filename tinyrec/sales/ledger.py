"""The ledger: every sale once, in numbered batches.

A writer holds the state row from before it looks for known keys until it commits. So batches
commit in the order of their numbers, and a reader that has seen one has seen all before it.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from tinyrec.sales import blocks
from tinyrec.sales.replies import DaySales
from tinyrec.sales.windows import DAY, HOUR, LENGTHS, Moment, edges
from tinyrec.storage.database import arrow_blocks
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_blocks, sales_state
from tinyrec.storage.database.urls import Url

_SLOTS_AT_ONCE = 10_000
_SMALL_BLOCK = arrow_blocks.BLOCK_ROWS // 8
_CHUNK_ROWS = 500_000

_DAYS = LENGTHS["month"] // DAY
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class LedgerState:
    ledger: str
    """A random name, which a restored copy does not share."""
    batch: int
    sales: int
    units: int
    purged_before: int
    purged_batch: int
    """The last batch that had any of the purged detail."""
    spare_keys: int = 0
    """How many more keys there are than sales, as for cancelled ones."""
    reversed: int = 0
    """How many sales have been taken back, each by a row of its own."""
    first_with_facts: int = 0
    """The first batch whose keys have facts, or 0 if that is still to come."""
    older_until: int = 0
    """A minute that all sales of earlier batches are before."""
    line_changes: int = 0
    """It grows whenever an order line changes."""
    line_origins: int = 0
    """A bit for each `Origin` that an order has had."""

    @property
    def rows(self) -> int:
        """How many have ever been written to the blocks, purged ones included."""
        return self.sales + 2 * self.reversed

    @property
    def earliest_minute(self) -> int:
        """Before it, a month would reach into detail that has been purged."""
        return self.purged_before + LENGTHS["month"] - 1 if self.purged_before else 0


_STATE_FIELDS = LedgerState.__dataclass_fields__


def read_state(connection: sa.Connection, lock: bool = False) -> LedgerState:
    """A database that is only looked at may be of an earlier version, with other columns."""
    query = sa.select(sa.text("*")).select_from(sales_state)
    row = connection.execute(query.with_for_update() if lock else query).one()._asdict()
    return LedgerState(**{name: value for name, value in row.items() if name in _STATE_FIELDS})


def append(
    connection: sa.Connection, state: LedgerState, rows: pa.Table, reversals: int, new_keys: int
) -> None:
    """Add a batch, under the lock that gave `state`. So many of its rows take a sale back."""
    sales = len(rows) - 2 * reversals
    counts = {"spare_keys": state.spare_keys + new_keys - sales}
    # The first batch may be empty: it says that a shop with no sales yet is being followed.
    if len(rows) or not state.batch:
        batch = state.batch + 1
        numbered = rows.append_column("batch", pa.repeat(batch, len(rows)))
        _store(connection, numbered.select(blocks.SALES.names), batch)
        counts |= {
            "batch": batch,
            "sales": state.sales + sales,
            "units": state.units + pc.sum(rows["quantity"], min_count=0).as_py(),
            "reversed": state.reversed + reversals,
        }
    if len(counts) > 1 or new_keys:
        connection.execute(sales_state.update().values(counts))


def insert_blocks(
    connection: sa.Connection, batch: int, slots: Mapping[blocks.MinuteBlock, pa.Table]
) -> None:
    parts = [
        (slot, part, block)
        for slot, sales in slots.items()
        for part, block in enumerate(arrow_blocks.cut(sales))
    ]
    packed = arrow_blocks.pack_each([block for *_, block in parts])
    rows = [
        {**slot._asdict(), "batch": batch, "part": part, "size": len(block), "data": data}
        for (slot, part, block), data in zip(parts, packed, strict=True)
    ]
    if rows:
        connection.execute(sales_blocks.insert(), rows)


def read_between(connection: sa.Connection, old: Moment, new: Moment) -> Iterator[pa.Table]:
    """Each sale once that a window holds at one moment and not the other, among some others."""
    for which in _blocks_between(old, new):
        yield from read_blocks(connection, which)


def rows_between(connection: sa.Connection, old: Moment, new: Moment) -> int:
    """How many rows `read_between` gives."""
    size = sa.select(sa.func.sum(sales_blocks.c.size))
    return sum(int(connection.scalar(size.where(one)) or 0) for one in _blocks_between(old, new))


def rows_at_edges(connection: sa.Connection, old: Moment, new: Moment) -> int:
    """Estimates how many of the old moment's rows cross a window's edge on the way to the new."""
    if not (runs := edges(old, new)):
        return 0
    columns, rows = sales_blocks.c, 0.0
    query = sa.select(columns.span, columns.hour, sa.func.sum(columns.size))
    query = query.where(in_runs(runs), _up_to(old.batch))
    for span, hour, size in connection.execute(query.group_by(columns.span, columns.hour)):
        start, end = HOUR * hour, HOUR * (hour + span)
        crossing = sum(max(0, min(last + 1, end) - max(first, start)) for first, last in runs)
        rows += int(size) * min(1, crossing / (end - start))
    return int(rows)


def _blocks_between(old: Moment, new: Moment) -> Iterator[sa.ColumnElement[bool]]:
    seen = min(old.batch, new.batch)
    if old.batch != new.batch:
        yield sales_blocks.c.batch > seen
    if seen >= 0 and (runs := edges(old, new)):
        yield in_runs(runs) & (_up_to(seen) if old.batch != new.batch else sa.true())


def _up_to(batch: int) -> sa.ColumnElement[bool]:
    """The sum keeps the planner off the index of batches, which would be the whole ledger."""
    return sales_blocks.c.batch + 0 <= batch


def read_blocks(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Iterator[pa.Table]:
    """In chunks of bounded size. The connection can do nothing else until the last."""
    held: list[pa.Table] = []
    rows = 0
    query = sa.select(sales_blocks.c.data).where(which).execution_options(yield_per=64)
    with connection.execute(query) as found:
        for data in found.scalars():
            held.append(block := arrow_blocks.unpack(data))
            if (rows := rows + len(block)) >= _CHUNK_ROWS:
                yield pa.concat_tables(held).combine_chunks()
                held, rows = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


def in_runs(runs: list[tuple[int, int]]) -> sa.ColumnElement[bool]:
    """The blocks that can hold these minutes, given as the first and last of each run."""
    span, hour = sales_blocks.c.span, sales_blocks.c.hour
    return sa.or_(
        *(
            (span == hours) & hour.between(first // HOUR - hours + 1, last // HOUR)
            for first, last in runs
            for hours in blocks.SPANS
        )
    )


def _store(connection: sa.Connection, sales: pa.Table, batch: int) -> None:
    """Take in the small blocks of the same slots, so that a trickle makes few blocks.

    Their rows keep their own batch numbers, by which a reader knows that it has seen them.
    """
    slots = blocks.by_slot(sales, time.time())
    for span in blocks.SPANS:
        # Where the batch fills a block of its own, rewriting another would gain little.
        hours = [s.hour for s, rows in slots.items() if s.span == span and len(rows) < _SMALL_BLOCK]
        if not hours:
            continue
        columns = sales_blocks.c
        small = (columns.span == span) & columns.hour.in_(hours[-_SLOTS_AT_ONCE:])
        small &= columns.size < _SMALL_BLOCK
        for hour, data in connection.execute(sa.select(columns.hour, columns.data).where(small)):
            slot = blocks.MinuteBlock(span, hour)
            slots[slot] = pa.concat_tables([arrow_blocks.unpack(data), slots[slot]])
        connection.execute(sales_blocks.delete().where(small))
    insert_blocks(connection, batch, slots)


def daily_sales(url: Url, moment: Moment, itemid: str, shopid: str) -> list[DaySales]:
    """Oldest first. A day is 24 hours back from the moment, so they add up to the item's month."""
    first, sold = moment.minute - LENGTHS["month"] + 1, np.zeros(_DAYS, np.int64)
    wanted = (pc.field("item") == itemid) & (pc.field("batch") <= moment.batch)
    wanted &= (pc.field("minute") >= first) & (pc.field("minute") <= moment.minute)
    if shopid:
        wanted &= pc.field("shop") == shopid
    with closing(Database(url, _TIMEOUT_SECONDS)) as database, database.reading() as connection:
        for chunk in read_blocks(connection, in_runs([(first, moment.minute)])):
            sales = chunk.filter(wanted)
            days = (sales["minute"].to_numpy() - first) // DAY
            np.add.at(sold, days, sales["quantity"].to_numpy())
    return [
        DaySales(datetime.fromtimestamp(60 * (first - 1 + day * DAY), UTC), units)
        for day, units in enumerate(sold.tolist(), 1)
    ]
