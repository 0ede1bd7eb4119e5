"""Columns of values as files type them, and their conversion to text and to ids."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tinyrec.readers import advice
from tinyrec.readers.errors import BadValueError

Mask = NDArray[np.bool_]
EXPONENT_NOTATION = r"\d(\.\d+)?[eE]\+\d{1,2}"

MAX_ID_BYTES = 128
_WHOLE_NUMBER = r"(-?(?:0|[1-9][0-9]*))\.0+"
_NOT_ITS_OWN_ID = rf"^(|{_WHOLE_NUMBER}|{EXPONENT_NOTATION})$|\x00"


@dataclass(frozen=True)
class Converted:
    values: pa.Array
    faults: dict[str, Mask]
    """For each reason, the rows whose value could not be converted."""
    details: dict[bytes, str] = field(default_factory=dict)
    """What more there is to say of some of those values."""


def spell(value: object, exact_below: float = 2**53) -> str:
    """Write a value as a CSV file would hold it."""
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    if abs(value) >= exact_below:
        # The float has lost digits. Spell it so that `write_out` refuses it.
        return f"{value:.6e}"
    return str(int(value)) if value.is_integer() else repr(value)


def write_out(number: str) -> str:
    """Turn `1.785E+03` into `1785`, unless the notation has dropped digits."""
    exact = Decimal(number)
    if int(exact.as_tuple().exponent) > 0:
        raise BadValueError("has lost digits, as in a spreadsheet; save the column as text")
    return f"{exact:f}"


def as_bytes(column: pa.Array) -> pa.Array:
    """Spell a column of any type as bytes, with nothing for a missing value."""
    if pa.types.is_floating(column.type):
        exact_below = 2**53 if column.type == pa.float64() else 2**24
        encoded = pc.dictionary_encode(column.cast(pa.float64()))
        spelled = [spell(value, exact_below) for value in encoded.dictionary.to_pylist()]
        column = pa.array(spelled, pa.string()).take(encoded.indices)
    elif "binary" not in str(column.type):
        column = column.cast(pa.string())
    column = column.cast(pa.binary())
    return column.fill_null(b"") if column.null_count else column


def join_cells(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's values as one. Stored sales are known by these bytes, so they never change."""
    return pc.binary_join_element_wise(*map(as_bytes, columns), b"\x1f")


def convert_distinct(
    column: pa.Array, convert: Callable[[str], object], to: pa.DataType
) -> Converted:
    """Apply `convert` to a column of bytes, once for each distinct value."""
    encoded = pc.dictionary_encode(column)
    results = []
    failed: dict[str, list[int]] = {}
    details = {}
    for code, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            results.append(convert(decode_cell(value)))
        except BadValueError as error:
            results.append(None)
            failed.setdefault(str(error), []).append(code)
            if error.detail:
                details[value] = error.detail
    codes = encoded.indices.to_numpy()
    faults = {reason: np.isin(codes, failures) for reason, failures in failed.items()}
    return Converted(pa.array(results, to).take(encoded.indices), faults, details)


def as_mask(flags: pa.Array) -> Mask:
    mask: Mask = flags.fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def are_digits(cells: pa.Array) -> bool:
    """Whether each of a column of bytes is nothing else. It is far quicker than a pattern."""
    return not pc.ascii_is_decimal(cells.view(pa.string())).false_count


def is_blank(column: pa.Array) -> Mask:
    if not ("binary" in str(column.type) or "string" in str(column.type)):
        return as_mask(column.is_null(nan_is_null=True))
    blank: Mask = pc.binary_length(as_bytes(column)).to_numpy() == 0
    return blank


def distinct_texts(column: pa.Array) -> list[str]:
    """Those that are not blank."""
    cells = as_bytes(column).unique().to_pylist()
    return [text for cell in cells if (text := cell.decode(errors="replace").strip())]


def decode_cell(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise BadValueError(f"is not UTF-8 text; {advice.GIVE_ENCODING()}") from None


def read_id(text: str, max_bytes: int = MAX_ID_BYTES) -> str:
    """The id that a cell stands for: `17850.0` is `17850`, and `007` stays `007`."""
    if not text:
        raise BadValueError("is missing")
    if len(text.encode()) > max_bytes:
        raise BadValueError(f"is longer than {max_bytes} bytes")
    if "\0" in text:
        raise BadValueError("holds a NUL character")
    if re.fullmatch(EXPONENT_NOTATION, text, re.ASCII):
        text = write_out(text)
    whole = re.fullmatch(_WHOLE_NUMBER, text)
    return whole[1] if whole else text


def read_ids(column: pa.Array, max_bytes: int = MAX_ID_BYTES) -> Converted:
    """`read_id` for a column of any type."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return Converted(column.cast(pa.string()), {})
    cells = as_bytes(column)
    if (
        len(cells)
        and pc.max(pc.binary_length(cells)).as_py() <= max_bytes
        and (are_digits(cells) or not pc.match_substring_regex(cells, _NOT_ITS_OWN_ID).true_count)
    ):
        with suppress(pa.ArrowInvalid):
            return Converted(cells.cast(pa.string()), {})
    return convert_distinct(cells, partial(read_id, max_bytes=max_bytes), pa.string())
