"""A document is a list of records that is read whole. This is how one is packed."""

import zlib
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

from database.errors import DatabaseError

Record = TypeVar("Record")

_RECORDS_IN_A_PART = 2048
"""Few enough for MySQL's packet, and for a thread to decode without holding up a server."""


class Packed(msgspec.Struct, frozen=True):
    stamp: str
    """New with each change, and empty before the first."""
    parts: Sequence[bytes] = ()


class Document(Generic[Record]):
    def __init__(self, name: str, record: Any) -> None:
        self.name = name
        self._decoder = msgspec.json.Decoder(list[record])

    def pack(self, records: Sequence[Record]) -> list[bytes]:
        return [
            zlib.compress(msgspec.json.encode(records[first : first + _RECORDS_IN_A_PART]), 1)
            for first in range(0, len(records), _RECORDS_IN_A_PART)
        ]

    def unpack(self, parts: Sequence[bytes]) -> list[Record]:
        try:
            return [one for part in parts for one in self._decoder.decode(zlib.decompress(part))]
        except (msgspec.DecodeError, zlib.error, TypeError) as error:
            message = f"the stored {self.name} are damaged ({error}). Restore a backup"
            raise DatabaseError(message) from None
