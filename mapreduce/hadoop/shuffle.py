"""Blocks as Hadoop streaming's lines: a key for each range of buckets, and values in Base64."""

import base64
from itertools import count, pairwise

import pyarrow as pa

from mapreduce.arrays import BUCKETS
from mapreduce.spill import write_stream


def partition_keys(reducers: int) -> dict[bytes, range]:
    """Hadoop sends each of these keys to a reducer of its own. Only speed rests on that."""
    keys: dict[int, bytes] = {}
    candidates = (b"%d" % number for number in count())
    while len(keys) < min(reducers, BUCKETS):
        key = next(candidates)
        keys.setdefault(_reducer_of(key, reducers), key)
    bounds = [BUCKETS * number // len(keys) for number in range(len(keys) + 1)]
    return {key: range(*span) for key, span in zip(keys.values(), pairwise(bounds), strict=True)}


def encode_table(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    write_stream(buffer, table, compression="lz4")
    return base64.b64encode(buffer.getvalue())


def decode_table(value: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(value)).read_all()


def _reducer_of(key: bytes, reducers: int) -> int:
    """Hadoop's `HashPartitioner`, on a `Text`."""
    hashed = 1
    for byte in key:
        hashed = 31 * hashed + byte
    return (hashed & 0x7FFFFFFF) % reducers
