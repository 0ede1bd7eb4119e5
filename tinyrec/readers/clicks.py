"""Click logs to tables of user, shop, item and time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from tinyrec.readers.batch import EventChoice, RecordBatch, Sieve, fold_event
from tinyrec.readers.columns import ColumnChoice, ColumnRole
from tinyrec.readers.doubtful_values import doubt_ids, doubt_times
from tinyrec.readers.pieces import Layout, Piece, find_layout, read_batches
from tinyrec.readers.report import PieceReport
from tinyrec.readers.text import Advance
from tinyrec.readers.times import TimeReader
from tinyrec.readers.values import Mask, as_bytes, as_mask, read_ids

ROLES = (
    ColumnRole(
        "user", ("user_id", "user", "customer_id", "visitor_id", "session_id"), required=True
    ),
    ColumnRole("item", ("item_id", "product_id", "item", "product", "sku"), required=True),
    ColumnRole("time", ("timestamp", "time", "event_time", "datetime", "ts"), required=True),
    ColumnRole("shop", ("shop_id", "shop")),
    ColumnRole("event", ("operation", "event", "event_type")),
    ColumnRole("visitor", ()),
)
WITHOUT = {
    "shop": "no shop column, so every item is in shop 0",
    "event": "no event column, so every row is a click",
}
NOT_A_CLICK = "not a click"


class LogFormat(Struct, frozen=True, kw_only=True):
    """How to read a click log."""

    click_events: tuple[str, ...]
    anonymous_users: tuple[str, ...]
    columns: dict[str, str] = field(default_factory=dict)
    timezone: str = "UTC"
    time_format: str | None = None
    encoding: str | None = None
    event_weights: dict[str, float] = field(default_factory=dict)
    """Events to read beside the clicks, and how many clicks each is worth."""

    @property
    def events(self) -> list[str]:
        """Those that are read, as `fold_event` spells them. The clicks come first."""
        return list(dict.fromkeys(map(fold_event, [*self.click_events, *self.event_weights])))

    @property
    def are_clicks(self) -> Mask:
        """For each of `events`."""
        return np.arange(len(self.events)) < len(set(map(fold_event, self.click_events)))

    @property
    def weights(self) -> dict[str, float]:
        """For each of `events`."""
        given = {fold_event(event): weight for event, weight in self.event_weights.items()}
        return {event: given.get(event, 1.0) for event in self.events}

    @property
    def column_choice(self) -> ColumnChoice:
        return ColumnChoice(ROLES, self.columns)

    def layout_of(self, path: Path) -> Layout | None:
        return find_layout(path, self.column_choice, self.encoding)


def read_clicks(
    piece: Piece, log: LogFormat, report: PieceReport, advance: Advance
) -> Iterator[pa.Table]:
    """Yield the piece's clicks. `shop` is left out when the file has no such column.

    With event weights, those events are among them, and `event` is an index into `log.events`.
    """
    events = EventChoice(log.events, NOT_A_CLICK)
    for batch in read_batches(piece, events, report, advance):
        if len(batch.lines):
            yield _clicks(batch, log, report)


def _clicks(batch: RecordBatch, log: LogFormat, report: PieceReport) -> pa.Table:
    columns = dict(batch.columns)
    anonymous = _is_anonymous(columns["user"], log)
    if "visitor" in columns and anonymous.any():
        visitors = as_bytes(columns["visitor"])
        columns["user"] = pc.if_else(anonymous, visitors, as_bytes(columns["user"]))
        anonymous = anonymous & _is_anonymous(visitors, log)

    sieve = Sieve(RecordBatch(columns, batch.lines), report)
    if "event" in columns:
        sieve.reject("event", "is missing", _is_one_of(columns["event"], ("",)))
    sieve.leave_out("anonymous", anonymous)
    clicks = {
        role: sieve.accept(role, read_ids(columns[role]))
        for role in ("user", "shop", "item")
        if role in columns
    }
    times = TimeReader(log.timezone, log.time_format).read_column(columns["time"])
    time = sieve.accept("time", times)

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


def _event_numbers(batch: RecordBatch, events: list[str]) -> pa.Array:
    if "event" not in batch.columns:
        return pa.array(np.zeros(len(batch.lines), np.int32))
    encoded = pc.dictionary_encode(as_bytes(batch.columns["event"]))
    names = pa.array(map(fold_event, encoded.dictionary.to_pylist()), pa.string())
    return pc.index_in(names, pa.array(events)).take(encoded.indices)


def _is_anonymous(users: pa.Array, log: LogFormat) -> Mask:
    return _is_one_of(users, log.anonymous_users)


def _is_one_of(column: pa.Array, words: tuple[str, ...]) -> Mask:
    """Ignore letter case and spaces at the ends. A missing value is the empty word."""
    folded = {word.strip().lower() for word in words}
    if pa.types.is_integer(column.type) and not any(w.lstrip("-").isdigit() for w in folded):
        return as_mask(column.is_null()) & ("" in folded)
    # The view skips validation: these kernels touch only ASCII, so bad UTF-8 passes through.
    text = pc.ascii_lower(pc.ascii_trim_whitespace(as_bytes(column).view(pa.string())))
    numbers = {f"{word}.0" for word in folded if word.lstrip("-").isdigit()}
    return as_mask(pc.is_in(text, pa.array({*folded, *words, *numbers}, pa.string())))
