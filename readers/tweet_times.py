"""A tweet's `created_at`, such as `Wed Oct 10 20:19:24 +0000 2018`, in microseconds since 1970."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from readers.errors import BadValueError
from readers.times import TimeReader
from readers.values import Converted, convert_distinct

_TWITTER = TimeReader(pattern="%a %b %d %H:%M:%S %z %Y")
_CLOCK = 11, 19
_DAY_ONE, _SPACE = pa.scalar(b"1970-01-01"), pa.scalar(b" ")


def read_times(column: pa.Array) -> Converted:
    """Parsing by a pattern is slow, so that is done once for each day, and the clock is added."""
    written = column.cast(pa.binary())
    midnights = pc.binary_replace_slice(written, *_CLOCK, b"00:00:00")
    with suppress(pa.ArrowInvalid):
        clocks = pc.binary_join_element_wise(_DAY_ONE, pc.binary_slice(written, *_CLOCK), _SPACE)
        since_midnight = clocks.cast(pa.string()).cast(pa.timestamp("us")).cast(pa.int64())
        if not (days := convert_distinct(midnights, _TWITTER.read, pa.int64())).faults:
            return Converted(pc.add(days.values, since_midnight), {})
    return convert_distinct(written, _read_time, pa.int64())


def _read_time(text: str) -> int:
    for reader in (_TWITTER, TimeReader()):
        with suppress(BadValueError):
            return reader.read(text)
    raise BadValueError("created_at is neither Twitter's kind of date nor an ISO one")
