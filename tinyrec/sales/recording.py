"""Write lines to the ledger, each sale once, and take a load's changes back.

Blocks are only added to. A sale that is cancelled, replaced or undone gets a row of the opposite
quantity at its own minute, so that every reader follows as it does any late sale.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from tinyrec.readers.sales import Traits
from tinyrec.readers.times import SECOND
from tinyrec.readers.values import Mask
from tinyrec.sales import ledger, order_lines
from tinyrec.sales.changes import SCHEMA, Changes, find_changes, in_sequence, is_counted
from tinyrec.sales.families import OnConflict
from tinyrec.sales.identity import ABSENT, FACT, as_array, as_column
from tinyrec.sales.keys import StoredKeys
from tinyrec.sales.ledger import LedgerState
from tinyrec.sales.older_sales import OlderSales
from tinyrec.sales.order_lines import OrderLine
from tinyrec.sales.overlaps import Overlap, find_overlap
from tinyrec.sales.windows import HOUR
from tinyrec.storage.database.tables import sales_blocks, sales_state

_KEYS = np.dtype("V16")
_SAMPLED_KEYS = 64


class WrongGuessError(Exception):
    """A key that was taken for new is stored already."""


@dataclass
class Recorder:
    """It serves one load, or one stretch of a table, whose sales lie within these minutes."""

    first_minute: int
    last_minute: int
    on_conflict: OnConflict = OnConflict.KEEP

    def __post_init__(self) -> None:
        self._older: OlderSales | None = None
        self._connection: sa.Connection

    @classmethod
    def of(cls, sales: pa.Table, on_conflict: OnConflict = OnConflict.KEEP) -> "Recorder":
        span = pc.min_max(sales["minute"]).as_py()
        return cls(span["min"] or 0, span["max"] or 0, on_conflict)

    def preview(self, connection: sa.Connection, lines: pa.Table, has_facts: bool) -> list[Changes]:
        """What `record` would change."""
        state, found = ledger.read_state(connection), []
        keys = StoredKeys(connection, state.sales, has_facts)
        for origin, some in _by_origin(lines):
            overlap, older = (
                _overlap(connection, state, some, origin),
                self._older_sales(connection, state),
            )
            if overlap.displaced:
                taken = pa.array({line.order_item for line in overlap.displaced})
                others = pc.invert(pc.is_in(pa.array(order_lines.order_items(some)), taken))
                overlap.lines = overlap.lines.filter(others)
            found.append(find_changes(overlap.lines, keys, older, self.on_conflict))
            found[-1].taken_back = overlap.taken_back
        return found

    def record(
        self, connection: sa.Connection, lines: pa.Table, may_guess: bool = False
    ) -> tuple[list[Changes], pa.Table]:
        """Return what the lines of each origin changed, and all the rows that undo it.

        The lines are from `with_keys`. With `may_guess`, keys that seem new are stored without
        being looked up first. If one was not, it raises WrongGuessError, and the transaction must
        be rolled back.
        """
        found, steps = [], []
        for origin, some in _by_origin(lines):
            state = ledger.read_state(connection, lock=True)
            older = self._older_sales(connection, state)
            if not state.first_with_facts:
                marks = {"first_with_facts": state.batch + 1, "older_until": older.until}
                connection.execute(sales_state.update().values(marks))
            overlap = _overlap(connection, state, some, origin)
            order_lines.store(connection, overlap.renamed)
            if overlap.displaced:
                steps.append(_remove(connection, state, overlap.displaced))
                state = ledger.read_state(connection)
            keys = StoredKeys(connection, state.sales)
            are_new = may_guess and _seem_new(overlap.lines, keys, older)
            changes = find_changes(overlap.lines, keys, older, self.on_conflict, are_new)
            changes.taken_over, changes.taken_back = overlap.taken_over, overlap.taken_back
            _apply(connection, state, changes.rows)
            _describe(connection, state, changes)
            found.append(changes)
            steps.append(changes.rows)
        return found, in_sequence(steps)

    def _older_sales(self, connection: sa.Connection, state: LedgerState) -> OlderSales:
        self._connection = connection
        if self._older:
            return self._older
        end_batch, until = state.first_with_facts, state.older_until
        if not end_batch:
            hours = sa.select(sa.func.max(sales_blocks.c.hour + sales_blocks.c.span))
            end_batch = state.batch + 1
            until = max(HOUR * int(connection.scalar(hours) or 0), state.purged_before)

        def read() -> Iterator[pa.Table]:
            blocks = ledger.in_runs([(self.first_minute, min(self.last_minute, until))])
            for sales in ledger.read_blocks(self._connection, blocks):
                yield sales.filter(pc.field("batch") < end_batch)

        self._older = OlderSales(read, until, state.purged_before)
        return self._older


def revert(connection: sa.Connection, changes: pa.Table) -> Mask:
    """For the log of loads."""
    state, afters = ledger.read_state(connection, lock=True), as_array(changes["after"])
    stored = StoredKeys(connection, state.sales).facts_of(as_array(changes["key"], _KEYS), afters)
    has_changed: Mask = stored != afters
    opposite = changes.rename_columns({"before": "after", "after": "before"})
    _apply(connection, state, opposite := opposite.filter(~has_changed))
    if state.line_changes:
        order_lines.follow_changes(connection, opposite, is_undo=True)
    return has_changed


def _by_origin(lines: pa.Table) -> list[tuple[int, pa.Table]]:
    """There is always one part, since the first batch is stored even if it is empty."""
    origins = lines["origin"].to_numpy() % order_lines.TRACKED_BUYER
    present = np.flatnonzero(np.bincount(origins)).tolist() or [0]
    if len(present) == 1 or not pc.any(pc.not_equal(lines["order"], "")).as_py():
        return [(present[0], lines)]
    return [(origin, lines.filter(origins == origin)) for origin in present]


def _overlap(
    connection: sa.Connection, state: LedgerState, lines: pa.Table, origin: int
) -> Overlap:
    has_other_origins = state.line_origins & ~(1 << origin)
    return find_overlap(connection, lines, origin) if has_other_origins else Overlap(lines)


def _remove(connection: sa.Connection, state: LedgerState, lines: list[OrderLine]) -> pa.Table:
    keys = np.array([line.key for line in lines], _KEYS)
    absent = np.repeat(np.array([ABSENT], FACT), len(lines))
    facts = StoredKeys(connection, state.sales).facts_of(keys, absent)
    ids = [line.shop.decode() for line in lines], [line.item.decode() for line in lines]
    rows = pa.table([as_column(keys), as_column(facts), as_column(absent), *ids], SCHEMA)
    _apply(connection, state, rows := rows.filter(is_counted(facts)))
    order_lines.follow_changes(connection, rows)
    return rows


def _describe(connection: sa.Connection, state: LedgerState, changes: Changes) -> None:
    is_new = as_array(changes.rows["before"])["minute"] == ABSENT.minute
    if state.line_changes:
        order_lines.follow_changes(connection, changes.rows.filter(~is_new))
    unpurged = 60 * SECOND * state.purged_before
    if lines := [line for line in changes.described if line.time >= unpurged]:
        order_lines.describe(connection, lines, set(changes.rows["key"].filter(is_new).to_pylist()))


def _seem_new(lines: pa.Table, keys: StoredKeys, older: OlderSales) -> bool:
    """Never where older sales would be taken up, since a wrong guess must leave no trace."""
    facts, step = as_array(lines["fact"]), len(lines) // _SAMPLED_KEYS + 1
    is_renamed = lines["traits"].to_numpy() & Traits.RENAMED > 0
    if (is_renamed & (facts["minute"] < older.until)).any():
        return False
    stored = keys.facts_of(as_array(lines["key"], _KEYS)[::step], facts[::step])
    return bool((stored["minute"] == ABSENT.minute).all())


def _apply(connection: sa.Connection, state: LedgerState, changes: pa.Table) -> None:
    keys, stored = as_array(changes["key"], _KEYS), StoredKeys(connection, state.sales)
    befores, afters = as_array(changes["before"]), as_array(changes["after"])
    removed = stored.remove(keys[befores["minute"] != ABSENT.minute])
    stays = afters["minute"] != ABSENT.minute
    if (added := stored.add(keys[stays], afters[stays])) < stays.sum():
        raise WrongGuessError
    parts = []
    for facts, sign in ((afters, 1), (befores, -1)):
        ids, facts = (
            changes.select(["shop", "item"]).filter(counts := is_counted(facts)),
            facts[counts],
        )
        numbers = {
            "minute": facts["minute"].astype(np.int64),
            "quantity": sign * facts["quantity"].astype(np.int64),
        }
        parts.append(pa.table({**numbers, "shop": ids["shop"], "item": ids["item"]}))
    ledger.append(connection, state, pa.concat_tables(parts), len(parts[1]), added - removed)
