"""Click logs to tables of user, shop, item, time and event."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import field, structs
from numpy.typing import NDArray

from hbase_schema.histories import Kind
from hbase_schema.rows import (
    NO_SHOP,
    ORDER_PREFIX,
    SESSION_PREFIX,
    VISITOR_PREFIX,
    erasure_digest,
    userid_of_visitor,
)
from tinyrec.readers import roles
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.event_names import EventChoice, fold_event
from tinyrec.readers.inputs import find_layouts
from tinyrec.readers.layouts import FileKind, Layout, ReadOptions
from tinyrec.readers.pieces import Piece, read_batches
from tinyrec.readers.prepared_logs import is_prepared, read_prepared
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance
from tinyrec.readers.times import MOST_AHEAD_OF_UTC, TimeReader
from tinyrec.readers.values import (
    Mask,
    as_bytes,
    as_mask,
    convert_distinct,
    is_blank,
    read_id,
    read_ids,
)

ROLES = (
    # A log that has no users has its visitors or its sessions for users.
    roles.USER.needed.or_else("visitor_id", "session_id", "customer", "buyer", "session"),
    roles.ITEM.needed,
    roles.TIME.needed,
    # To count branches apart would change every id that a shop asks by.
    replace(roles.SHOP, usual_names=roles.SHOP.usual_names[: -len(roles.STORES)]),
    roles.EVENT,
    roles.VISITOR,
    roles.SESSION,
    roles.ORDER,
)
WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}
NOT_A_CLICK = "not a click"

_KIND = FileKind("click", "Reading", ROLES, WITHOUT, asks_about=("event",), is_of_clicks=True)
_STAND_INS = {"visitor": VISITOR_PREFIX, "session": SESSION_PREFIX, "order": ORDER_PREFIX}
REFUND = len(Kind)
"""The kind of an event that undoes a purchase."""


class LogFormat(ReadOptions, frozen=True, kw_only=True):
    """How to read a click log."""

    anonymous_users: tuple[str, ...]
    event_weights: dict[str, float] = field(default_factory=dict)
    """Events to read beside the clicks, and how many clicks each is worth."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The item that each SKU names, by `shop NUL sku`. The shop is empty for every shop."""
    forgotten: dict[str, int] = field(default_factory=dict)
    """By `erasure_digest`, the time until which a user's events are left out."""

    @property
    def events(self) -> list[str]:
        """Those that are read, as `fold_event` spells them. The clicks come first."""
        return list(self.weights)

    @property
    def are_clicks(self) -> Mask:
        """For each of `events`."""
        return np.arange(len(self.events)) < len(set(map(fold_event, self.click_events)))

    @property
    def weights(self) -> dict[str, float]:
        """For each of `events`. An event's own weight outranks that of `cart` or `purchase`."""
        weights = dict.fromkeys(map(fold_event, self.click_events), 1.0)
        for event, weight in self.event_weights.items():
            weights |= {name: weight for name in self.names_for(event) if name not in weights}
        weights |= {fold_event(event): w for event, w in self.event_weights.items()}
        for kind in "cart", "purchase", "refund":
            weights |= {name: 1.0 for name in self.names_for(kind) if name not in weights}
        return weights

    @property
    def kinds(self) -> NDArray[np.int8]:
        """For each of `events`."""
        weighted = set(map(fold_event, self.event_weights))
        kinds = {name: REFUND for name in self.names_for("refund") if name not in weighted}
        kinds |= dict.fromkeys(self.names_for("cart"), Kind.CART)
        kinds |= dict.fromkeys(self.names_for("purchase"), Kind.PURCHASE)
        others = np.array([kinds.get(name, Kind.OTHER) for name in self.events], np.int8)
        return np.where(self.are_clicks, np.int8(Kind.VIEW), others)

    def names_for(self, event: str) -> list[str]:
        """`cart`, `purchase` and `refund` stand for all the events that mean that."""
        kinds = {
            "cart": self.cart_events,
            "purchase": self.purchase_events,
            "refund": self.refund_events,
        }
        return list(map(fold_event, [event, *kinds.get(fold_event(event), ())]))

    def layouts_of(self, paths: Iterable[Path]) -> dict[str, Layout]:
        prepared = list(filter(is_prepared, paths := list(paths)))
        given = [path for path in paths if not is_prepared(path)]
        layouts = find_layouts(given, _KIND, self)
        for name, layout in layouts.items():
            stores = [one for one in layout.shape.names if roles.is_store(one)]
            if stores and "shop" not in {*layout.roles, *self.columns}:
                advice = (
                    f"if each {stores[0]} has items of its own, give --columns shop={stores[0]}"
                )
                layouts[name] = layout = structs.replace(layout, notes=(*layout.notes, advice))
            if "order" in layout.roles and "event" not in layout.roles:
                advice = "if these are order lines, give --orders, so that returns are left out"
                layouts[name] = structs.replace(layout, notes=(*layout.notes, advice))
        return layouts | find_layouts(prepared, _KIND, ReadOptions())


def read_clicks(
    piece: Piece, log: LogFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    """Yield the piece's clicks, carts, purchases, refunds and events with a weight.

    `event` is an index into `log.events`. `shop` is left out when the file has no such column, and
    only a prepared log has `is_stored`.
    """
    skus, products = (
        pa.array(list(log.aliases), pa.string()),
        pa.array(log.aliases.values(), pa.string()),
    )
    for clicks in (_prepared if is_prepared(piece.path) else _given)(piece, log, report, advance):
        clicks = _without_forgotten(clicks, log.forgotten, report) if log.forgotten else clicks
        if log.event_weights:
            report.note_events_read([log.events[n] for n in clicks["event"].unique().to_pylist()])
        yield _by_product(clicks, skus, products) if log.aliases else clicks


def _given(
    piece: Piece, log: LogFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    events = EventChoice(log.events, NOT_A_CLICK, optional=compress(log.events, ~log.are_clicks))
    has_numbers = any(word.strip().lstrip("-").isdigit() for word in log.anonymous_users)
    for batch in read_batches(
        piece, events, report, advance, spare=() if has_numbers else _STAND_INS
    ):
        yield _clicks(batch, log, piece.layout.cells.times, report)


def _prepared(
    piece: Piece, log: LogFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    numbers = pa.array([0, log.events.index("cart"), log.events.index("purchase")], pa.int32())
    for table in read_prepared(piece):
        report.records += len(table)
        yield table.append_column("event", numbers.take(table["kind"])).drop_columns("kind")
    advance(piece.size)


def _without_forgotten(
    clicks: pa.Table, forgotten: dict[str, int], report: PieceReport
) -> pa.Table:
    users = pc.dictionary_encode(clicks["user"].combine_chunks())
    digests = map(erasure_digest, users.dictionary.to_pylist())
    times = [forgotten[one] + MOST_AHEAD_OF_UTC if one in forgotten else -1 for one in digests]
    kept = clicks.filter(
        pc.greater(clicks["time"], pa.array(times, pa.int64()).take(users.indices))
    )
    report.leave_out("of a person who was forgotten", len(clicks) - len(kept))
    return kept


def _by_product(clicks: pa.Table, skus: pa.Array, products: pa.Array) -> pa.Table:
    items = clicks["item"]
    for shops in "", clicks["shop"] if "shop" in clicks.column_names else NO_SHOP:
        places = pc.index_in(pc.binary_join_element_wise(shops, clicks["item"], "\0"), skus)
        items = pc.coalesce(products.take(places), items)
    return clicks.set_column(clicks.column_names.index("item"), "item", items)


def _clicks(batch: RecordBatch, log: LogFormat, times: TimeReader, report: PieceReport) -> pa.Table:
    columns = {"user": pa.nulls(len(batch.lines))} | batch.columns
    anonymous = _is_one_of(columns["user"], log.anonymous_users) | ("user" not in batch.columns)
    numbers = _event_numbers(batch, log.events)
    kinds = log.kinds.take(numbers.fill_null(0).to_numpy())
    for role, prefix in _STAND_INS.items():
        if role in columns and anonymous.any():
            may_stand_in = anonymous & (role != "order" or np.isin(kinds, (Kind.PURCHASE, REFUND)))
            stand_ins = pc.if_else(may_stand_in, as_bytes(columns[role]), b"")
            is_known = anonymous & ~_is_one_of(stand_ins, ("", *log.anonymous_users))
            userids = convert_distinct(stand_ins, partial(_userid, prefix), pa.binary()).values
            columns["user"] = pc.if_else(is_known, userids, as_bytes(columns["user"]))
            anonymous = anonymous & ~is_known

    sieve = Sieve(RecordBatch(columns, batch.lines), report)
    if "event" in columns:
        sieve.reject("event", "is missing", _is_one_of(columns["event"], ("",)))
    if kinds.any():  # many logs name no item in an order
        sieve.leave_out(NOT_A_CLICK, (kinds > 0) & is_blank(columns["item"]))
    sieve.leave_out("anonymous", anonymous)
    clicks = {
        role: sieve.accept(role, read_ids(columns[role]))
        for role in ("user", "shop", "item")
        if role in columns
    }
    time = sieve.accept("time", times.read_column(columns["time"]))

    for role, ids in clicks.items():
        if not pa.types.is_integer(columns[role].type):
            doubt_ids(sieve, role, ids)
    doubt_times(sieve, columns["time"], time, "a user's clicks that day all count together")
    table = pa.table(clicks | {"time": time, "event": numbers})
    return table if sieve.kept.all() else table.filter(sieve.kept)


def _userid(prefix: str, visitorid: str) -> str:
    return userid_of_visitor(read_id(visitorid, max_bytes=1 << 16), prefix)


def _event_numbers(batch: RecordBatch, events: list[str]) -> pa.Array:
    if "event" not in batch.columns:
        return pa.array(np.zeros(len(batch.lines), np.int32))
    encoded = pc.dictionary_encode(as_bytes(batch.columns["event"]))
    names = pa.array(map(fold_event, encoded.dictionary.to_pylist()), pa.string())
    return pc.index_in(names, pa.array(events)).take(encoded.indices)


def _is_one_of(column: pa.Array, words: tuple[str, ...]) -> Mask:
    """Ignore letter case and spaces at the ends. A missing value is the empty word."""
    folded = {word.strip().lower() for word in words}
    if pa.types.is_integer(column.type) and not any(w.lstrip("-").isdigit() for w in folded):
        return as_mask(column.is_null()) & ("" in folded)
    # The view skips validation: these kernels touch only ASCII, so bad UTF-8 passes through.
    text = pc.ascii_lower(pc.ascii_trim_whitespace(as_bytes(column).view(pa.string())))
    numbers = {f"{word}.0" for word in folded if word.lstrip("-").isdigit()}
    return as_mask(pc.is_in(text, pa.array({*folded, *words, *numbers}, pa.string())))
