"""Click logs to tables of user, shop, item and time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import field, structs

from hbase_schema.rows import NO_SHOP, SESSION_PREFIX, VISITOR_PREFIX, userid_of_visitor
from tinyrec.readers import roles
from tinyrec.readers.batch import RecordBatch, Sieve
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.event_names import EventChoice, fold_event
from tinyrec.readers.inputs import find_layouts
from tinyrec.readers.layouts import FileKind, Layout, ReadOptions
from tinyrec.readers.pieces import Piece, read_batches
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import Mask, as_bytes, as_mask, convert_distinct, read_id, read_ids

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
)
WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}
NOT_A_CLICK = "not a click"

_KIND = FileKind("click", "Reading", ROLES, WITHOUT, asks_about=("event",), is_of_clicks=True)
_STAND_INS = {"visitor": VISITOR_PREFIX, "session": SESSION_PREFIX}


class LogFormat(ReadOptions, frozen=True, kw_only=True):
    """How to read a click log."""

    anonymous_users: tuple[str, ...]
    event_weights: dict[str, float] = field(default_factory=dict)
    """Events to read beside the clicks, and how many clicks each is worth."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The item that each SKU names, by `shop NUL sku`. The shop is empty for every shop."""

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
        return weights | {fold_event(event): w for event, w in self.event_weights.items()}

    def names_for(self, event: str) -> list[str]:
        """`cart` and `purchase` stand for all the events that mean that."""
        kinds = {"cart": self.cart_events, "purchase": self.purchase_events}
        return list(map(fold_event, [event, *kinds.get(fold_event(event), ())]))

    def layouts_of(self, paths: Iterable[Path]) -> dict[str, Layout]:
        layouts = find_layouts(paths, _KIND, self)
        for name, layout in layouts.items():
            stores = [one for one in layout.shape.names if roles.is_store(one)]
            if stores and "shop" not in {*layout.roles, *self.columns}:
                advice = (
                    f"if each {stores[0]} has items of its own, give --columns shop={stores[0]}"
                )
                layouts[name] = structs.replace(layout, notes=(*layout.notes, advice))
        return layouts


def read_clicks(
    piece: Piece, log: LogFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    """Yield the piece's clicks. `shop` is left out when the file has no such column.

    With event weights, those events are among them, and `event` is an index into `log.events`.
    """
    events = EventChoice(log.events, NOT_A_CLICK)
    has_numbers = any(word.strip().lstrip("-").isdigit() for word in log.anonymous_users)
    skus, products = (
        pa.array(list(log.aliases), pa.string()),
        pa.array(log.aliases.values(), pa.string()),
    )
    for batch in read_batches(
        piece, events, report, advance, spare=() if has_numbers else _STAND_INS
    ):
        clicks = _clicks(batch, log, piece.layout.cells.times, report)
        yield _by_product(clicks, skus, products) if log.aliases else clicks


def _by_product(clicks: pa.Table, skus: pa.Array, products: pa.Array) -> pa.Table:
    items = clicks["item"]
    for shops in "", clicks["shop"] if "shop" in clicks.column_names else NO_SHOP:
        places = pc.index_in(pc.binary_join_element_wise(shops, clicks["item"], "\0"), skus)
        items = pc.coalesce(products.take(places), items)
    return clicks.set_column(clicks.column_names.index("item"), "item", items)


def _clicks(batch: RecordBatch, log: LogFormat, times: TimeReader, report: PieceReport) -> pa.Table:
    columns = {"user": pa.nulls(len(batch.lines))} | batch.columns
    anonymous = _is_one_of(columns["user"], log.anonymous_users) | ("user" not in batch.columns)
    for role, prefix in _STAND_INS.items():
        if role in columns and anonymous.any():
            stand_ins = pc.if_else(anonymous, as_bytes(columns[role]), b"")
            is_known = anonymous & ~_is_one_of(stand_ins, ("", *log.anonymous_users))
            userids = convert_distinct(stand_ins, partial(_userid, prefix), pa.binary()).values
            columns["user"] = pc.if_else(is_known, userids, as_bytes(columns["user"]))
            anonymous = anonymous & ~is_known

    sieve = Sieve(RecordBatch(columns, batch.lines), report)
    if "event" in columns:
        sieve.reject("event", "is missing", _is_one_of(columns["event"], ("",)))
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
    table = pa.table(clicks | {"time": time})
    if log.event_weights:
        numbers = _event_numbers(batch, log.events)
        report.note_events_read(pa.array(log.events).take(numbers.unique().drop_null()).to_pylist())
        table = table.append_column("event", numbers)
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
