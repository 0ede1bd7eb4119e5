"""A document is a list of records that is read whole. This is how one is packed."""

import secrets
import zlib
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

from tinyrec.storage.database.errors import DatabaseError

Record = TypeVar("Record")

_RECORDS_IN_A_PART = 2048
"""Few enough for MySQL's packet, and for a thread to decode without holding up a server."""


class Packed(msgspec.Struct, frozen=True):
    stamp: str
    """New with each change, and empty before the first."""
    parts: Sequence[bytes] = ()


def next_stamp(old: str) -> str:
    """A stamp is `ORIGIN.CHANGE`. A document's first change draws the origin, and the rest keep it.

    So a mixer can tell the rules that it knows from those of a database made anew in their place.
    """
    origin = _origin(old) if old else secrets.token_hex(4)
    return f"{origin}.{secrets.token_hex(8)}"


def overruling_stamp() -> str:
    """A stamp with no origin, which mixers take whatever they knew: after a restore, say."""
    return secrets.token_hex(8)


def may_follow(old: str, new: str) -> bool:
    """Whether a document with the stamp `new` is a later state of that with `old`, or overrules."""
    return not old or (bool(new) and _origin(new) in ("", _origin(old)))


def _origin(stamp: str) -> str:
    return stamp.rpartition(".")[0]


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
