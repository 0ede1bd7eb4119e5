"""How far a follower has read its source."""

import hashlib
import json
from typing import Any

import msgspec
import sqlalchemy as sa

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
from tinyrec.storage.database.errors import UnreachableError
from tinyrec.storage.database.versions import migrate, stored_version

_HALF_A_NAME = 32


class Checkpoint:
    """It is known by `reading`: every setting that, once changed, calls for a new start."""

    def __init__(self, database: Database, table: sa.Table, reading: list[object]) -> None:
        self.database = database
        self._table = table
        self._name = _digest(reading)
        self._ours = table.c.source == self._name
        self._server = ""

    def read(self) -> Any:
        """Nothing, before the first is written."""
        migrate(self.database)
        with self.database.reading() as connection:
            settled = connection.scalar(sa.select(self._table.c.settled).where(self._ours))
            self._server = dialect_of(connection).server()
        return msgspec.json.decode(settled) if settled else None

    def has_another_server(self) -> bool:
        """Since it was read. A promoted replica may lack the last of what was stored."""
        if not self._server:
            return False
        with self.database.reading() as connection:
            return dialect_of(connection).server() != self._server

    def write(self, connection: sa.Connection, place: object) -> None:
        if self._server and dialect_of(connection).server() != self._server:
            raise UnreachableError(f"{self.database}: it was restarted, or another has taken over")
        _write(connection, self._table, self._name, place)


class CheckpointGroup:
    """Checkpoints that are read together and written apart, so that no two writers clash."""

    def __init__(self, database: Database, table: sa.Table, group: list[object]) -> None:
        self._database = database
        self._table = table
        self._prefix = _digest(group)[:_HALF_A_NAME]

    def read(self) -> list[Any]:
        """Nothing is created."""
        if not stored_version(self._database):
            return []
        columns = self._table.c
        query = sa.select(columns.settled).where(columns.source.startswith(self._prefix))
        with self._database.reading() as connection:
            if not sa.inspect(connection).has_table(self._table.name):
                return []
            texts = connection.scalars(query.order_by(columns.source)).all()
        return [msgspec.json.decode(text) for text in texts]

    def write(self, member: list[object], value: object) -> None:
        migrate(self._database)
        with self._database.writing() as connection:
            _write(connection, self._table, self._prefix + _digest(member)[:_HALF_A_NAME], value)


def _digest(name: list[object]) -> str:
    return hashlib.sha256(msgspec.json.encode(name)).hexdigest()


def _write(connection: sa.Connection, table: sa.Table, name: str, value: object) -> None:
    # As ASCII, which a column of any character set can hold.
    text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
    # In MySQL, two followers that each deleted a missing row and inserted one could deadlock.
    dialect_of(connection).upsert_one(
        table, {"source": name, "settled": text}, {"settled": "{new}"}
    )
