"""Apply a filter to a file's rows, whose cells are text until they are compared."""

import operator
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from tinyrec.readers.event_names import fold_event
from tinyrec.readers.filter_language import Node
from tinyrec.readers.quantities import FLAG_WORDS, NumberReader
from tinyrec.readers.times import SECOND, TimeReader
from tinyrec.readers.values import Converted, Mask, as_bytes, convert_distinct

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?")


class RowFilter:
    """A cell is read as what it is compared with: a number, an ISO date, a flag or text.

    Text ignores letter case and spaces at its ends. An empty cell is NULL, which is unequal to
    every number and neither less nor more. A test of a column that is not in `columns` is false.
    """

    def __init__(
        self, columns: Mapping[str, pa.Array], rows: int, times: TimeReader, numbers: NumberReader
    ) -> None:
        self._columns, self._rows = columns, rows
        self._times, self._numbers = times, numbers
        self.unreadable: dict[str, Converted] = {}
        """By name, the columns that were to be numbers or dates, and have cells that are not."""

    def holds(self, condition: Node) -> Mask:
        kind, text, parts, _ = condition
        found: Any
        if kind in ("any", "all"):
            found = (np.any if kind == "any" else np.all)(list(map(self.holds, parts)), axis=0)
        elif kind == "not":
            found = ~self.holds(parts[0])
        elif not self._columns.keys() >= set(condition.names):
            found = False
        elif kind == "null":
            is_sum = parts[0].kind == "arithmetic"
            found = np.isnan(self._number(parts[0])) if is_sum else self._text(parts[0]) == ""
        elif kind == "in":
            found = self.holds(
                Node("any", "", tuple(Node("comparison", "=", (parts[0], p)) for p in parts[1:]))
            )
        else:
            read = self._reading_of(text, parts)
            found = _OPERATORS[text](*map(read, parts))
        return np.broadcast_to(found, self._rows)

    def _reading_of(self, comparison: str, sides: tuple[Node, ...]) -> Callable[[Node], Any]:
        kinds = {side.kind for side in sides}
        if "flag" in kinds:
            return self._flag
        for side in sides:
            if side.kind == "text" and (date := _ISO_DATE.fullmatch(side.text)):
                return self._time if date[1] else self._day
        is_equality = comparison in ("=", "!=")
        if kinds & {"number", "arithmetic"} or (kinds == {"name"} and not is_equality):
            return self._number
        return self._text

    def _text(self, value: Node) -> Any:
        return self._words(value, fold_event)

    def _flag(self, value: Node) -> Any:
        return self._words(value, lambda text: FLAG_WORDS.get(word := fold_event(text), word))

    def _words(self, value: Node, read: Callable[[str], str]) -> Any:
        if value.kind != "name":
            return read(value.text)
        words = convert_distinct(as_bytes(self._columns[value.text]), read, pa.string())
        return words.values.fill_null("").to_numpy(zero_copy_only=False)

    def _time(self, value: Node) -> Any:
        return self._figures(value, (self._times if value.kind == "name" else self._iso).read)

    def _day(self, value: Node) -> Any:
        """So `<= '2025-03-31'` takes in all of that day."""
        zone, times = (
            ZoneInfo(self._times.timezone),
            self._times if value.kind == "name" else self._iso,
        )
        return self._figures(
            value, lambda text: datetime.fromtimestamp(times.read(text) // SECOND, zone).toordinal()
        )

    @property
    def _iso(self) -> TimeReader:
        return TimeReader(self._times.timezone)

    def _number(self, value: Node) -> Any:
        if value.kind != "arithmetic":
            numbers = self._numbers if value.kind == "name" else NumberReader()
            return self._figures(value, numbers.amount)
        with np.errstate(all="ignore"):
            return _OPERATORS[value.text](*map(self._number, value.parts))

    def _figures(self, value: Node, read: Callable[[str], Any]) -> Any:
        is_column = value.kind == "name"
        cells = as_bytes(self._columns[value.text] if is_column else pa.array([value.text]))
        figures = convert_distinct(
            cells, lambda text: float(read(text)) if text.strip() else None, pa.float64()
        )
        if figures.faults and is_column:
            self.unreadable[value.text] = figures
        return figures.values.to_numpy(zero_copy_only=False)
