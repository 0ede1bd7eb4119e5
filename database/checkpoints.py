"""How far a follower has read its source."""

import hashlib
from typing import Any

import msgspec
import sqlalchemy as sa

from database.connections import Database
from database.versions import migrate


class Checkpoint:
    """It is known by `reading`: every setting that, once changed, calls for a new start."""

    def __init__(self, database: Database, table: sa.Table, reading: list[object]) -> None:
        self.database = database
        self._table = table
        self._name = hashlib.sha256(msgspec.json.encode(reading)).hexdigest()
        self._ours = table.c.source == self._name

    def read(self) -> Any:
        """Nothing, before the first is written."""
        migrate(self.database)
        with self.database.reading() as connection:
            settled = connection.scalar(sa.select(self._table.c.settled).where(self._ours))
        return msgspec.json.decode(settled) if settled else None

    def write(self, connection: sa.Connection, place: object) -> None:
        row = {"source": self._name, "settled": msgspec.json.encode(place).decode()}
        connection.execute(self._table.delete().where(self._ours))
        connection.execute(self._table.insert(), row)
