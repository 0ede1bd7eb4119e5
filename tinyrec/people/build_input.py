"""What a build takes from the database and from order files, written out as a prepared log."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO

import msgspec
import numpy as np
import sqlalchemy as sa

from hbase_schema.histories import Kind
from hbase_schema.rows import ORDER_PREFIX, VISITOR_PREFIX, userid_of_visitor
from tinyrec.events import raw_events
from tinyrec.events.state import read_state, reading_if_any
from tinyrec.people.history import NOBODY
from tinyrec.people.purchases import names_of, without_returns
from tinyrec.people.stored_history import KINDS, read_records
from tinyrec.readers.events import person_of, time_of
from tinyrec.readers.prepared_logs import PreparedLog, Row
from tinyrec.readers.progress import Progress
from tinyrec.sales import ledger
from tinyrec.sales.order_lines import LineState, OrderLine, all_lines
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import sales_lines
from tinyrec.storage.database.urls import Url

_LINES_AT_ONCE = 20_000
_Batch = tuple[bool, list[OrderLine]]
"""Some lines, and whether they are stored."""
_DECODER = msgspec.msgpack.Decoder(_Batch)


def stored_position(url: Url) -> tuple[int, int]:
    """It changes whenever an event is counted or an order line changes."""
    with closing(Database(url, is_frugal=True)) as database, reading_if_any(database) as connection:
        if connection is None:
            return 0, 0
        return read_state(connection).counted, ledger.read_state(connection).line_changes


def write_events(database: Database, log: PreparedLog, progress: Progress) -> None:
    """The views and carts of the raw events that are still kept."""
    progress.begin("Reading the stored events", len(numbers := raw_events.block_numbers(database)))
    for _, text in raw_events.texts(database, numbers):
        rows: list[Row] = [
            (person, item.shopid, item.itemid, time_of(event), KINDS[event.type], True)
            for event in raw_events.decode_lines(text)
            if event.type in KINDS and "build_limit" not in event.set_aside
            if (person := person_of(event))
            for item in event.items
        ]
        log.add(_by_owner(database, rows))
        progress.advance(1)


def write_orders(
    database: Database | None,
    given: Iterable[list[OrderLine]],
    log: PreparedLog,
    progress: Progress,
) -> None:
    """The purchases that were kept. An order that is both stored and given counts as stored.

    The lines wait on disk until all returns are known. Only those that one may undo are held.
    """
    returned, held, are_stored = set[bytes](), list[OrderLine](), set[int]()

    def write(lines: list[OrderLine], is_stored: bool) -> None:
        rows = [row for line in lines if (row := _as_row(line, is_stored))]
        log.add(_by_owner(database, rows) if database else rows)

    with tempfile.TemporaryFile(prefix="tinyrec-orders-") as file:
        sizes = []
        for batch in _each_once(database, given, progress):
            returned.update(
                name for line in batch[1] if line.quantity < 0 for name in names_of(line)
            )
            sizes.append(file.write(msgspec.msgpack.encode(batch)))
        for is_stored, lines in _read_back(file, sizes):
            if returned:
                undone = [line for line in lines if not returned.isdisjoint(names_of(line))]
                held += undone
                are_stored.update(map(id, undone) if is_stored else ())
                lines = [line for line in lines if returned.isdisjoint(names_of(line))]
            write(without_returns(lines), is_stored)
    kept = without_returns(held)
    for is_stored in True, False:
        write([line for line in kept if (id(line) in are_stored) == is_stored], is_stored)


def _each_once(
    database: Database | None, given: Iterable[list[OrderLine]], progress: Progress
) -> Iterator[_Batch]:
    stored_items = bytearray()
    if database:
        with database.reading() as connection:
            count = connection.scalar(sa.select(sa.func.count()).select_from(sales_lines))
            progress.begin("Reading the stored orders", count or 0)
            for lines in all_lines(connection, _LINES_AT_ONCE):
                stored_items += b"".join(map(_name, lines))
                yield True, [line for line in lines if line.state == LineState.COUNTED]
                progress.advance(len(lines))
    known = np.frombuffer(stored_items, np.uint64)
    for lines in given:
        own = np.frombuffer(b"".join(map(_name, lines)), np.uint64)
        is_new = ~np.isin(own, known)
        yield False, [line for line, new in zip(lines, is_new.tolist(), strict=True) if new]


def _name(line: OrderLine) -> bytes:
    """Eight bytes that a line has in every source. An order's returns are named apart."""
    name = line.order_item or line.key[:8]
    return name[::-1] if line.quantity < 0 else name


def _read_back(file: IO[bytes], sizes: list[int]) -> Iterator[_Batch]:
    file.seek(0)
    return (_DECODER.decode(file.read(size)) for size in sizes)


def _as_row(line: OrderLine, is_stored: bool) -> Row | None:
    if not (line.buyer or line.order):
        return None
    user = line.buyer.decode() or userid_of_visitor(line.order.decode(), ORDER_PREFIX)
    # A guest's order is nobody's history.
    return user, line.shop, line.item, line.time, Kind.PURCHASE.value, is_stored or not line.buyer


def _by_owner(database: Database, rows: list[Row]) -> list[Row]:
    """What a browser did before a sign-in goes to that user, as it does in a history."""
    if not (visitors := {row[0] for row in rows if row[0].startswith(VISITOR_PREFIX)}):
        return rows
    with database.reading() as connection:
        devices = read_records(connection, visitors)
    for place, row in enumerate(rows):
        if row[0] in devices and (owner := devices[row[0]].owner_at(row[3])) not in ("", NOBODY):
            rows[place] = owner, *row[1:]
    return rows
