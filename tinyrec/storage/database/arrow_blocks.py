"""Tables as they are stored: compressed Arrow streams, which any language can read."""

from collections.abc import Iterator

import pyarrow as pa

from tinyrec.storage.database.errors import DatabaseError

BLOCK_ROWS = 8192


def pack(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(pa.compress(sink.getvalue(), "zstd"))


def unpack(data: bytes) -> pa.Table:
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read()
        return pa.ipc.open_stream(stream).read_all()
    except (pa.ArrowException, OSError, TypeError) as error:
        raise DatabaseError(f"a stored block is damaged ({error}). Restore a backup") from None


def cut(table: pa.Table) -> Iterator[pa.Table]:
    return (table.slice(start, BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS))
