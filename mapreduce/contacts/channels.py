"""The records that the rounds send one another. Each goes to the bucket of its first field.

A `place` is where a tweet stands in the input. It lets a later round drop what came from a repeated
tweet, so that texts and profiles need not travel through the round that finds the repeats.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hbase_schema.contacts import SCRAMBLE
from mapreduce.arrays import buckets_of
from tinyrec.ranking.sorting import Ints, order_by

TEXT = "text"
"""The one field of a record that is no number."""

_ID, _PLACE, _TIME, _SMALL, _BYTES = pa.uint64(), pa.int64(), pa.int64(), pa.uint8(), pa.binary()
_COUNT = pa.int32()


class Picked(NamedTuple):
    """`values.take(rows)`, put off until the order is known, so that text is copied only once."""

    values: pa.Array
    rows: Ints


class Channel:
    def __init__(self, name: str, **fields: pa.DataType) -> None:
        self.name = name
        self.schema = pa.schema({**fields, "bucket": pa.uint16()})
        self.has_text = TEXT in fields
        self.number_names = [field for field in fields if field != TEXT]
        self.numbers = np.dtype([(n, str(fields[n])) for n in self.number_names])

    def block(self, **columns: Any) -> pa.Table:
        """The records, sorted by bucket. A column is an array of NumPy or Arrow, or `Picked`."""
        key = columns[self.schema.names[0]]
        buckets = buckets_of(key) if isinstance(key, pa.BinaryArray) else buckets_of_ids(key)
        order = order_by(buckets)
        columns = {name: _in_order(column, order) for name, column in columns.items()}
        return pa.table({**columns, "bucket": buckets[order]}, schema=self.schema)


Send = Callable[[Channel, pa.Table], None]

SIGHTINGS = Channel("sightings", id=_ID, place=_PLACE, kind=_SMALL, sender=_ID, contact=_ID)
MENTIONS = Channel("mentions", id=_ID, place=_PLACE, text=_BYTES)
"""A tweet's hashtags. Only for `--exclude-top`, as are `TOTALS` and `LEADERS`."""
USES = Channel("uses", user=_ID, place=_PLACE, text=_BYTES)
"""The text is a hashtag, here and wherever there is a `count`."""
LINKS = Channel("links", user=_ID, contact=_ID, place=_PLACE, kind=_SMALL)
PROFILES = Channel(
    "profiles", user=_ID, place=_PLACE, time=_TIME, id=_ID, is_own=_SMALL, text=_BYTES
)
PARTS = Channel("parts", user=_ID, contact=_ID, place=_PLACE, time=_TIME, id=_ID, text=_BYTES)
"""Pieces of a user's pages. Those of one contact go by time and id, highest first."""

REPEATS = Channel("repeats", user=_ID, place=_PLACE)
SIZED_LINKS = Channel(
    "sized-links", user=_ID, contact=_ID, place=_PLACE, kind=_SMALL, contact_uses=_COUNT
)
TOTALS = Channel("totals", text=_BYTES, count=pa.int64())

LEADERS = Channel("leaders", text=_BYTES, count=pa.int64())
"""Each partition's most used hashtags, which every partition is sent."""
KEPT = Channel("kept", user=_ID, count=_COUNT, text=_BYTES)
OFFERS = Channel("offers", user=_ID, contact=_ID, count=_COUNT, text=_BYTES)

CARD_TIME, SHARED_TIME = 2**62, 2**62 - 1
"""Later than any tweet, so that these two parts come first."""
NO_PLACE = -1


def buckets_of_ids(ids: Ints) -> NDArray[np.uint16]:
    return (ids * np.uint64(SCRAMBLE) >> np.uint64(48)).astype(np.uint16)


def digits(numbers: Ints | pa.Array) -> pa.Array:
    return pc.cast(numbers, pa.string()).cast(pa.binary())


def untimed_parts(user: Ints, contact: Ints, time: int, text: pa.Array) -> pa.Table:
    """Parts that are not tweets."""
    place, times = np.full(len(user), NO_PLACE), np.full(len(user), time)
    no_id = np.zeros_like(user)
    return PARTS.block(user=user, contact=contact, place=place, time=times, id=no_id, text=text)


def _in_order(column: Any, order: Ints) -> Any:
    if isinstance(column, Picked):
        return column.values.take(column.rows.take(order))
    return column.take(order)
