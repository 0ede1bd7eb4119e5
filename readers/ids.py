"""Ids: opaque text, except that one number has one spelling."""

import re
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from readers.errors import BadValueError
from readers.values import EXPONENT_NOTATION, Converted, as_bytes, convert_distinct, write_out

MAX_ID_BYTES = 128
_WHOLE_NUMBER = r"(-?(?:0|[1-9][0-9]*))\.0+"
_NOT_ITS_OWN_ID = rf"^(|{_WHOLE_NUMBER}|{EXPONENT_NOTATION})$|\x00"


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
        and not pc.match_substring_regex(cells, _NOT_ITS_OWN_ID).true_count
    ):
        with suppress(pa.ArrowInvalid):
            return Converted(cells.cast(pa.string()), {})
    return convert_distinct(cells, partial(read_id, max_bytes=max_bytes), pa.string())
