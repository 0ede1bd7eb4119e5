"""The pipeline's one row: its totals and settings, and the lock on which writers take turns."""

from contextlib import AbstractContextManager, nullcontext

import sqlalchemy as sa
from msgspec import Struct

from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_state
from tinyrec.storage.database.versions import migrate, stored_version

_FIRST_VERSION = 3


class PipelineState(Struct, frozen=True):
    counted: int = 0
    repeated: int = 0
    set_aside: int = 0
    counted_at: int = 0
    """When the last batch was, in seconds since 1970."""
    delay_ms: int = 0
    """How long the oldest record of that batch had been in the log."""
    keep_days: int = 90
    feeds_sales: bool = True
    unread_blocks: int = 0
    """The last block of raw events that is older than histories, and is not yet in them."""


def has_tables(database: Database) -> bool:
    """Nothing is created."""
    return stored_version(database) >= _FIRST_VERSION


def reading_if_any(database: Database) -> AbstractContextManager[sa.Connection | None]:
    """It gives no connection where there are no tables yet."""
    return database.reading() if has_tables(database) else nullcontext()


def read_state(connection: sa.Connection, lock: bool = False) -> PipelineState:
    """Lock before any other read, since MySQL's snapshot begins with the first."""
    query = sa.select(sa.text("*")).select_from(event_state)  # an earlier version has other columns
    row = connection.execute(query.with_for_update() if lock else query).one()._asdict()
    del row["id"]
    return PipelineState(**{**row, "feeds_sales": bool(row["feeds_sales"])})


def configure(database: Database, keep_days: int | None, feeds_sales: bool | None) -> PipelineState:
    """Change the settings that are given. They are stored, so that no two workers can disagree."""
    given = {"keep_days": keep_days, "feeds_sales": feeds_sales}
    if changes := {name: int(value) for name, value in given.items() if value is not None}:
        migrate(database)
        with database.writing() as connection:
            connection.execute(event_state.update().values(changes))
    if not has_tables(database):
        return PipelineState()
    with database.reading() as connection:
        return read_state(connection)
