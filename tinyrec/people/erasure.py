"""Forget a person: erase what can be erased, and mark them so that nothing brings them back."""

import time
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.rows import CLICKS, erasure_digest
from tinyrec.events import raw_events
from tinyrec.events.state import read_state
from tinyrec.people.forgotten import mark_forgotten
from tinyrec.people.traces import Ids, blocks_naming, ids_of
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND
from tinyrec.sales import ledger, order_lines
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import migrate
from tinyrec.storage.stores.generations import Generation, Generations
from tinyrec.storage.stores.store import Store

OUT_OF_REACH = (
    "your own logs, order files and tables, which later builds and loads read without them",
    "backups, exports and folders written by `build --output`",
    "the bytes of stored generations, which nothing reads and the next three builds replace",
    "Kafka's copy of their events, until the topic's retention ends",
    "other ids of theirs, such as an e-mail address in an order file or an account in contacts",
)


class Forgotten(Struct):
    """What was erased."""

    events: int = 0
    visitors: int = 0
    set_aside: int = 0
    order_lines: int = 0
    """They lose their buyer and their order, and still count as sales."""
    out_of_reach: tuple[str, ...] = OUT_OF_REACH


def forget(database: Database, store: Store, person: str, progress: Progress) -> Forgotten:
    """A user's browsers go too, with all that was done on them while nobody was signed in.

    What servers read goes first. The links go last, so one that is cut short can be run again.
    """
    migrate(database)
    with database.writing() as connection:
        read_state(connection, lock=True)
        ledger.read_state(connection, lock=True)
        ids, now = ids_of(connection, person), int(time.time() * SECOND)
        mark_forgotten(connection, marks := dict.fromkeys(map(erasure_digest, ids.all), now))
        names = set(map(str.encode, ids.all))
        bulk.delete_with(connection, tables.people_history.c.person, names)
        lines = order_lines.lines_with(connection, tables.sales_lines.c.buyer, names)
        order_lines.store(connection, list(map(order_lines.anonymous, lines)))
        for table in (tables.event_clicks, tables.event_exposures, tables.event_lines):
            bulk.delete_with(connection, table.c.actor, ids.actors)
        set_aside = _erase_rejects(connection, {person, *ids.visitorids})
    store.update_catalog(CLICKS, lambda catalog: _without(catalog, ids, marks))
    events = _erase_events(database, ids, progress)
    with database.writing() as connection:
        read_state(connection, lock=True)
        for column in tables.event_links.c.user, tables.event_links.c.visitor:
            bulk.delete_with(connection, column, ids.actors)
    return Forgotten(events, len(ids.visitorids), set_aside, len(lines))


def _without(catalog: Generations, ids: Ids, marks: dict[str, int]) -> Generations:
    def unnamed(generation: Generation) -> Generation:
        """A summary names the busiest robots."""
        robots: dict[str, Any] = generation.summary.get("robots", {})
        others = [one for one in robots.get("busiest", ()) if one["user"] not in ids.all]
        summary = generation.summary | ({"robots": robots | {"busiest": others}} if robots else {})
        return replace(generation, summary=summary)

    generations = tuple(map(unnamed, catalog.generations))
    return replace(catalog, generations=generations).having_forgotten(marks)


def _erase_events(database: Database, ids: Ids, progress: Progress) -> int:
    erased = 0
    for number, events in blocks_naming(database, ids, progress):
        if any(map(ids.did, events)):
            with database.writing() as connection:
                read_state(connection, lock=True)
                events = raw_events.read_block(connection, number)
                raw_events.rewrite(
                    connection, number, kept := [e for e in events if not ids.did(e)]
                )
            erased += len(events) - len(kept)
    return erased


def _erase_rejects(connection: sa.Connection, names: set[str]) -> int:
    """They cannot be read, so any that holds one of the ids goes."""
    spellings = {spelled for name in names for spelled in (name.encode(), raw_events.encode(name))}
    holds = sa.or_(
        *(sa.func.instr(tables.event_rejects.c.data, spelled) > 0 for spelled in spellings)
    )
    return connection.execute(tables.event_rejects.delete().where(holds)).rowcount
