"""SQL values as the cells that the readers take."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

import pyarrow as pa
from pymysql.constants import FIELD_TYPE

from readers.ids import MAX_ID_BYTES
from readers.values import spell

_ROLES_OF_IDS = {"item", "shop", "user", "visitor", "order", "request"}
_UUID_BYTES = 16


def plain_cells(values: Sequence[object]) -> pa.Array:
    """Stored sales and events are known by these bytes, so they never change."""
    return pa.array([v if isinstance(v, bytes) else spell(v) for v in values], pa.binary())


def cells_for(role: str, type_code: object, values: Sequence[object]) -> pa.Array:
    """Like `plain_cells`, with bits as numbers, and ids that are not text spelled as text."""
    if type_code == FIELD_TYPE.BIT:
        values = [int.from_bytes(v) if isinstance(v, bytes) else v for v in values]
    elif role == "id":
        values = [_row_id(v) if isinstance(v, bytes | str) else v for v in values]
    elif role in _ROLES_OF_IDS:
        values = [as_text(v) if isinstance(v, bytes) else v for v in values]
    return plain_cells(values)


def as_text(value: object) -> str:
    """Bytes are text if they can be printed, but for the NULs with which BINARY pads it."""
    if not isinstance(value, bytes):
        return spell(value)
    with suppress(UnicodeDecodeError):
        if (text := value.rstrip(b"\0").decode()).isprintable() and (text or not value):
            return text
    return _in_hex(value)


def _row_id(value: bytes | str) -> bytes | str:
    """One that a reader would take stays as it is, since stored rows are known by it."""
    data = value.encode() if isinstance(value, str) else value
    with suppress(UnicodeDecodeError):
        if len(data) <= MAX_ID_BYTES and "\0" not in data.decode():
            return value
    return _in_hex(data) if 2 * len(data) <= MAX_ID_BYTES else hashlib.sha256(data).hexdigest()


def _in_hex(value: bytes) -> str:
    return str(UUID(bytes=value)) if len(value) == _UUID_BYTES else value.hex()
