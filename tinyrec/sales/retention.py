"""Replace old detail by a total for each item in each shop. The keys stay."""

import dataclasses
import math
import time
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
import sqlalchemy as sa

from tinyrec.readers.times import SECOND
from tinyrec.sales import blocks, ledger
from tinyrec.sales.snapshot import Snapshot
from tinyrec.sales.stored_snapshot import StoredSnapshot
from tinyrec.sales.windows import DAY, HOUR
from tinyrec.storage.database import load_log
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.tables import (
    sales_blocks,
    sales_checkpoints,
    sales_lines,
    sales_state,
)
from tinyrec.storage.database.trusted_clock import advance_clock

_TOTALS = blocks.MinuteBlock(span=1, hour=-1)
"""Before any sale, so only the lifetime holds it."""


class Retention:
    """Purges by the trusted clock. With no `days`, it purges nothing."""

    def __init__(
        self, database: Database, days: int | None, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = database
        self._days = days
        self._clock = clock
        self._last = -math.inf

    def purge_if_due(self, held: Snapshot | None = None) -> None:
        """`held` are the totals that the process has, which saves it reading the stored ones."""
        if abs(self._clock() - self._last) > 60 * HOUR:
            self._last = self._clock()
            self.purge(held=held)

    def purge(self, newest_sale: float = 0, held: Snapshot | None = None) -> int:
        """The time of a file's `newest_sale` is from another clock, so it confirms this one."""
        if not self._days:
            return 0
        with self._database.writing() as connection:
            if not ledger.read_state(connection, lock=True).batch:
                return 0  # and store no reading, so that a restore finds no data
            now = self._clock()
            trusted = advance_clock(connection, sales_checkpoints, now).trusted_time
        confirmed = max(trusted, min(now, newest_sale))
        with self._database.reading() as connection:
            state = ledger.read_state(connection)
            count, purged = _outcome(connection, state, _horizon(self._days, confirmed))
        if count:
            with suppress(DatabaseError):  # the purge may be what makes room on a full disk
                StoredSnapshot(self._database).renew_before_purge(purged, now, held)
        return purge(self._database, self._days, confirmed)


def purge(database: Database, retain_days: int, now: float) -> int:
    """Purge whole blocks, and return how many sales lost their detail."""
    old = _blocks_before(horizon := _horizon(retain_days, now))
    with database.writing() as connection:
        state = ledger.read_state(connection, lock=True)
        load_log.forget_changes(connection, "sales", before=60 * horizon)
        count, purged = _outcome(connection, state, horizon)
        if not count:
            return 0
        totals = blocks.SALES.empty_table()
        for chunk in ledger.read_blocks(connection, old):
            totals = _added_up(pa.concat_tables([totals, chunk]))
        connection.execute(sales_blocks.delete().where(old))
        connection.execute(sales_lines.delete().where(sales_lines.c.time < 60 * SECOND * horizon))
        ledger.insert_blocks(connection, 0, {_TOTALS: totals})
        connection.execute(
            sales_state.update().values(
                purged_before=purged.purged_before, purged_batch=purged.purged_batch
            )
        )
    return count


def _horizon(retain_days: int, now: float) -> int:
    """The first minute that keeps its detail. The spare hour is for a clock that is behind."""
    return (int(now // 60) - retain_days * DAY - HOUR) // DAY * DAY


def _blocks_before(horizon: int) -> sa.ColumnElement[bool]:
    """As ranges of the primary key, so that the blocks that stay are not looked at."""
    span, hour = sales_blocks.c.span, sales_blocks.c.hour
    return sa.or_(*((span == hours) & (hour <= horizon // HOUR - hours) for hours in blocks.SPANS))


def _outcome(
    connection: sa.Connection, state: ledger.LedgerState, horizon: int
) -> tuple[int, ledger.LedgerState]:
    """How many sales a purge takes the detail of, and the state after it."""
    detail = sa.select(sa.func.sum(sales_blocks.c.size), sa.func.max(sales_blocks.c.batch))
    detail = detail.where(_blocks_before(horizon), sales_blocks.c.hour >= 0)
    count, last_batch = connection.execute(detail).one()
    if not count:
        return 0, state
    return int(count), dataclasses.replace(
        state,
        purged_before=max(horizon, state.purged_before),
        purged_batch=max(last_batch, state.purged_batch),
    )


def _added_up(sales: pa.Table) -> pa.Table:
    sums = sales.group_by(["shop", "item"], use_threads=False).aggregate([("quantity", "sum")])
    minutes, batches = pa.repeat(_TOTALS.hour * HOUR, len(sums)), pa.repeat(0, len(sums))
    columns = [minutes, batches, sums["shop"], sums["item"], sums["quantity_sum"]]
    return pa.table(columns, schema=blocks.SALES)
