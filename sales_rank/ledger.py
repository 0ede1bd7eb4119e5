"""The ledger: every sale once, in numbered batches.

A writer holds the state row from before it looks for known keys until it commits. So batches
commit in the order of their numbers, and a reader that has seen one has seen all before it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from database.tables import sales_blocks, sales_keys, sales_state
from sales_rank import blocks
from sales_rank.windows import HOUR, Moment, edges

_KEYS_AT_ONCE = 10_000
_SMALL_BLOCK = blocks.BLOCK_ROWS // 8
_CHUNK_ROWS = 500_000
_INSERT_KEYS = {
    "sqlite": "INSERT OR IGNORE INTO sales_keys VALUES (?)",
    "mysql": "INSERT IGNORE INTO sales_keys VALUES (%s)",
}


@dataclass(frozen=True)
class State:
    ledger: str
    """A random name, which a restored copy does not share."""
    batch: int
    sales: int
    units: int
    catalog: int
    """Rises with each change to the catalog."""
    purged_before: int
    purged_batch: int
    """The last batch that had any of the purged detail."""


def read_state(connection: sa.Connection, lock: bool = False) -> State:
    query = sa.select(*(column for column in sales_state.c if column.name != "id"))
    return State(**connection.execute(query.with_for_update() if lock else query).one()._asdict())


def append(connection: sa.Connection, sales: pa.Table) -> pa.Table:
    """Add those of the sales whose keys are new, and return them."""
    state = read_state(connection, lock=True)
    keys = sales["key"].to_pylist()
    starts = range(0, len(keys), _KEYS_AT_ONCE)
    is_new = [flag for at in starts for flag in _claim(connection, keys[at : at + _KEYS_AT_ONCE])]
    new = sales.filter(pa.array(is_new, pa.bool_()))
    # The first batch may be empty: it says that a shop with no sales yet is being followed.
    if len(new) or not state.batch:
        batch = state.batch + 1
        numbered = new.append_column("batch", pa.repeat(batch, len(new)))
        _store(connection, numbered.select(blocks.SALES.names), batch)
        units = state.units + pc.sum(new["quantity"], min_count=0).as_py()
        counts = {"batch": batch, "sales": state.sales + len(new), "units": units}
        connection.execute(sales_state.update().values(counts))
    return new


def insert_blocks(
    connection: sa.Connection, batch: int, hours: Iterable[tuple[int, pa.Table]]
) -> None:
    rows = [
        {"hour": hour, "batch": batch, "part": part, "size": len(block), "data": blocks.pack(block)}
        for hour, sales in hours
        for part, block in enumerate(blocks.cut(sales))
    ]
    if rows:
        connection.execute(sales_blocks.insert(), rows)


def read_between(connection: sa.Connection, old: Moment, new: Moment) -> Iterator[pa.Table]:
    """Each sale once that a window holds at one moment and not the other, among some others."""
    seen = min(old.batch, new.batch)
    if old.batch != new.batch:
        yield from read_blocks(connection, sales_blocks.c.batch > seen)
    if seen >= 0 and (runs := edges(old, new)):
        hours = (sales_blocks.c.hour.between(first // HOUR, last // HOUR) for first, last in runs)
        # The sum keeps the planner off the index of batches, which would be the whole ledger.
        others = sales_blocks.c.batch + 0 <= seen if old.batch != new.batch else sa.true()
        yield from read_blocks(connection, sa.or_(*hours) & others)


def read_blocks(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Iterator[pa.Table]:
    """In chunks of bounded size. The connection can do nothing else until the last."""
    held: list[pa.Table] = []
    rows = 0
    query = sa.select(sales_blocks.c.data).where(which).execution_options(yield_per=64)
    with connection.execute(query) as found:
        for data in found.scalars():
            held.append(block := blocks.unpack(data))
            if (rows := rows + len(block)) >= _CHUNK_ROWS:
                yield pa.concat_tables(held).combine_chunks()
                held, rows = [], 0
    if held:
        yield pa.concat_tables(held).combine_chunks()


def _claim(connection: sa.Connection, keys: list[bytes]) -> list[bool]:
    """Store the keys, and say which were new. Mostly all are or none is, and the count tells."""
    insert = _INSERT_KEYS[connection.dialect.name]
    with connection.begin_nested() as attempt:
        added = connection.exec_driver_sql(insert, list(zip(keys))).rowcount
        if added in (0, len(keys)):
            return [bool(added)] * len(keys)
        attempt.rollback()
    known = set(connection.scalars(sa.select(sales_keys).where(sales_keys.c.digest.in_(keys))))
    is_new = [key not in known for key in keys]
    connection.exec_driver_sql(insert, list(zip(compress(keys, is_new))))
    return is_new


def _store(connection: sa.Connection, sales: pa.Table, batch: int) -> None:
    """Take in the small blocks of the same hours, so that a trickle makes few blocks.

    Their rows keep their own batch numbers, by which a reader knows that it has seen them.
    """
    hours = np.unique(sales["minute"].to_numpy() // HOUR).tolist()
    recent = sales_blocks.c.hour.in_(hours[-_KEYS_AT_ONCE:])
    small = recent & (sales_blocks.c.size < _SMALL_BLOCK)
    sales = pa.concat_tables([*read_blocks(connection, small), sales])
    connection.execute(sales_blocks.delete().where(small))
    insert_blocks(connection, batch, blocks.by_hour(sales))
