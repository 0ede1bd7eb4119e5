"""The checks of `tinyrec doctor`: the store, the database, disks, slots and the other servers."""

import asyncio
import logging
import os
import shutil
import subprocess
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import redis
import sqlalchemy as sa
from mrjob.hadoop import HadoopJobRunner
from msgspec import Struct

from hbase_schema.bulk_load import missing_command
from hbase_schema.rows import CLICKS
from mixer.addresses import resolve
from mixer.replicas import Replica
from tinyrec.catalog import products
from tinyrec.catalog.feeds import feed_statuses
from tinyrec.events.log.addresses import KafkaAddress
from tinyrec.events.log.kafka import check_rights, count_brokers
from tinyrec.people import stored_history
from tinyrec.ranking.lists import DEGREE
from tinyrec.rules.stored_rules import read_rulebook
from tinyrec.sales import stored_snapshot
from tinyrec.sales.ledger import read_state
from tinyrec.serving.errors import ServiceError
from tinyrec.storage.database import arrow_blocks, errors, health, marks, tables
from tinyrec.storage.database.connections import LOCK_SECONDS, Database
from tinyrec.storage.database.health import full_disk
from tinyrec.storage.database.room_probe import make_and_drop_table
from tinyrec.storage.database.urls import ServerUrl, SqliteUrl, Url, parse_url
from tinyrec.storage.database.versions import stored_version
from tinyrec.storage.redis_clients import connect
from tinyrec.storage.stores.errors import StoreError, command
from tinyrec.storage.stores.generations import Generations
from tinyrec.storage.stores.lifecycle import check_format, check_rows
from tinyrec.storage.stores.store import Store, within
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.built_strategies import stored_strategies, why_not_built
from tinyrec_app.datasets import CLICK_DATA, CONTACT_DATA, Dataset
from tinyrec_app.servers.options import GRPC_NAMES

CHECK_SECONDS = 5

_RESTORE = "Set it aside, and run `tinyrec restore FILE` or `tinyrec database restore FILE`"
_BLOCKS_AT_ONCE = 100
_UNPACKERS: dict[sa.Table, Callable[[bytes], object]] = {
    tables.document_parts: zlib.decompress,
    tables.event_blocks: zlib.decompress,
    tables.load_changes: arrow_blocks.unpack,
    tables.sales_blocks: arrow_blocks.unpack,
    tables.catalog_items: products.decode,
    tables.people_history: stored_history.decode,
}

_ON_PATH = 'Put it on PATH. For `tinyrec cluster`: eval "$(tinyrec cluster env)"'
_JVM_SECONDS = 30

_STALE = timedelta(days=2)
_FEED_SECONDS = 600
"""How long a large feed may take to read."""


class Diagnosis(Struct, frozen=True):
    status: Literal["ok", "warning", "failed"]
    subject: str
    message: str
    advice: str = ""


def check_database(url: Url) -> Iterator[Diagnosis]:
    if isinstance(url, SqliteUrl) and (damage := health.damage_in_file(url, with_indexes=True)):
        yield Diagnosis("failed", "database", damage, _RESTORE)
        return
    try:
        marks.raise_if_file_is_lost(url)
        with closing(Database(url, CHECK_SECONDS)) as database:
            if not stored_version(database):
                advice = "Check --database, or load sales or events"
                yield Diagnosis("warning", "database", f"{url} is empty", advice)
                return
        with closing(Database(url, LOCK_SECONDS)) as database, database.reading() as connection:
            sales, damaged_table = read_state(connection).sales, _first_damaged_table(connection)
    except errors.LostError as error:
        yield Diagnosis("failed", "database", str(error))
        return
    except errors.DamagedTableError as error:
        yield Diagnosis("failed", "database", str(error), _RESTORE)
        return
    except errors.DatabaseError as error:
        yield Diagnosis("failed", "database", str(error), _check_advice("database"))
        return
    if damaged_table:
        message = f"{url} is damaged: a row of {damaged_table} cannot be unpacked"
        yield Diagnosis("failed", "database", message, _RESTORE)
        return
    yield Diagnosis("ok", "database", f"{url} can be read. Sales in it: {sales:,}")
    if not isinstance(url, SqliteUrl):
        yield from _check_writing(url)


def _first_damaged_table(connection: sa.Connection) -> str:
    """Reads every table, and unpacks the blocks, whose bytes SQLite's own check cannot judge."""
    names = sa.inspect(connection).get_table_names()
    for table in (table for table in tables.METADATA.sorted_tables if table.name in names):
        connection.execute(sa.select(sa.func.count()).select_from(table)).one()
        if unpack := _UNPACKERS.get(table):
            query = sa.select(table.c.data).execution_options(yield_per=_BLOCKS_AT_ONCE)
            if table is tables.document_parts:  # a damaged snapshot is made again, unasked
                query = query.where(table.c.name != stored_snapshot.NAME)
            with connection.scalars(query) as rows:
                for data in filter(None, rows):  # an erased block is empty
                    try:
                        unpack(data)
                    except (errors.DatabaseError, zlib.error):
                        return table.name
    return ""


def _check_writing(url: ServerUrl) -> Iterator[Diagnosis]:
    with suppress(errors.DatabaseError):  # as for a user who may make no tables
        try:
            make_and_drop_table(url)
        except errors.FullError as error:
            yield Diagnosis("failed", "disk", str(error), "Make room on the server")
        except errors.UnreachableError as error:
            advice = "Check that --database names the primary, and that its disk has room"
            yield Diagnosis("failed", "database", f"it takes no writes. {error}", advice)


def check_disks(store_urls: Iterable[str], database: Url) -> Iterator[Diagnosis]:
    folders = [open_store(url).local_folder for url in store_urls]
    if isinstance(database, SqliteUrl):
        folders.append(database.path.parent)
    for folder in dict.fromkeys(folders):
        if folder and (fault := full_disk(folder)):
            yield Diagnosis("failed", "disk", fault, "Make room there")


def check_hadoop(streaming_jar: str | None) -> Iterator[Diagnosis]:
    if not shutil.which("hadoop"):
        yield Diagnosis("failed", "hadoop", "there is no `hadoop` command", _ON_PATH)
        return
    yield _check_files()
    logging.getLogger("mrjob").setLevel(logging.CRITICAL)
    if jar := streaming_jar or HadoopJobRunner(conf_paths=[]).get_hadoop_streaming_jar():
        yield Diagnosis("ok", "hadoop", f"the streaming jar is {jar}")
    else:
        advice = "Set HADOOP_HOME, or name it with --streaming-jar"
        yield Diagnosis("failed", "hadoop", "there is no streaming jar", advice)


def check_loader() -> Diagnosis:
    if missing := missing_command():
        message = f"there is no `{missing}` command, so loads are slower puts"
        return Diagnosis("warning", "loader", message, _ON_PATH)
    return Diagnosis("ok", "loader", "`hbase` and `javac` are there for bulk loads")


def _check_files() -> Diagnosis:
    command = ["hadoop", "fs", "-df", "/"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_JVM_SECONDS)
        if not done.returncode:
            return Diagnosis("ok", "hadoop", "its file system answers")
        problem = done.stderr.strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        problem = f"no answer in {_JVM_SECONDS} s"
    advice = "Start HDFS, or mend fs.defaultFS in core-site.xml"
    return Diagnosis("failed", "hadoop", f"`hadoop fs` failed: {problem}", advice)


def check_replicas(name: str, addresses: Sequence[str]) -> Iterator[Diagnosis]:
    """A service with one good replica still works, so its bad ones are only warnings."""
    replicas, findings = set[str](), []
    for address in addresses:
        try:
            replicas |= resolve(address)
        except OSError as error:
            message = f"{address} cannot be looked up: {error.strerror}"
            findings.append(Diagnosis("failed", name, message, f"Start it, or mend {_flag(name)}"))
    findings += asyncio.run(_check_all(name, sorted(replicas)))
    works = any(finding.status == "ok" for finding in findings)
    for found in findings:
        is_covered = works and found.status == "failed"
        yield Diagnosis("warning", name, found.message, found.advice) if is_covered else found


async def _check_all(name: str, addresses: Sequence[str]) -> list[Diagnosis]:
    return await asyncio.gather(*(_check(name, address) for address in addresses))


async def _check(name: str, address: str) -> Diagnosis:
    replica = Replica(address, GRPC_NAMES[name], CHECK_SECONDS)
    is_ready = await replica.is_ready()
    await replica.close()
    if is_ready:
        return Diagnosis("ok", name, f"{address} is serving")
    match replica.health:
        case "SERVING" | "NOT_SERVING":
            problem = "cannot read its store, or is stopping"
            advice = "Run `tinyrec doctor` where it runs"
        case "DEADLINE_EXCEEDED":
            problem, advice = f"did not answer in {CHECK_SECONDS} s", "Restart it"
        case "UNAVAILABLE":
            problem = "takes no gRPC calls"
            advice = f"Start `tinyrec serve {name}` there, or mend {_flag(name)}"
        case _:
            problem, advice = "is some other service", f"Mend {_flag(name)}"
    return Diagnosis("failed", name, f"{address} {problem}", advice)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_redis(url: str) -> Diagnosis:
    try:
        with connect(url) as client:
            client.ping()
    except redis.RedisError as error:
        return Diagnosis("warning", "redis", str(error), _check_advice("redis"))
    return Diagnosis("ok", "redis", "it answers")


def check_kafka(address: str) -> Diagnosis:
    try:
        brokers = count_brokers(kafka := KafkaAddress.parse(address))
        check_rights(kafka)
    except errors.DatabaseError as error:
        return Diagnosis("failed", "kafka", str(error), _check_advice("kafka"))
    return Diagnosis("ok", "kafka", f"it answers. Brokers: {brokers}")


def check_slots(store_url: str, database_url: str) -> Iterator[Diagnosis]:
    """Other checks report a store that is empty, and one or a database that cannot be read."""
    with suppress(errors.DatabaseError, StoreError):
        with closing(Database(parse_url(database_url), CHECK_SECONDS)) as database:
            rulebook = read_rulebook(database)
        slots_of = defaultdict[str, set[str]](set)
        for name, options in rulebook.served:
            if not options.off and options.strategy != DEGREE:
                slots_of[options.strategy].add(name)
            try:
                stored_strategies(store_url, database_url).check_criteria(options)
            except ServiceError as error:
                message = f"{name} no longer fits the catalog: {error}"
                yield Diagnosis("failed", "slots", message, "Mend it with `tinyrec slots set`")
        for strategy, names in sorted(slots_of.items()):
            with within(CHECK_SECONDS):
                reason = why_not_built(store_url, database_url, strategy)
            if reason:
                message = f"{strategy} is not built, and is needed by {', '.join(sorted(names))}"
                yield Diagnosis("failed", "slots", message, reason)


def check_feeds(url: Url) -> Iterator[Diagnosis]:
    """Another check reports a database that cannot be read."""
    with suppress(errors.DatabaseError), closing(Database(url, CHECK_SECONDS)) as database:
        for feed in feed_statuses(database):
            when = f"{datetime.fromtimestamp(feed.read_at, UTC):%F %R} UTC"
            read = f"was last read whole at {when}" if feed.read_at else "has never been read whole"
            forget = "If it is no longer wanted, run `tinyrec items follow --forget` on it"
            if feed.error:
                message = f"{feed.name} {read}, and changed nothing since: {feed.error}"
                yield Diagnosis("failed", "feed", message, f"Mend the feed. {forget}")
            elif feed.every and time.time() - feed.tried_at > 2 * feed.every + _FEED_SECONDS:
                advice = f"Start `tinyrec items follow` again. {forget}"
                yield Diagnosis("warning", "feed", f"{feed.name} {read}, and is overdue", advice)
            else:
                yield Diagnosis("ok", "feed", f"{feed.name} {read}")


def check_store(url: str) -> Iterator[Diagnosis]:
    store = open_store(url)
    try:
        with within(CHECK_SECONDS):
            catalog = store.catalog(CLICKS)
    except StoreError as error:
        where = "the file's permissions" if store.local_folder else "that it runs and lets you in"
        yield Diagnosis("failed", "store", str(error), f"Check --store, and {where}")
        return
    if store.local_folder and not Path(str(store)).exists():
        advice = "If you have built before, mend --store or go to the folder you built in"
        yield Diagnosis("warning", "store", f"{store} does not exist", advice)
    else:
        yield Diagnosis("ok", "store", f"{store} can be read")
    if folder := store.local_folder:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            message = f"{existing} is no folder that this user can write to"
            yield Diagnosis("warning", "store", message, "Build as its owner, or change --store")
    contacts = _check_generation(store, CONTACT_DATA, "contacts")
    clicks = _check_generation(store, CLICK_DATA, "generation")
    yield from filter(None, [clicks, contacts, _check_refresh(catalog)])
    if not (clicks or contacts):
        advice = "Serve with tracked views or loaded orders, or run `tinyrec build PATH`"
        yield Diagnosis("warning", "generation", "nothing is built yet", advice)


def _check_refresh(catalog: Generations) -> Diagnosis | None:
    if not (refresh := catalog.refresh):
        return None
    if refresh.has_failed:
        advice = (
            "The live generation stays until a build works. To stop trying: --rebuild-every never"
        )
        return Diagnosis(
            "failed" if refresh.outcome == "failed" else "warning", "rebuild", str(refresh), advice
        )
    if refresh.outcome == "running" and datetime.now(UTC) - refresh.started_at > _STALE:
        return Diagnosis("warning", "rebuild", f"{refresh}, or killed", "Check the server's log")
    return Diagnosis("ok", "rebuild", str(refresh))


def _check_generation(store: Store, dataset: Dataset, subject: str) -> Diagnosis | None:
    try:
        with within(CHECK_SECONDS):
            if (live := store.catalog(dataset.name).live) is None:
                return None
            check_format(live, dataset.format)
            reader = store.open(live)
        check_rows(live, reader)
    except StoreError as error:
        advice = f"Run `{command(dataset.name, 'rollback')}`, or build again"
        return Diagnosis("failed", subject, f"the live one cannot be read: {error}", advice)
    age = datetime.now(UTC) - live.built_at
    message = f"{live.id} is live, and {age / timedelta(hours=1):.1f} hours old"
    if age > _STALE and dataset is CLICK_DATA:  # tweets need not be built each night
        return Diagnosis(
            "warning",
            subject,
            message,
            "Check that events arrive, or that your own builds still run",
        )
    return Diagnosis("ok", subject, message)


def _check_advice(option: str) -> str:
    return f"Check --{option} or TINYREC_{option.upper()}, and that its server is running"
