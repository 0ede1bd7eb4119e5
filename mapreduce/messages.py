"""What a task tells the parent: an amount of progress, or the name of a file of rows."""

import secrets
from pathlib import Path

import msgspec

from hbase_schema.rows import RowBatch
from mapreduce.packing import Sink
from mapreduce.workers import Notify
from readers.progress import Progress


class CoarseProgress:
    """Passes progress on in steps large enough not to keep waking the parent."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._amount = 0

    def __call__(self, amount: int) -> None:
        self._amount += amount
        if self._amount >= 8 << 20:
            self._notify(self._amount)
            self._amount = 0


def send_rows(folder: Path, notify: Notify, batch: RowBatch) -> None:
    path = folder / f"{secrets.token_hex(8)}.rows"
    path.write_bytes(msgspec.msgpack.encode(batch))
    notify(path.name)


def receive(folder: Path, sink: Sink, progress: Progress, message: int | str) -> None:
    if isinstance(message, int):
        progress.advance(message)
        return
    path = folder / message
    sink(msgspec.msgpack.decode(path.read_bytes(), type=RowBatch))
    path.unlink()
