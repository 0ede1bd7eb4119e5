"""Forget a person: erase what can be erased, and mark them so that nothing brings them back."""

import time
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from hbase_schema.rows import CLICKS, VISITOR_PREFIX, erasure_digest
from tinyrec.events import raw_events
from tinyrec.events.state import read_state
from tinyrec.people.forgotten import mark_forgotten
from tinyrec.people.history import NOBODY, Record
from tinyrec.people.stored_history import write_records
from tinyrec.people.traces import Ids, blocks_naming, ids_of
from tinyrec.readers.events import Event, person_of, time_of
from tinyrec.readers.progress import Progress
from tinyrec.readers.times import SECOND
from tinyrec.sales import ledger, order_lines
from tinyrec.storage.database import bulk, tables
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.dialects import dialect_of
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
    """What a user's browsers did while signed out goes too, unless it is another user's.

    What servers read goes first. The links go last, so one that is cut short can be run again.
    """
    migrate(database)
    with database.writing() as connection:
        read_state(connection, lock=True)
        ledger.read_state(connection, lock=True)
        ids, now = ids_of(connection, person), int(time.time() * SECOND)
        mark_forgotten(connection, marks := dict.fromkeys(map(erasure_digest, ids.all), now))
        names = set(map(str.encode, ids.all))
        write_records(connection, {ids.person: Record()} | _left_to_others(ids))
        lines = order_lines.lines_with(connection, tables.sales_lines.c.buyer, names)
        lines = [line for line in lines if ids.may_have_done(line.buyer.decode(), line.time)]
        order_lines.store(connection, list(map(order_lines.anonymous, lines)))
        for table in (tables.event_clicks, tables.event_exposures, tables.event_lines):
            bulk.delete_with(connection, table.c.actor, ids.actors)
        set_aside = _erase_rejects(connection, {person, *ids.visitorids})
    store.update_catalog(CLICKS, lambda catalog: _without(catalog, ids, marks))
    events = _erase_events(database, ids, progress)
    with database.writing() as connection:
        read_state(connection, lock=True)
        links = tables.event_links.c
        is_browser = ids.person.startswith(VISITOR_PREFIX)
        bulk.delete_with(connection, links.visitor if is_browser else links.user, ids.actors)
    return Forgotten(events, len(ids.visitorids), set_aside, len(lines))


def _left_to_others(ids: Ids) -> dict[str, Record]:
    """Each browser's record, with only what belongs to other users who have signed in on it."""
    left = {}
    for device, record in ids.devices.items():
        sign_ins = [
            (time, NOBODY if user == ids.person else user) for time, user in record.sign_ins
        ]
        actions = [one for one in record.actions if not ids.may_have_done(device, one.time)]
        is_shared = any(user != NOBODY for _, user in sign_ins)
        left[device] = replace(record, actions=actions, sign_ins=sign_ins if is_shared else [])
    return left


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
    def is_theirs(event: Event) -> bool:
        return ids.may_have_done(person_of(event), time_of(event))

    erased = 0
    for number, events in blocks_naming(database, ids, progress):
        if any(map(is_theirs, events)):
            with database.writing() as connection:
                read_state(connection, lock=True)
                events = raw_events.read_block(connection, number)
                raw_events.rewrite(
                    connection, number, kept := [e for e in events if not is_theirs(e)]
                )
            erased += len(events) - len(kept)
    return erased


def _erase_rejects(connection: sa.Connection, names: set[str]) -> int:
    """They cannot be read, so any that holds one of the ids goes."""
    spellings = {spelled for name in names for spelled in (name.encode(), raw_events.encode(name))}
    contains = dialect_of(connection).contains
    holds = sa.or_(*(contains(tables.event_rejects.c.data, spelled) for spelled in spellings))
    return connection.execute(tables.event_rejects.delete().where(holds)).rowcount
