"""The click job as two mrjob steps, on the same stages as the local driver.

An input line lists pieces of the log for a mapper to read. Every line after that is a key and one
block in Base64. Rows, reports and tallies pass through to the output under keys of their own.
"""

import base64
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol, BytesValueProtocol
from mrjob.step import MRStep

from hbase_schema.rows import RowBatch
from mapreduce.arrays import BUCKETS, bucket_rows
from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.stages import gather_users, map_clicks, reduce_items, reduce_users
from mapreduce.clicks.tally import Tally
from mapreduce.clicks.windows import Windows
from mapreduce.spill import write_stream
from readers.errors import InputError
from readers.pieces import Piece
from readers.report import PieceReport


class UnreadableInput(msgspec.Struct, tag=True):
    """Sent as output, because a task that fails would be retried and its message lost."""

    message: str


Result = RowBatch | PieceReport | Tally | UnreadableInput
_Line = tuple[bytes, bytes]

_RESULT = b"result:"
_LAST_DAY = b"day:"


class StreamingClickJob(MRJob):  # type: ignore[misc]
    INPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--job", required=True, help="a ClickJob, as JSON")
        self.add_passthru_arg("--partitions", type=int, default=8, help="keys in each shuffle")
        self.add_passthru_arg("--block-bytes", type=int, default=32 << 20)

    def steps(self) -> list[Any]:
        return [
            MRStep(mapper=self.read, reducer=self.by_user),
            MRStep(reducer=self.by_item),
        ]

    def read(self, _: None, line: bytes) -> Iterator[_Line]:
        try:
            yield from self._read(msgspec.json.decode(line, type=list[Piece]))
        except InputError as error:
            yield from _results(b"read", [UnreadableInput(str(error))])

    def _read(self, pieces: list[Piece]) -> Iterator[_Line]:
        reports: list[PieceReport] = []
        last_day = -1
        for block in map_clicks(
            pieces, self._job.log, self.options.block_bytes, reports, lambda _: None
        ):
            last_day = max(last_day, int(block["day"].to_numpy().max()))
            for key, buckets in self._partitions.items():
                if len(part := block[bucket_rows(block["bucket"].to_numpy(), buckets)]):
                    yield key, _encode_table(part)
        # `--days` counts back from the last day of all the input, so every reducer must hear of it.
        for key in self._partitions:
            yield key, b"%s%d" % (_LAST_DAY, last_day)
        yield from _results(b"read", reports)

    def by_user(self, key: bytes, values: Iterable[bytes]) -> Iterator[_Line]:
        if key.startswith(_RESULT):
            yield from ((key, value) for value in values)
            return
        last_days = []

        def blocks() -> Iterator[pa.Table]:
            for value in values:
                if value.startswith(_LAST_DAY):
                    last_days.append(int(value.removeprefix(_LAST_DAY)))
                else:
                    yield _decode_table(value)

        clicks = gather_users(blocks(), self._job.rules, self.options.block_bytes)
        rows: list[RowBatch] = []
        windows, tally = reduce_users(
            clicks, self._job.rules, max(last_days, default=0), rows.append
        )
        yield from _results(key, [*rows, tally])
        for item_key, buckets in self._partitions.items():
            if windows and len((part := windows.select(buckets)).item):
                yield item_key, _encode_table(part.with_own_items().as_table())

    def by_item(self, key: bytes, values: Iterable[bytes]) -> Iterator[_Line]:
        if key.startswith(_RESULT):
            yield from ((key, value) for value in values)
            return
        blocks = (Windows.from_table(_decode_table(value)) for value in values)
        rows: list[RowBatch] = []
        tally = reduce_items(
            blocks, self._job.rules, self.options.block_bytes, rows.append, lambda _: None
        )
        yield from _results(key, [*rows, tally])

    @cached_property
    def _job(self) -> ClickJob:
        return msgspec.json.decode(self.options.job, type=ClickJob)

    @cached_property
    def _partitions(self) -> dict[bytes, range]:
        bounds = np.linspace(0, BUCKETS, self.options.partitions + 1).astype(int).tolist()
        return {b"%05d" % n: range(bounds[n], bounds[n + 1]) for n in range(len(bounds) - 1)}


def decode_result(value: bytes) -> Result:
    result: Result = msgspec.msgpack.Decoder(Result).decode(base64.b64decode(value))
    return result


def _results(name: bytes, results: Iterable[Result]) -> Iterator[_Line]:
    return ((_RESULT + name, base64.b64encode(msgspec.msgpack.encode(one))) for one in results)


def _encode_table(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    write_stream(buffer, table, compression="lz4")
    return base64.b64encode(buffer.getvalue())


def _decode_table(value: bytes) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(value)).read_all()


if __name__ == "__main__":
    StreamingClickJob.run()
