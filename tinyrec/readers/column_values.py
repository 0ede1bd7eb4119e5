"""What a file's values settle and its names do not.

They say how dates and numbers are written, whether a column is the event, and whether one that has
no role looks too important to ignore. Most files show all of that in their first rows.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from msgspec import structs

from tinyrec.readers import advice, event_names, roles, statuses, stock
from tinyrec.readers.batch import RecordBatch
from tinyrec.readers.columns import NONE, MissingColumnError, Source
from tinyrec.readers.event_names import folded
from tinyrec.readers.layouts import CellReaders, FileKind, Layout, ReadOptions
from tinyrec.readers.pieces import read_columns, request_for, values_of
from tinyrec.readers.quantities import DECIMAL_MARKS, NumberReader, fit_numbers
from tinyrec.readers.report import PieceReport
from tinyrec.readers.roles import fold
from tinyrec.readers.shapes.request import LIST
from tinyrec.readers.times import TimeReader, is_time_of_day
from tinyrec.readers.values import distinct_texts

_LOOKALIKES = {
    "quantity": r"quantit\w*|qty|qte|units|pieces|pcs|count|sold|menge|anzahl|aantal|cantidad",
    "event": r"event|action|behaviou?r",
    "status": r"status|cancell?ed|voided|returned|refunded",
    "available": r"stock|instock|availab\w*|inventory|quantity|qty|on hand|sold out|status"
    r"|\w*bestand|lieferbar|verfügbar\w*|disponib\w*|voorraad",
}
_OTHER_THINGS = r"id|ids|uuid|date|time|timestamp|url|code|number|no|amount|price|total|low|min"
_VALUES_SHOWN = 3
_LONGEST_COUNT = 6
_TIME_ROLES = "time", "added", "sale_start", "sale_end"


def fitted(name: str, layout: Layout, kind: FileKind, options: ReadOptions) -> Layout:
    """Raise MissingColumnError where the user must say what a column is."""
    if not (layout.roles & {*_TIME_ROLES, "metric", "price"} or kind.asks_about or layout.where):
        return layout
    file = _FileValues(layout, options)
    file.join_date_and_time()
    if kind.may_be_orders:
        file.ignore_units_sold()
    if not layout.mapping.export_title and kind.asks_only_with in {"", *layout.roles}:
        for role in kind.asks_about:
            if role not in options.columns:
                file.find_unused(role, kind, name)
    return structs.replace(file.layout, cells=file.cell_readers())


def looks_like(role: str, name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name.rpartition(f"{LIST}.")[2]).lower()
    is_something_else = re.search(rf"\b({_OTHER_THINGS})\b", words)
    return bool(re.search(rf"\b({_LOOKALIKES[role]})\b", words)) and not is_something_else


def unused_column_error(place: str, role: str, name: str, values: list[str]) -> MissingColumnError:
    shown = ", ".join(repr(value[:30]) for value in values[:_VALUES_SHOWN])
    shown = shown and f" ({shown})"
    what = {"available": "stock", "event": "an event"}.get(role, f"a {role}")
    return MissingColumnError(
        f"{place}: the column {name!r} looks like {what}{shown}, and would not be used. "
        + advice.MAP_OR_IGNORE(other_role=_likeliest_role(role, name, values), name=name, role=role)
    )


def _likeliest_role(role: str, name: str, values: list[str]) -> str:
    """Of those that say the same thing in different ways."""
    if role == "available" and _are_numbers(values):
        return "stock"
    if role != "status" or "status" in name.lower() or any(map(statuses.is_cancellation, values)):
        return role
    is_count = all(value.isdigit() and len(value) < _LONGEST_COUNT for value in values)
    return "returned" if is_count and not name.lower().startswith("is") else "cancelled"


class _FileValues:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.layout, self._options = layout, options
        self._ignored: list[str] = []
        request = request_for(layout, PieceReport(path="", start=0))
        names = [name for name in layout.shape.names if self._is_at_hand(name, request.entries)]
        self._request = replace(request, needs_entries=False, any_case=False, is_sample=True)
        every = replace(self._request, roles={name: request.roles.get(name, "") for name in names})
        batches = read_columns(layout.shape, every) if names else iter(())
        self._first = next((batch for batch in batches if len(batch.lines)), None)

    @staticmethod
    def _is_at_hand(name: str, entries: str) -> bool:
        return LIST not in name.removeprefix(entries)

    def _sample(self, name: str) -> list[str]:
        columns = self._first.columns if self._first else {}
        return distinct_texts(columns[name]) if name in columns else []

    @property
    def _unused(self) -> list[str]:
        used = self.layout.mapping.names_of(*self.layout.roles) + self._ignored
        return [name for name in self.layout.shape.names if name not in used]

    def _use(self, role: str, *names: str) -> None:
        mapping = self.layout.mapping
        sources = mapping.sources | {role: Source.of_all(role, names)}
        self.layout = structs.replace(
            self.layout, mapping=structs.replace(mapping, sources=sources)
        )

    def join_date_and_time(self) -> None:
        """Where the time has no date, or the date has a column of times named like it."""
        source = self.layout.mapping.sources.get("time")
        if not source or source.is_given or len(source.names) > 1:
            return
        [name], others = source.names, {fold(name): name for name in self._unused}
        if self._holds_times_of_day(name):
            dates = (fold(name).replace("time", "date"), *map(fold, roles.TIME.usual_names), "day")
            if date := next((others[date] for date in dates if date in others), None):
                self._use("time", date, name)
        elif "date" in fold(name):
            times = (fold(name).replace("date", "time"), "timeofday", "hour")
            partners = (others[time] for time in times if time in others)
            if time := next(filter(self._holds_times_of_day, partners), None):
                self._use("time", name, time)

    def ignore_units_sold(self) -> None:
        """Where products are read from order lines, `Quantity` is not their stock."""
        layout, mapping = self.layout, self.layout.mapping
        source = mapping.sources.get("stock")
        if not source or source.is_given or not roles.QUANTITY.is_called(source.names[0]):
            return
        # A product's own `order` is its place in a list.
        if any(roles.RECEIPT.is_called(name) and fold(name) != "order" for name in self._unused):
            self._ignored += source.names
            sources = {role: one for role, one in mapping.sources.items() if role != "stock"}
            note = f"these are order lines, so {source.names[0]} is not taken for the stock"
            self.layout = structs.replace(
                layout,
                mapping=structs.replace(mapping, sources=sources),
                notes=(*layout.notes, note),
            )

    def _holds_times_of_day(self, name: str) -> bool:
        sample = self._sample(name)[:20]
        return 2 * sum(map(is_time_of_day, sample)) > len(sample)

    def find_unused(self, role: str, kind: FileKind, place: str) -> None:
        """Give it the role if its name and its values leave no doubt, and otherwise ask."""
        layout = self.layout
        siblings = roles.OF_STOCK if role == "available" else (role,)
        is_vacant = (
            layout.roles.isdisjoint(siblings) and not self._options.columns.keys() & siblings
        )
        declined = [one for one in kind.roles if self._options.columns.get(one.name) == NONE]
        for name in self._unused:
            if any(one.is_called(name) for one in declined):
                continue
            is_status = role == "status" and fold(name).endswith("status")
            if not (is_vacant or is_status) or not (values := self._sample(name)):
                continue
            is_filtered = name in layout.mapping.filtered.values()
            if self._is_plainly(role, name, values, kind):
                self._use(role, *self.layout.mapping.names_of(role), name)
                is_vacant = False
            elif is_filtered:
                continue
            elif (
                self._may_be(role, name, values, kind)
                if is_vacant
                else any(map(statuses.is_cancellation, values))
            ):
                error = unused_column_error(place, role, name, values)
                error.names, error.found = layout.shape.names, self.layout.mapping
                raise error

    def _is_plainly(self, role: str, name: str, values: list[str], kind: FileKind) -> bool:
        if role == "event":
            if not roles.OTHER_EVENT_NAMES.is_called(name):
                return False
            # A `type` that holds `invoice` and `card` says how a sale was paid.
            known = folded(values) & self._telling_events(kind)
            return known == folded(values) or bool(known & folded(self._options.click_events))
        if role == "status":
            is_named = fold(name).endswith("status") or fold(name) == "state"
            return is_named and all(map(statuses.is_known, values))
        is_named = role == "available" and fold(name).endswith("status")
        return is_named and any(map(stock.tells_of_stock, values))

    def _may_be(self, role: str, name: str, values: list[str], kind: FileKind) -> bool:
        if role == "event":
            known = folded(values) & event_names.WELL_KNOWN
            if kind.is_of_clicks:
                return len(known) > 1 and not known.isdisjoint(self._telling_events(kind))
            is_named = known and roles.OTHER_EVENT_NAMES.is_called(name)
            return bool(is_named) or 2 * len(known) > len(values) or looks_like(role, name)
        if role == "status":
            return looks_like(role, name) or any(map(statuses.is_cancellation, values))
        if role == "available":
            return looks_like(role, name) or any(map(stock.tells_of_stock, values))
        return looks_like(role, name) and _are_numbers(values)

    def _telling_events(self, kind: FileKind) -> frozenset[str]:
        """A column that has one of these holds events."""
        options = self._options
        if kind.is_of_clicks:
            names = folded(options.click_events)
        else:
            names = event_names.WELL_KNOWN | folded(options.purchase_events, options.refund_events)
        return frozenset(name for name in names if not name.isdigit())

    def cell_readers(self) -> CellReaders:
        options, layout = self._options, self.layout
        in_utc = set(map(fold, layout.mapping.export.in_utc))
        is_utc = any(fold(name) in in_utc for name in layout.mapping.names_of("time"))
        times = TimeReader(
            "UTC" if is_utc else options.timezone, options.time_format, options.date_order
        )
        times = times.fitted(self._stretches(*_TIME_ROLES))
        if options.decimal_mark:
            numbers = NumberReader.with_decimal_mark(DECIMAL_MARKS[options.decimal_mark])
            return CellReaders(times, numbers, numbers)
        mark = "," if getattr(layout.shape, "separator", "") == ";" else "."
        quantities = fit_numbers(self._stretches("quantity", "stock", "count"), True, mark)
        of_money = "amount", "price", "sale_price", "old_price", "metric"
        amounts = fit_numbers(self._stretches(*of_money), False, mark)
        return CellReaders(times, quantities, amounts)

    def _stretches(self, *of_roles: str) -> Iterator[list[str]]:
        """The distinct values of the first rows, and then of all rows, some at a time."""
        mapping, first = self.layout.mapping, self._first
        sources = [mapping.sources[role] for role in of_roles if role in mapping.sources]
        if "amount" in of_roles:
            sources += [Source((name,)) for name in mapping.filtered.values()]
        if first is None:
            return
        found = (tuple(filter(first.columns.__contains__, source.names)) for source in sources)
        sources = [Source(n, one.joiner) for n, one in zip(found, sources, strict=True) if n]
        names = {
            name: self._request.roles.get(name, "") for source in sources for name in source.names
        }
        rest = read_columns(self.layout.shape, replace(self._request, roles=names, is_sample=False))
        batches: Iterator[RecordBatch] = chain([first], rest if names else ())
        for batch in batches:
            yield [text for one in sources for text in distinct_texts(values_of(one, batch))]


def _are_numbers(values: list[str]) -> bool:
    return all(re.match(r"[-+( ]*\d", value) for value in islice(values, 20))
