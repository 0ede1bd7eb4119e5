"""The log of loads, with what each one changed, so that any of them can be undone.

A change is a row with a `key`, and its value `before` and `after`. To undo one puts back the value
before, unless the key has changed again since. The load that did that then takes over its past.
"""

import time
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from itertools import islice

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from tinyrec.storage.database import arrow_blocks, bulk
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.past_loads import OF_CATALOG, Kind, Load
from tinyrec.storage.database.tables import load_changes, loads
from tinyrec.storage.database.versions import migrate

Revert = Callable[[sa.Connection, pa.Table], NDArray[np.bool_]]
"""Takes its lock, undoes changes, and says which it left because their key has changed since."""
TextChange = tuple[str, str | None, str | None]

_PATHS_KEPT = 20
_TEXT_CHANGES = pa.schema(dict.fromkeys(("key", "before", "after"), pa.string()))


def begin(
    connection: sa.Connection, kind: Kind, files: Sequence[str], name: str = "", slot: str = ""
) -> int:
    """Return the load's id. `name` and `slot` are those of a hidden list."""
    paths = [path.encode(errors="replace").decode() for path in files[:_PATHS_KEPT]]
    about = msgspec.json.encode({"list": name, "slot": slot, "files": paths})
    row = {"time": int(time.time()), "kind": kind, "state": "unfinished", "summary": "", "parts": 0}
    key = connection.execute(loads.insert().values(**row, about=about)).inserted_primary_key
    assert key
    return int(key[0])


def record(connection: sa.Connection, load_id: int, changes: Iterable[pa.Table]) -> None:
    """In the transaction that makes them."""
    ours = loads.c.id == load_id
    query = sa.select(loads.c.state, loads.c.parts).where(ours).with_for_update()
    state, parts = connection.execute(query).one()
    if state != "unfinished":
        raise DatabaseError(f"load {load_id} was undone while it ran")
    for data in (d for some in changes for d in arrow_blocks.pack_each([*arrow_blocks.cut(some)])):
        parts += 1
        bulk.put(connection, load_changes, [(load_id, parts, data)])
    connection.execute(loads.update().where(ours).values(parts=parts))


def finish(connection: sa.Connection, load_id: int, summary: str) -> None:
    running = (loads.c.id == load_id) & (loads.c.state == "unfinished")
    connection.execute(loads.update().where(running).values(state="done", summary=summary))


def record_texts(connection: sa.Connection, load_id: int, changes: Iterable[TextChange]) -> None:
    """Changes whose values are text, or None where there is none."""
    rows = (change for change in changes if change[1] != change[2])

    def tables() -> Iterator[pa.Table]:
        while some := list(islice(rows, arrow_blocks.BLOCK_ROWS)):
            yield pa.table(list(map(list, zip(*some, strict=True))), _TEXT_CHANGES)

    record(connection, load_id, tables())


def revert_texts(values: MutableMapping[str, str], changes: pa.Table) -> NDArray[np.bool_]:
    """The heart of a `Revert` for those."""
    left = np.zeros(len(changes), bool)
    for row, (key, before, after) in enumerate(zip(*changes.to_pydict().values(), strict=True)):
        if values.get(key) != after:
            left[row] = True
        elif before is None:
            del values[key]
        else:
            values[key] = before
    return left


def undo(
    database: Database,
    load: Load,
    revert: Revert,
    parts_at_once: int | None,
    begin_work: Callable[[int], Callable[[int], None]],
) -> tuple[int, int]:
    """Return how many changes were undone, and how many left. If cut short, it can be run again."""
    migrate(database)
    ours, of_load = loads.c.id == load.id, load_changes.c.load_id == load.id
    with database.writing() as connection:
        connection.execute(loads.update().where(ours).values(state="partly undone"))
        advance = begin_work(connection.scalar(sa.select(sa.func.count()).where(of_load)) or 0)
    query = sa.select(load_changes.c.part, load_changes.c.data).where(of_load)
    undone = left = 0
    while True:
        with database.reading() as connection:
            parts = connection.execute(
                query.order_by(load_changes.c.part).limit(parts_at_once)
            ).all()
        with database.writing() as connection:
            if not parts:
                connection.execute(loads.update().where(ours).values(state="undone"))
                return undone, left
            changes = pa.concat_tables([arrow_blocks.unpack(data) for _, data in parts])
            superseded = changes.filter(revert(connection, changes))
            for part, _ in parts:
                gone = load_changes.delete().where(of_load, load_changes.c.part == part)
                if not connection.execute(gone).rowcount:
                    raise DatabaseError(f"another process is undoing load {load.id}")
            _hand_on(connection, load, superseded)
        undone, left = undone + len(changes) - len(superseded), left + len(superseded)
        advance(len(parts))


def forget_changes(connection: sa.Connection, kind: Kind, before: float) -> None:
    """The loads from before that time can no longer be undone."""
    old = (
        (loads.c.kind == kind) & (loads.c.time < before) & loads.c.state.in_(["done", "unfinished"])
    )
    for load_id in connection.scalars(sa.select(loads.c.id).where(old)).all():
        connection.execute(load_changes.delete().where(load_changes.c.load_id == load_id))
        connection.execute(loads.update().where(loads.c.id == load_id).values(state="purged"))


def _hand_on(connection: sa.Connection, load: Load, changes: pa.Table) -> None:
    """The next load to change each key now has what this one found, so that its undo skips this."""
    if not len(changes):
        return
    columns = load_changes.c
    later = sa.select(columns.load_id, columns.part).join(loads, loads.c.id == columns.load_id)
    kinds = OF_CATALOG if load.kind in OF_CATALOG else [load.kind]
    later = later.where(loads.c.id > load.id, loads.c.kind.in_(kinds))
    for load_id, part in connection.execute(later.order_by(columns.load_id)).all():
        if not len(changes):
            return
        which = (columns.load_id == load_id) & (columns.part == part)
        theirs = arrow_blocks.unpack(connection.scalar(sa.select(columns.data).where(which)) or b"")
        if (at := pc.index_in(theirs["key"], changes["key"].combine_chunks())).null_count < len(at):
            before = pc.if_else(at.is_valid(), changes["before"].take(at), theirs["before"])
            data = arrow_blocks.pack(theirs.set_column(1, "before", before))
            connection.execute(load_changes.update().where(which).values(data=data))
            changes = changes.filter(~pc.field("key").isin(theirs["key"].combine_chunks()))
