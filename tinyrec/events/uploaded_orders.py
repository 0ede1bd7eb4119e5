"""The recent orders of an upload of sales, as the events that reports and experiments count.

They are made of the rows that the load of sales has read, so both go by the same columns, time
zone and statuses. Returns and cancelled lines make no event.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from hashlib import blake2b
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec.structs import replace

from tinyrec.events.batches import BATCH_EVENTS, EventBatch, EventCounter
from tinyrec.events.credit import NEVER, line_key
from tinyrec.events.repeats import UPLOADED_PAYMENT
from tinyrec.events.state import reading_if_any
from tinyrec.readers import roles, statuses
from tinyrec.readers.events import MAX_ITEMS, Event, EventItem, fault_of
from tinyrec.readers.inputs import InputFiles
from tinyrec.readers.layouts import FileKind
from tinyrec.readers.orders import NO_PRICE, PRICE_UNITS, id_names_orders
from tinyrec.readers.progress import Progress
from tinyrec.readers.sales import ROLES, Traits
from tinyrec.readers.times import SECOND
from tinyrec.readers.values import MAX_ID_BYTES, read_ids
from tinyrec.storage.database import bulk
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.tables import event_blocks, event_lines

_MINUTE = 60 * SECOND
_COLUMNS = ["order_prefix", "order", "buyer", "time", "shop", "item", "quantity", "price", "traits"]
_SHOPIFY_VISITOR = "Note Attributes"
_WITH_VISITORS = FileKind("sale", "Reading the recent orders", (*ROLES, roles.VISITOR))
_NOBODY = (*statuses.NO_VALUE, "undefined")
_NOT_YET_PAID = ("pending", "on hold", "partially paid")
"""Statuses that count as sold, as of an order that is paid by transfer or on delivery."""


def first_event_time(database: Database) -> int | None:
    """Of those that are kept, in microseconds."""
    with reading_if_any(database) as connection:
        query = sa.select(sa.func.min(event_blocks.c.earliest))
        return connection.scalar(query) if connection else None


class RecentOrders:
    """Collects the lines from `since` on, which is in microseconds. With None, it takes none."""

    def __init__(self, since: int | None) -> None:
        self.lines_without_order = 0
        """They make no event, since they could not be told from an order that is sent live."""
        self._since = since
        self._tables: list[pa.Table] = []

    def take(self, sales: pa.Table) -> None:
        """The rows are as `SaleReader` gives them."""
        if self._since is None:
            return
        is_recent = pc.field("time") >= self._since - self._since % _MINUTE
        recent = sales.filter(pc.field("usable") & is_recent & (pc.field("quantity") > 0))
        numbered = recent.filter(pc.field("order") != "").select(_COLUMNS)
        self.lines_without_order += len(recent) - len(numbered)
        self._tables += [numbered] * bool(len(numbered))

    def uncounted(self, database: Database, inputs: InputFiles) -> list[Event]:
        """Their orders and payments, each with the lines that no such event has named yet."""
        if not self._tables:
            return []
        visitors, unpaid = _visitors_and_unpaid(inputs)
        orders = list(self._orders(visitors))
        keys = {line_key(order, item) for order, _ in orders for item in order.items}
        with reading_if_any(database) as connection:
            rows = bulk.rows_with(connection, event_lines.c.line, keys) if connection else []
        ordered = {key for key, _, time, *_ in rows if time != NEVER}
        paid = {key for key, _, _, is_paid, *_ in rows if is_paid}
        events = []
        for order, number in orders:
            lines = [(line_key(order, item), item) for item in order.items]
            if new := tuple(item for key, item in lines if key not in ordered):
                events.append(replace(order, items=new))
            due = tuple(item for key, item in lines if item.amount is not None and key not in paid)
            if due and number not in unpaid:
                events.append(replace(order, id=UPLOADED_PAYMENT, type="payment", items=due))
        return events

    def _orders(self, visitors: Mapping[str, str]) -> Iterator[tuple[Event, str]]:
        """Each with its number as the files have it."""
        by_order = defaultdict[str, list[dict[str, Any]]](list)
        for row in (row for table in self._tables for row in table.to_pylist()):
            by_order[_order_id(row["order_prefix"] + row["order"])].append(row)
        for order_id, rows in by_order.items():
            voided = {(row["shop"], row["item"]) for row in rows if _is_voided(row)}
            sold = [
                row
                for row in rows
                if not row["traits"] & Traits.CANCELLED and (row["shop"], row["item"]) not in voided
            ]
            if not sold:
                continue
            order = Event(
                order_id,
                _event_seconds(min(row["time"] for row in sold)),
                "order",
                userid=next((row["buyer"] for row in sold if row["buyer"]), ""),
                visitorid=visitors.get(sold[0]["order"], ""),
                order_id=order_id,
            )
            items = iter(dict.fromkeys(map(_item, sold)))  # files that overlap repeat their rows
            while some := tuple(islice(items, MAX_ITEMS)):
                if not fault_of(whole := replace(order, items=some)):
                    yield whole, sold[0]["order"]


def count_orders(events: list[Event], database: Database, progress: Progress) -> None:
    progress.begin("Counting them in Results", len(events))
    for start in range(0, len(events), BATCH_EVENTS):
        some = events[start : start + BATCH_EVENTS]
        EventCounter(database).count(EventBatch(some, are_sales_already=True))
        progress.advance(len(some))


def _is_voided(row: dict[str, Any]) -> bool:
    """A payment that failed leaves its order to be paid by another row."""
    return bool(row["traits"] & Traits.CANCELLED and not row["traits"] & Traits.FAILED)


def _item(row: dict[str, Any]) -> EventItem:
    price, quantity = row["price"], row["quantity"]
    amount = None if price == NO_PRICE else Decimal(price * quantity) / PRICE_UNITS
    return EventItem(row["item"], row["shop"], quantity, amount)


def _order_id(name: str) -> str:
    fits = len(name.encode()) <= MAX_ID_BYTES
    return name if fits else blake2b(name.encode(), digest_size=16).hexdigest()


def _event_seconds(time: int) -> float:
    """A time with no seconds is its minute's end, or it would precede that minute's clicks."""
    return time / SECOND + (0 if time % _MINUTE else 59)


def _visitors_and_unpaid(inputs: InputFiles) -> tuple[dict[str, str], set[str]]:
    """What a sale does not keep of its order, by the order's number, from a second reading."""
    given, visitors, unpaid = inputs.given, dict[str, str](), set[str]()
    if any(
        _SHOPIFY_VISITOR in one.mapping.export.parts and _SHOPIFY_VISITOR in one.shape.names
        for one in inputs.layouts.values()
    ):
        given = given.with_columns(given.options.columns | {"visitor": _SHOPIFY_VISITOR})
    for batch, _, layout, _ in InputFiles(given, _WITH_VISITORS).rows():
        columns, ids = batch.columns, layout.mapping.names_of("id")
        by_id = "order" not in columns or (ids and id_names_orders(ids[0], True))
        if (numbers := columns.get("id" if by_id else "order")) is None:
            continue
        orders = read_ids(numbers).values
        if "visitor" in columns:
            pairs = zip(
                orders.to_pylist(), read_ids(columns["visitor"]).values.to_pylist(), strict=True
            )
            visitors |= {order: one for order, one in pairs if one and one.lower() not in _NOBODY}
        if "status" in columns:
            found = statuses.of_rows(columns, len(orders), _NOT_YET_PAID)
            unpaid.update(orders.filter(found == statuses.Status.UNPAID).to_pylist())
    return visitors, unpaid
