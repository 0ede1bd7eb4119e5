"""A generation's rows, read from any store as batches that any other store takes."""

import struct
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

from hbase_schema.rows import HASH_BYTES, ITEMS, USERS, Row, RowBatch
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.lifecycle import check_count
from tinyrec.storage.stores.store import GenerationReader

_ROWS_AT_ONCE = 256


def batches_of(generation: Generation, reader: GenerationReader) -> Iterator[RowBatch]:
    """Every row, in bounded memory. Raise StoreError if one is damaged or missing."""
    for table in generation.rows:
        count = 0
        for keys in _sorted_runs(reader.keys(table)):
            if rows := [row for row in reader.rows(table, keys) if row]:
                count += len(rows)
                yield _packed(table, rows)
        check_count(generation, table, count)


def _sorted_runs(keys: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Stores order keys alike only as far as their hash, and a writer needs the order of bytes."""
    run: list[bytes] = []
    for _, of_one_hash in groupby(keys, lambda key: key[:HASH_BYTES]):
        for key in sorted(of_one_hash):
            run.append(key)
            if len(run) == _ROWS_AT_ONCE:
                yield run
                run = []
    if run:
        yield run


def _packed(table: str, rows: list[Row]) -> RowBatch:
    parts = [part for row in rows for part in (row.head, row.tail)]
    offsets = struct.pack(f"<{len(parts) + 1}I", *accumulate(map(len, parts), initial=0))
    keys = [row.key for row in rows]
    return RowBatch(table, keys, offsets, b"".join(parts), is_opaque=table not in (ITEMS, USERS))
