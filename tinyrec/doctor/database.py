"""Whether the database is there, is whole, and has room."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import sqlalchemy as sa

from database import health, marks
from database.connections import LOCK_SECONDS, Database
from database.errors import DamagedError, DatabaseError, FullError, LostError, UnreachableError
from database.probe import make_and_drop_table
from database.tables import METADATA, document_parts, event_blocks, sales_blocks, sales_catalog
from database.urls import MysqlUrl, SqliteUrl, Url
from database.versions import stored_version
from sales_rank import blocks
from sales_rank.ledger import read_state
from tinyrec.doctor.finding import CHECK_SECONDS, Finding

_RESTORE = "Set it aside, and run `tinyrec database restore FILE`"
_BLOCKS_AT_ONCE = 100
_UNPACKERS: dict[sa.Table, Callable[[bytes], object]] = {
    document_parts: zlib.decompress,
    event_blocks: zlib.decompress,
    sales_blocks: blocks.unpack,
    sales_catalog: blocks.unpack,
}


def check_database(url: Url) -> Iterator[Finding]:
    if isinstance(url, SqliteUrl) and (damage := health.damage_in_file(url, with_indexes=True)):
        yield Finding("failed", "database", damage, _RESTORE)
        return
    try:
        marks.raise_if_file_is_lost(url)
        with closing(Database(url, CHECK_SECONDS)) as database:
            if not stored_version(database):
                advice = "Check --database, or load sales or events"
                yield Finding("warning", "database", f"{url} is empty", advice)
                return
        with closing(Database(url, LOCK_SECONDS)) as database, database.reading() as connection:
            sales, damaged_table = read_state(connection).sales, _first_damaged_table(connection)
    except LostError as error:
        yield Finding("failed", "database", str(error))
        return
    except DamagedError as error:
        yield Finding("failed", "database", str(error), _RESTORE)
        return
    except DatabaseError as error:
        yield Finding("failed", "database", str(error), "Check --database, and that it is running")
        return
    if damaged_table:
        message = f"{url} is damaged: a row of {damaged_table} cannot be unpacked"
        yield Finding("failed", "database", message, _RESTORE)
        return
    yield Finding("ok", "database", f"{url} can be read. Sales in it: {sales:,}")
    if isinstance(url, MysqlUrl):
        yield from _check_writing(url)


def _first_damaged_table(connection: sa.Connection) -> str:
    """Reads every table, and unpacks the blocks, whose bytes SQLite's own check cannot judge."""
    names = sa.inspect(connection).get_table_names()
    for table in (table for table in METADATA.sorted_tables if table.name in names):
        connection.execute(sa.select(sa.func.count()).select_from(table)).one()
        if unpack := _UNPACKERS.get(table):
            query = sa.select(table.c.data).execution_options(yield_per=_BLOCKS_AT_ONCE)
            with connection.scalars(query) as rows:
                for data in filter(None, rows):  # an erased block is empty
                    try:
                        unpack(data)
                    except (DatabaseError, zlib.error):
                        return table.name
    return ""


def _check_writing(url: MysqlUrl) -> Iterator[Finding]:
    with suppress(DatabaseError):  # as for a user who may make no tables
        try:
            make_and_drop_table(url)
        except FullError as error:
            yield Finding("failed", "disk", str(error), "Make room on the server")
        except UnreachableError as error:
            advice = "Check that --database names the primary, and that its disk has room"
            yield Finding("failed", "database", f"it takes no writes. {error}", advice)
