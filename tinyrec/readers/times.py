"""Times: epoch numbers, spreadsheets' serial days and dates, all as microseconds since 1970."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers import advice
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.values import (
    EXPONENT_NOTATION,
    Converted,
    are_digits,
    as_bytes,
    convert_distinct,
    write_out,
)

SECOND = 1_000_000
QUARTER_HOUR = 900 * SECOND  # every zone's midnight falls on one
YEAR_1990 = 631_152_000 * SECOND
"""An epoch number that falls before it is more likely a date of another kind."""

MOST_AHEAD_OF_UTC = 14 * 3600 * SECOND  # how late a local time can seem when it is read as UTC
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = 4_102_444_800 * SECOND  # the year 2100
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])  # each is 1973 in the next unit, and far past the end
_UNITS = np.array([SECOND, 1000, 1, 0.001])
_OUT_OF_RANGE = "is not between 1970 and 2100"
_NUMBER = r"-?\d+(\.\d*)?"

_SERIAL_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
_SERIAL_DAYS = range(32_874, 73_051)  # 1990 to 2099
_DIGITS_ONLY_DATE = re.compile(r"((?:199|20\d)\d{5})(\d{4}|\d{6})?")
_MOST_MISFITS = 0.1

_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[.,]* ")
_CLOCK = re.compile(
    r"(?:^|T|[, ]+(?:AT )?)(?:(?P<fraction>0[.,]\d+)|(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?P<seconds>:\d\d(?:[.,]\d+)?)? ?(?:(?P<half>[AP])\.?M\.?)?"
    r" ?(?P<utc>Z|UTC|GMT)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?: \(.*\))?)$",
    re.ASCII,
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class TimeReader:
    timezone: str = "UTC"
    """The zone of dates that name none."""
    pattern: str | None = None
    """A `strptime` format that every time has."""
    order: str = ""
    """Of the parts of a date such as 01/02/2025, if that is known: `dmy`, `mdy` or `ymd`."""
    only_epochs: bool = False
    """Whether a number such as 45730 or 20250314 is seconds, and not a date."""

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
                if np.all((times >= (0 if self.only_epochs else YEAR_1990)) & (times < _END)):
                    return Converted(pa.array(np.rint(times).astype(np.int64)), {})
        return convert_distinct(as_bytes(column), self.read, pa.int64())

    def fitted(self, stretches: Iterable[list[str]]) -> "TimeReader":
        """The reader that a column's own cells call for. It reads on only while that is in doubt.

        One 14/03/2025 shows that 01/02/2025 is in February. Small numbers are dates only if
        nearly all of them can be, since some logs count seconds from their own start.
        """
        if self.pattern:
            return self
        orders, dates, small, misfits = set(_ORDERS), 0, 0, 0
        for cells in stretches:
            for cell in map(_tidied, cells):
                if re.fullmatch(_NUMBER, cell, re.ASCII):
                    if _from_epoch(float(cell)) < YEAR_1990:
                        small, misfits = small + 1, misfits + (_as_date(cell) is None)
                elif len(days := _days(_CLOCK.sub("", cell))) and "" not in days:
                    orders, dates = orders & days.keys(), dates + 1
            if misfits > _MOST_MISFITS * small:
                return replace(self, only_epochs=True)
            if not small and (not dates or len(orders) < 2):
                break
        return replace(self, order=orders.pop()) if len(orders) == 1 and not self.order else self

    def _read_any(self, text: str) -> float:
        if not (text := text.strip()):
            raise BadValueError("is missing")
        if self.pattern:
            try:
                return self._in_zone(datetime.strptime(text, self.pattern))  # noqa: DTZ007
            except ValueError:
                raise BadValueError("does not fit --time-format") from None
        if re.fullmatch(EXPONENT_NOTATION, text := _tidied(text), re.ASCII):
            text = write_out(text)
        if not re.fullmatch(_NUMBER, text, re.ASCII):
            return self._in_zone(self._read_date(text))
        if not self.only_epochs and (moment := _as_date(text)):
            return self._in_zone(moment)
        return _from_epoch(float(text))

    def _read_uniform(self, column: pa.Array) -> np.ndarray:
        """Read a column whose values are all written alike; raise ArrowInvalid for any other."""
        if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
            column = as_bytes(column).cast(pa.string())
            if (
                not are_digits(column)
                and pc.match_substring_regex(column, f"^{_NUMBER}$").false_count
            ):
                return self._read_iso_dates(column)
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        are_seconds = numbers.max(initial=0) < _UNIT_LIMITS[0]
        units = SECOND if are_seconds else _UNITS[_UNIT_LIMITS.searchsorted(numbers, "right")]
        scaled: np.ndarray = numbers * units
        return scaled

    def _read_iso_dates(self, column: pa.Array) -> np.ndarray:
        try:
            dates = column.cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            dates = pc.assume_timezone(column.cast(pa.timestamp("us")), self.timezone)
        times: np.ndarray = dates.cast(pa.int64()).to_numpy()
        return times

    def _read_date(self, text: str) -> datetime:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        clock = _CLOCK.search(text)
        if not (written := text[: clock.start()] if clock else text):
            raise BadValueError(f"has no date; {advice.JOIN_DATE_AND_TIME()}")
        day = self._day(written, text)
        try:
            return _at(day, clock)
        except ValueError:
            raise BadValueError("has an impossible time of day") from None

    def _day(self, written: str, whole: str) -> date:
        if not (days := _days(written)):
            raise BadValueError(advice.NOT_A_TIME())
        if self.order in days:
            return days[self.order]
        if self.order and "" not in days:
            raise BadValueError(f"is not {_ORDERS[self.order]}, as the other dates are")
        if len(set(days.values())) > 1:
            formats = " or ".join(repr(_pattern(order, written, whole)) for order in days)
            raise BadValueError(
                f"may be {' or '.join(map(_ORDERS.__getitem__, days))}; "
                + advice.GIVE_DATE_ORDER(formats=formats),
                "is " + " or ".join(f"{day.day} {day:%B %Y}" for day in days.values()),
            )
        return next(iter(days.values()))

    def _in_zone(self, moment: datetime) -> int:
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))
        return (zoned - _EPOCH) // timedelta(microseconds=1)


def is_time_of_day(text: str) -> bool:
    return bool(_CLOCK.fullmatch(_tidied(text)))


def _tidied(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).upper().split())
    return re.sub(r"^(\d+),(\d+(?:E\+\d+)?)$", r"\1.\2", text)


def _from_epoch(number: float) -> float:
    return number * float(_UNITS[_UNIT_LIMITS.searchsorted(number, "right")])


def _as_date(number: str) -> datetime | None:
    """A spreadsheet's serial day, or a date with nothing between its parts."""
    if _SERIAL_DAYS.start <= (days := float(number)) < _SERIAL_DAYS.stop:
        return _SERIAL_ZERO + timedelta(seconds=round(days * 86_400))
    if digits := _DIGITS_ONLY_DATE.fullmatch(re.sub(r"\.0*$", "", number)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[1]}T{digits[2] or '00'}")
    return None


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[str, date]:
    """Each day that the text can be, by the order of its parts, or by "" if that is plain."""
    if re.fullmatch(_NUMBER, text, re.ASCII):
        return {"": moment.date()} if (moment := _as_date(text)) else {}
    plain = re.sub(r"(?<=\d)(ST|ND|RD|TH)\b", "", _WEEKDAY.sub("", text))
    parts = re.split("[-/., 年月]+", plain.rstrip(".日"))
    if len(parts) != 3:
        return {}
    months = enumerate(_MONTHS.split(), 1)
    named = {part: str(n) for n, name in months for part in parts if name.startswith(part[:9])}
    named = {part: number for part, number in named.items() if len(part) > 2}
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = {"": "ymd"}
    elif named:
        orders = {"": "mdy" if parts[0] in named else "dmy"}
    else:
        orders = {order: order for order in _ORDERS if order != "ymd" or len(parts[2]) == 2}
    days = {}
    for name, order in orders.items():
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        with suppress(ValueError):
            form = "%y %m %d" if len(year) == 2 else "%Y %m %d"
            days[name] = datetime.strptime(f"{year} {named.get(month, month)} {day}", form).date()  # noqa: DTZ007
    # Of 28/03/25, the reading that lies years ahead is none.
    latest = datetime.now(UTC).date() + timedelta(days=31)
    return {name: day for name, day in days.items() if day <= latest or name != "ymd"} or days


def _at(day: date, clock: re.Match[str] | None) -> datetime:
    if not clock or clock["fraction"]:
        share = float(clock["fraction"].replace(",", ".")) if clock else 0
        return datetime.fromisoformat(str(day)) + timedelta(seconds=round(share * 86_400))
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] == "P")
    zone = clock["offset"] or ("Z" if clock["utc"] else "")
    rest = f"{clock['minute']}{clock['seconds'] or ''}{zone}"
    return datetime.fromisoformat(f"{day}T{hour:02d}:{rest}")


def _pattern(order: str, written: str, whole: str) -> str:
    """The `--time-format` that reads a date such as this one in that order."""
    codes = {"d": "%d", "m": "%m", "y": "%Y" if re.search(r"\d{4}", written) else "%y"}
    letters = iter(order)
    day = re.sub(r"\d+", lambda _: codes[next(letters)], written)
    clock = re.sub(r"[+-]\d\d:?\d\d", "%z", whole.removeprefix(written))
    clock_codes = iter(["%I" if re.search("[AP]M", clock) else "%H", "%M", "%S", "%f"])
    return day + re.sub(r"\d+", lambda _: next(clock_codes, ""), re.sub("[AP]M", "%p", clock))
