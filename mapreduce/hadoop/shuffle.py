"""Blocks as Hadoop streaming's lines: a key for each range of buckets, and values in Base64."""

import base64
from itertools import islice, pairwise, product

import pyarrow as pa

from mapreduce.arrays import BUCKETS
from mapreduce.spill import write_stream

_BASE_31_DIGITS = range(ord("@"), ord("@") + 31)


def partition_keys(reducers: int) -> dict[bytes, range]:
    """Hadoop hashes text as a number in base 31, so these consecutive keys get a reducer each.

    Only speed rests on that.
    """
    partitions = min(reducers, BUCKETS)
    keys = map(bytes, islice(product(_BASE_31_DIGITS, repeat=4), partitions))
    bounds = [BUCKETS * number // partitions for number in range(partitions + 1)]
    return {key: range(*span) for key, span in zip(keys, pairwise(bounds), strict=True)}


def encode_table(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    write_stream(buffer, table, compression="lz4")
    return base64.b64encode(buffer.getvalue())


def decode_table(value: bytes | memoryview) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(value)).read_all()
