"""A snapshot is the totals at one place in the ledger. This is how one is moved on, and packed."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from xxhash import xxh3_64

from tinyrec.readers.progress import Progress
from tinyrec.sales import ledger
from tinyrec.sales.dense_ids import DenseIds, IdOrder
from tinyrec.sales.ledger import LedgerState
from tinyrec.sales.totals import PAST_EVERY_KEY, Counts, Totals
from tinyrec.sales.windows import BEFORE_ALL, LENGTHS, Ints, Moment

_VERSION = 1
_IDS_IN_A_PART = 8192
_LISTINGS_IN_A_PART = 16_384
"""Few enough for MySQL's packet, and for a thread to pack without holding up a server."""
_STORED_INT = np.dtype("<i8")


class UnusableSnapshotError(Exception):
    """The message says what the stored snapshot is, as in "damaged"."""


class Position(NamedTuple):
    """A moment in one ledger, and how many rows and units had been written to it by then."""

    ledger: str
    moment: Moment
    rows: int
    units: int

    @classmethod
    def at_end(cls, state: LedgerState, now: float) -> "Position":
        return cls(state.ledger, Moment(int(now // 60), state.batch), state.rows, state.units)

    def can_go_on(self, state: LedgerState) -> bool:
        """Not after a restore, nor after a purge of anything still to be added or retired."""
        return (
            self.ledger == state.ledger
            and state.purged_batch <= self.moment.batch <= state.batch
            and self.moment.minute >= state.earliest_minute
        )


class Snapshot(NamedTuple):
    totals: Totals
    position: Position

    @classmethod
    def of_every_sale(
        cls, connection: sa.Connection, end: Position, progress: Progress
    ) -> "Snapshot":
        sales = _watched(ledger.read_between(connection, BEFORE_ALL, end.moment), progress)
        return cls(Totals().moved(BEFORE_ALL, end.moment, sales), end)

    def moved(
        self, connection: sa.Connection, end: Position, progress: Progress
    ) -> "Snapshot | None":
        """Nothing, if the batches since do not add up to the ledger's own counts.

        Then it is of batches that the ledger has lost, as in a failover to a replica that lagged.
        """
        _, start, rows, units = self.position

        def counted() -> Iterator[pa.Table]:
            nonlocal rows, units
            for sales in _watched(ledger.read_between(connection, start, end.moment), progress):
                new = sales["quantity"].filter(pc.greater(sales["batch"], start.batch))
                rows, units = rows + len(new), units + pc.sum(new, min_count=0).as_py()
                yield sales

        totals = self.totals.moved(start, end.moment, counted())
        return Snapshot(totals, end) if (rows, units) == (end.rows, end.units) else None


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Head(_Versioned, frozen=True):
    """The first part. It names no ledger, so that it also holds in a restored copy."""

    minute: int
    batch: int
    rows: int
    units: int
    listings: int
    checksum: str
    """Of all the other parts."""

    @property
    def moment(self) -> Moment:
        return Moment(self.minute, self.batch)

    def position_in(self, state: LedgerState) -> Position:
        return Position(state.ledger, self.moment, self.rows, self.units)


class _Shops(msgspec.Struct, array_like=True, tag="shops"):
    ids: list[str]


class _Items(msgspec.Struct, array_like=True, tag="items"):
    ids: list[str]
    places: bytes


class _Listings(msgspec.Struct, array_like=True, tag="listings"):
    columns: bytes
    """The keys, and then the units of each window."""


_PART = msgspec.msgpack.Decoder(_Shops | _Items | _Listings)


def pack(snapshot: Snapshot) -> list[bytes]:
    """Another thread may be moving the totals on meanwhile."""
    totals, (_, moment, rows, units) = snapshot
    counts = totals.by_shop.between(0, PAST_EVERY_KEY)
    parts = [zlib.compress(msgspec.msgpack.encode(one), 1) for one in _parts(totals, counts)]
    head = Head(_VERSION, *moment, rows, units, len(counts.keys), _checksum(parts))
    return [zlib.compress(msgspec.json.encode(head)), *parts]


def unpack_head(part: bytes) -> Head:
    try:
        text = zlib.decompress(part)
        if msgspec.json.decode(text, type=_Versioned).version != _VERSION:
            raise UnusableSnapshotError("of a later tinyrec")
        return msgspec.json.decode(text, type=Head)
    except (msgspec.DecodeError, zlib.error, TypeError):
        raise UnusableSnapshotError("damaged") from None


def unpack_totals(head: Head, parts: Sequence[bytes]) -> Totals:
    """`parts` are those after the head."""
    if not all(isinstance(one, bytes) for one in parts) or _checksum(parts) != head.checksum:
        raise UnusableSnapshotError("damaged")
    shops, items, places = DenseIds(), DenseIds(), [np.empty(0, np.int64)]
    keys, filled = np.empty(head.listings, np.int64), 0
    rows = np.empty((head.listings, len(LENGTHS)), np.int64)
    for packed in parts:
        match _PART.decode(zlib.decompress(packed)):
            case _Shops(ids):
                shops.add(ids)
            case _Items(ids, some_places):
                items.add(ids)
                places.append(np.frombuffer(some_places, _STORED_INT))
            case _Listings(stored):
                columns = np.frombuffer(stored, _STORED_INT).reshape(1 + len(LENGTHS), -1)
                some = slice(filled, filled := filled + columns.shape[1])
                keys[some], rows[some] = columns[0], columns[1:].T
    return Totals.of(shops, items, IdOrder.of(np.concatenate(places)), Counts(keys, rows))


def _parts(totals: Totals, counts: Counts) -> Iterator[_Shops | _Items | _Listings]:
    for some in _slices(len(totals.shops.ids), _IDS_IN_A_PART):
        yield _Shops(totals.shops.ids[some])
    # The numbering is shared with later moments, so the order says how many items this one has.
    for some in _slices(len(totals.order.places), _IDS_IN_A_PART):
        yield _Items(totals.items.ids[some], _as_bytes(totals.order.places[some]))
    for some in _slices(len(counts.keys), _LISTINGS_IN_A_PART):
        yield _Listings(_as_bytes(np.vstack([counts.keys[some], counts.rows[some].T])))


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _as_bytes(numbers: Ints) -> bytes:
    return numbers.astype(_STORED_INT).tobytes()


def _checksum(parts: Sequence[bytes]) -> str:
    digest = xxh3_64()
    for part in parts:
        digest.update(len(part).to_bytes(4))
        digest.update(part)
    return digest.hexdigest()


def _watched(chunks: Iterator[pa.Table], progress: Progress) -> Iterator[pa.Table]:
    for chunk in chunks:
        yield chunk
        progress.advance(len(chunk))
