"""Quantities of units and amounts of money, as shops and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from tinyrec.readers import advice
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.values import Converted, as_bytes, convert_distinct

MAX_QUANTITY = 10**9
FLAG_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y"), "1"),
    **dict.fromkeys(("false", "f", "no", "n"), "0"),
}
DECIMAL_MARKS = {"point": ".", "comma": ","}

_LONGEST = 64
_PLAIN = re.compile(r"[+-]?(\d+(\.(\d{0,2}|\d{4,}))?|\.\d+|\d+\.?\d*[eE][+-]?\d{1,2})", re.ASCII)
_SIGNS_OF_MONEY = "$¢£¤¥฿\u20a0-\u20c0円元"
_CURRENCY = rf"[A-Z]{{0,2}}[{_SIGNS_OF_MONEY}]|[A-Z]{{3}}|(?i:kr|zł|kč|ft|lei|rs|rp|rm|fr)\.?"
_UNIT = r"(?i:x|pcs?|pieces?|units?|items?|ea|each|stk)\.?"
_WRITTEN = re.compile(
    rf"(?P<before>[-+( ]*)(?:{_CURRENCY}|x)?(?P<inside>[-+( ]*)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9])?)"
    rf"(?P<after>[-) ]*)(?:{_CURRENCY}|{_UNIT})?(?P<end>[-) ]*)"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_LOOKALIKES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:(?P<gap>[{other}' ])(?:\d\d\d?(?P=gap))*\d{{3}}))"
        rf"(?:[{mark}](?P<places>\d+))?"
    )
    for mark, other in (".,", ",.")
}

Meaning = Literal["decimals", "thousands", "unknown"]


class NumberReader(Struct, frozen=True):
    """Most numbers have one reading. This says what the mark means in `1.234` and in `1,234`."""

    point: Meaning = "decimals"
    comma: Meaning = "unknown"

    @classmethod
    def with_decimal_mark(cls, mark: str) -> "NumberReader":
        return cls("decimals", "thousands") if mark == "." else cls("thousands", "decimals")

    def amount(self, text: str) -> Decimal:
        if _PLAIN.fullmatch(text) and len(text) <= _LONGEST:
            return Decimal(text)
        readings = _readings(text)
        if len(values := set(readings.values())) == 1:
            return values.pop()
        name = "comma" if "," in text else "point"
        if (meaning := getattr(self, name)) == "unknown":
            raise BadValueError(
                f"has a {name} that may mark thousands or decimals; {advice.GIVE_DECIMAL_MARK()}",
                f"is {readings['.']:f} with point, and {readings[',']:f} with comma",
            )
        return max(values, key=abs) if meaning == "thousands" else min(values, key=abs)

    def quantity(self, text: str) -> int:
        """An empty cell is one unit."""
        if abs(number := self.amount(text.strip() or "1")) > MAX_QUANTITY:
            raise BadValueError(f"is beyond {MAX_QUANTITY:,}")
        if number != int(number):
            raise BadValueError("is not a whole number")
        return int(number)

    def quantities(self, column: pa.Array) -> Converted:
        """`quantity` for a column of any type."""
        cells = as_bytes(column)
        if not pc.match_substring_regex(cells, r"^-?\d{1,9}$").false_count:
            return Converted(cells.cast(pa.int64()), {})
        return convert_distinct(cells, self.quantity, pa.int64())


def fit_numbers(stretches: Iterable[list[str]], is_whole: bool, usual_mark: str) -> NumberReader:
    """The reader that a column's own cells call for. It reads on only while that is in doubt.

    One `12,50` shows that `1.234` is over a thousand. Among whole numbers, so does a plain `3`
    for `1,000`, unless the file's separator suggests that its `usual_mark` for decimals is that.
    """
    doubtful: set[str] = set()
    has_plain = False
    for cells in stretches:
        marks: set[str] = set()
        for cell in cells:
            try:
                readings = _readings(cell)
            except BadValueError:
                continue
            if len(readings) == 1:
                marks |= readings.keys()
            elif readings["."] == readings[","]:
                has_plain = True
            elif re.search(r"(?<!R)[$£¥₹] ?\d+,", cell):
                marks.add(".")
            elif len(doubtful) < 1000:
                doubtful.add(cell)
        if marks:
            is_clear = len(marks) == 1
            return NumberReader.with_decimal_mark(*marks) if is_clear else NumberReader("unknown")
        if not doubtful:
            break
    if not is_whole:
        is_bare = all(re.fullmatch(r"[-+ 0-9.]+", cell) for cell in doubtful if "." in cell)
        return NumberReader("decimals" if usual_mark == "." and is_bare else "unknown")
    would_be_fraction = any(usual_mark not in cell and "000" not in cell for cell in doubtful)
    usual: Meaning = "decimals" if doubtful and not has_plain else "unknown"
    other: Meaning = "thousands" if has_plain or would_be_fraction else "unknown"
    return NumberReader(usual, other) if usual_mark == "." else NumberReader(other, usual)


def _readings(text: str) -> dict[str, Decimal]:
    """The value under each decimal mark with which the text is a number."""
    if len(text) > _LONGEST:
        raise BadValueError(f"has more than {_LONGEST} characters")
    # An export puts an apostrophe before what a spreadsheet would take for a formula.
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip().removeprefix("'")
    if _PLAIN.fullmatch(text):
        return dict.fromkeys("." if "." in text else ".,", Decimal(text))
    readings = {}
    if written := _WRITTEN.fullmatch(text):
        marks = "".join(written.group("before", "inside", "after", "end")).replace(" ", "")
        for mark, pattern in _BY_DECIMAL_MARK.items():
            if marks in _SIGNS and (parts := pattern.fullmatch(written["digits"])):
                whole, places = re.sub(r"\D", "", parts["whole"]), parts["places"] or ""
                readings[mark] = _SIGNS[marks] * Decimal(f"{whole}.{places}")
    if not readings:
        raise BadValueError("is not a number")
    return readings
