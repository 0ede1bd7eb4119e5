"""Quantities of units and amounts of money, both below zero for a return."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from tinyrec.readers.batch import Sieve
from tinyrec.readers.errors import BadValueError
from tinyrec.readers.values import Converted, as_bytes, as_mask, convert_distinct

MAX_QUANTITY = 10**9
FLAG_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y"), "1"),
    **dict.fromkeys(("false", "f", "no", "n"), "0"),
}
_LONGEST_AMOUNT = 64
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?"


def read_quantity(text: str) -> int:
    """An empty cell is one unit."""
    if abs(number := _read_number(text.strip() or "1", "3 or -1200")) > MAX_QUANTITY:
        raise BadValueError(f"is beyond {MAX_QUANTITY:,}")
    if number != int(number):
        raise BadValueError("is not a whole number")
    return int(number)


def read_amount(text: str) -> Decimal:
    if len(text) > _LONGEST_AMOUNT:
        raise BadValueError(f"has more than {_LONGEST_AMOUNT} characters")
    # Only a comma that cannot be between thousands is a decimal one.
    pointed = re.sub(r",(?=\d\d?\Z)", ".", text.strip())
    return _read_number(pointed, "1219.99, with no currency and nothing between the thousands")


def _read_number(text: str, examples: str) -> Decimal:
    if not re.fullmatch(_NUMBER, text := text.replace("\N{MINUS SIGN}", "-"), re.ASCII):
        raise BadValueError(f"is not a plain number such as {examples}")
    return Decimal(text)


def read_quantities(column: pa.Array) -> Converted:
    """`read_quantity` for a column of any type."""
    cells = as_bytes(column)
    if not pc.match_substring_regex(cells, r"^-?\d{1,9}$").false_count:
        return Converted(cells.cast(pa.int64()), {})
    return convert_distinct(cells, read_quantity, pa.int64())


def doubt_quantities(sieve: Sieve, column: pa.Array) -> None:
    cells = as_bytes(column)
    sieve.doubt("quantity", "is missing, so counts as 1", as_mask(pc.equal(cells, b"")))
    # Where every cell ends so, they are a decimal column's places.
    if not (grouped := as_mask(pc.ends_with(cells, ".000"))).all():
        sieve.doubt("quantity", "may be in thousands, but counts as a decimal", grouped)
