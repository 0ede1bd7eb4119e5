"""The records that the rounds send one another. Each goes to the bucket of its first field.

A `place` is where a tweet stands in the input. It lets a later round drop what came from a repeated
tweet, so that texts and profiles need not travel through the round that finds the repeats.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hbase_schema.contacts import SCRAMBLE
from mapreduce.arrays import Ints, buckets_of, order_by

_ID, _PLACE, _TIME, _COUNT = pa.uint64(), pa.int64(), pa.int64(), pa.int64()
_VECTOR = pa.list_(pa.struct({"hashtag": pa.string(), "count": _COUNT}))


class Picked(NamedTuple):
    """`values.take(rows)`, put off until the order is known, so that text is copied only once."""

    values: pa.Array
    rows: Ints


class Channel:
    def __init__(self, name: str, **fields: pa.DataType) -> None:
        self.name = name
        self.schema = pa.schema({**fields, "bucket": pa.uint16()})

    def block(self, **columns: Any) -> pa.Table:
        """The records, sorted by bucket. A column is an array of NumPy or Arrow, or `Picked`."""
        key = columns[self.schema.names[0]]
        buckets = buckets_of(key) if isinstance(key, pa.StringArray) else buckets_of_ids(key)
        order = order_by(buckets)
        columns = {name: _in_order(column, order) for name, column in columns.items()}
        return pa.table({**columns, "bucket": buckets[order]}, schema=self.schema)


Send = Callable[[Channel, pa.Table], None]

SIGHTINGS = Channel("sightings", id=_ID, place=_PLACE, kind=pa.uint8(), sender=_ID, contact=_ID)
MENTIONS = Channel("mentions", id=_ID, place=_PLACE, hashtag=pa.string())
"""Only for `--exclude-top`, as are `TOTALS` and `LEADERS`."""
USES = Channel("uses", user=_ID, place=_PLACE, hashtag=pa.string())
LINKS = Channel("links", user=_ID, contact=_ID, place=_PLACE, kind=pa.uint8())
PROFILES = Channel(
    "profiles", user=_ID, place=_PLACE, time=_TIME, id=_ID, is_own=pa.uint8(), text=pa.binary()
)
PARTS = Channel("parts", user=_ID, contact=_ID, place=_PLACE, time=_TIME, id=_ID, text=pa.binary())
"""Pieces of a user's pages. Those of one contact go by time and id, highest first."""

REPEATS = Channel("repeats", user=_ID, place=_PLACE)
SIZED_LINKS = Channel(
    "sized-links", user=_ID, contact=_ID, place=_PLACE, kind=pa.uint8(), contact_uses=_COUNT
)
TOTALS = Channel("totals", hashtag=pa.string(), count=_COUNT)

LEADERS = Channel("leaders", hashtag=pa.string(), count=_COUNT)
"""Each partition's most used hashtags, which every partition is sent."""
KEPT = Channel("kept", user=_ID, hashtags=_VECTOR)
OFFERS = Channel("offers", user=_ID, contact=_ID, hashtags=_VECTOR)

CARD_TIME, SHARED_TIME = 2**62, 2**62 - 1
"""Later than any tweet, so that these two parts come first."""
NO_PLACE = -1


def buckets_of_ids(ids: Ints) -> NDArray[np.uint16]:
    return (ids * np.uint64(SCRAMBLE) >> np.uint64(48)).astype(np.uint16)


def untimed_parts(user: Ints, contact: Ints, time: int, text: pa.Array | Picked) -> pa.Table:
    """Parts that are not tweets."""
    place, times = np.full(len(user), NO_PLACE), np.full(len(user), time)
    no_id = np.zeros_like(user)
    return PARTS.block(user=user, contact=contact, place=place, time=times, id=no_id, text=text)


def _in_order(column: Any, order: Ints) -> Any:
    if isinstance(column, Picked):
        return column.values.take(column.rows.take(order))
    return column.take(order)
