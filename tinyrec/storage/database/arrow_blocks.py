"""Tables as they are stored: compressed Arrow streams, which any language can read."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from tinyrec.storage.database.errors import DatabaseError

BLOCK_ROWS = 8192
_FEW = 8


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(pa.compress(sink.getvalue(), "zstd"))


def pack_each(tables: Sequence[pa.Table]) -> Iterator[bytes]:
    """Many are packed in two threads, and ahead of whoever stores them."""
    if len(tables) < _FEW:
        yield from map(pack, tables)
        return
    with ThreadPoolExecutor(2) as threads:
        yield from threads.map(pack, tables)


def unpack(data: bytes) -> pa.Table:
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()
        return pa.ipc.open_stream(stream).read_all()
    except (pa.ArrowException, OSError, TypeError) as error:
        raise DatabaseError(f"a stored block is damaged ({error}). Restore a backup") from None


def cut(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS))
