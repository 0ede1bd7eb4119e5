"""Quantities: whole numbers of units, below zero for a return."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from readers.batch import Sieve
from readers.errors import BadValueError
from readers.values import Converted, as_bytes, as_mask, convert_distinct

MAX_QUANTITY = 10**9
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?"


def read_quantity(text: str) -> int:
    """An empty cell is one unit."""
    text = text.strip().replace("\N{MINUS SIGN}", "-") or "1"
    if not re.fullmatch(_NUMBER, text, re.ASCII):
        raise BadValueError("is not a plain number such as 3 or -1200")
    if abs(number := Decimal(text)) > MAX_QUANTITY:
        raise BadValueError(f"is beyond {MAX_QUANTITY:,}")
    if number != int(number):
        raise BadValueError("is not a whole number")
    return int(number)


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
