"""Times: epoch seconds, epoch milliseconds or dates, all read as microseconds since 1970."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.errors import BadValueError
from tinyrec.readers.values import (
    EXPONENT_NOTATION,
    Converted,
    as_bytes,
    convert_distinct,
    write_out,
)

SECOND = 1_000_000
QUARTER_HOUR = 900 * SECOND  # every zone's midnight falls on one
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = 4_102_444_800 * SECOND  # the year 2100
_FIRST_MILLISECONDS = 1e11  # 1973 in milliseconds, and far past the end in seconds
_OUT_OF_RANGE = "is not between 1970 and 2100, in seconds or milliseconds"
_NUMBER = r"-?\d+(\.\d*)?"
_YEAR_LAST = re.compile(r"\d\d?[./-]\d\d?[./-]\d{2,4}\b")
_YEAR_FIRST = re.compile(r"^(\d{4})[./](\d\d)[./](\d\d)")


@dataclass(frozen=True)
class TimeReader:
    timezone: str = "UTC"
    """The zone of dates that name none."""
    pattern: str | None = None
    """A `strptime` format for dates that are not written year first."""

    def read(self, text: str) -> int:
        if not 0 <= (time := self._read_any(text)) < _END:
            raise BadValueError(_OUT_OF_RANGE)
        return round(time)

    def read_bound(self, text: str) -> int:
        """One end of a range, which may lie beyond every time that `read` gives."""
        return round(min(max(self._read_any(text), 0), _END))

    def read_column(self, column: pa.Array) -> Converted:
        """`read` for a column of any type."""
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
        if pa.types.is_temporal(column.type):
            return TimeReader(self.timezone).read_column(column.cast(pa.string()))
        if not self.pattern and not column.null_count:
            with suppress(pa.ArrowInvalid):
                times = self._read_uniform(column)
                if np.all((times >= 0) & (times < _END)):
                    return Converted(pa.array(np.rint(times).astype(np.int64)), {})
        return convert_distinct(as_bytes(column), self.read, pa.int64())

    def _read_any(self, text: str) -> float:
        if not (text := text.strip()):
            raise BadValueError("is missing")
        return self._read_date(text) if self.pattern else self._read_number_or_date(text)

    def _read_uniform(self, column: pa.Array) -> np.ndarray:
        """Read a column whose values are all written alike; raise ArrowInvalid for any other."""
        if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
            column = as_bytes(column).cast(pa.string())
            if pc.match_substring_regex(column, f"^{_NUMBER}$").false_count:
                return self._read_iso_dates(column)
        numbers = column.cast(pa.float64()).to_numpy()
        scaled: np.ndarray = numbers * np.where(numbers < _FIRST_MILLISECONDS, SECOND, 1000)
        return scaled

    def _read_iso_dates(self, column: pa.Array) -> np.ndarray:
        try:
            dates = column.cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            dates = pc.assume_timezone(column.cast(pa.timestamp("us")), self.timezone)
        times: np.ndarray = dates.cast(pa.int64()).to_numpy()
        return times

    def _read_number_or_date(self, text: str) -> float:
        if re.fullmatch(EXPONENT_NOTATION, text, re.ASCII):
            text = write_out(text)
        if not re.fullmatch(_NUMBER, text, re.ASCII):
            return self._read_date(text)
        number = float(text)
        return number * (SECOND if number < _FIRST_MILLISECONDS else 1000)

    def _read_date(self, text: str) -> int:
        try:
            if self.pattern:
                date = datetime.strptime(text, self.pattern)  # noqa: DTZ007
            else:
                iso = _YEAR_FIRST.sub(r"\1-\2-\3", text.upper().replace(" UTC", "Z"))
                date = datetime.fromisoformat(iso)
        except ValueError:
            raise BadValueError(self._why_not_a_date(text)) from None
        zoned = date if date.tzinfo else date.replace(tzinfo=ZoneInfo(self.timezone))
        return (zoned - _EPOCH) // timedelta(microseconds=1)

    def _why_not_a_date(self, text: str) -> str:
        if self.pattern:
            return "does not fit --time-format"
        if _YEAR_LAST.match(text):
            return "may be day first or month first; pass --time-format, such as '%d/%m/%Y %H:%M'"
        return "is neither an epoch number nor an ISO date; for other dates pass --time-format"
