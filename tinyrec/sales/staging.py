"""Where a load of sales waits on disk, sorted by the start of each digest.

Lines that are alike then come back together, to be numbered in bounded memory. Each batch's keys
lie close together too, so it rewrites a narrow part of the database's index.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tinyrec.sales.identity import with_digests, with_keys, words_of

_SHELVES = 256
_HELD_ROWS = 500_000
BATCH_ROWS = 200_000


class Staging:
    def __init__(self, file: IO[bytes], thread: Executor) -> None:
        """The `thread` works on one batch while the caller reads or stores the next."""
        self.rows = 0
        self._thread = thread
        self._adding: Future[None] = thread.submit(lambda: None)
        self._file = file
        self._held: list[pa.Table] = []
        self._held_rows = 0
        self._shelves: list[list[tuple[int, int]]] = [[] for _ in range(_SHELVES)]
        self._schema: pa.Schema = None

    def add(self, sales: pa.Table, sources: NDArray[np.int64]) -> None:
        """They are from a `SaleReader`."""
        self.rows += len(sales)
        self._adding.result()
        self._adding = self._thread.submit(self._add, sales, sources)

    def batches(self) -> Iterator[pa.Table]:
        """Whole families of lines, with their keys."""
        self._adding.result()
        batches = self._batches()
        coming = self._thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = self._thread.submit(next, batches, None)
            yield batch

    def _add(self, sales: pa.Table, sources: NDArray[np.int64]) -> None:
        self._held.append(with_digests(sales, sources))
        self._held_rows += len(sales)
        if self._held_rows >= _HELD_ROWS:
            self._shelve()

    def _batches(self) -> Iterator[pa.Table]:
        self._shelve()
        held: list[pa.RecordBatch] = []
        for number, shelf in enumerate(self._shelves, 1):
            for offset, size in shelf:
                self._file.seek(offset)
                held.append(pa.ipc.read_record_batch(self._file.read(size), self._schema))
            if held and (number == _SHELVES or sum(map(len, held)) >= BATCH_ROWS):
                sales, held = with_keys(pa.Table.from_batches(held)), []
                halves = words_of(sales)[:, 0]
                starts = dict.fromkeys(halves.searchsorted(halves[:: 2 * BATCH_ROWS]).tolist())
                yield from (sales[start:end] for start, end in pairwise([*starts, len(sales)]))

    def _shelve(self) -> None:
        if not self._held_rows:
            return
        sales = pa.concat_tables(self._held).combine_chunks()
        self._held, self._held_rows, self._schema = [], 0, sales.schema
        shelves = (words_of(sales)[:, 0] >> 56).astype(np.uint8)
        [in_order] = sales.take(np.argsort(shelves, kind="stable")).to_batches()
        bounds = np.append(0, np.cumsum(np.bincount(shelves, minlength=_SHELVES))).tolist()
        for shelf, (start, end) in zip(self._shelves, pairwise(bounds), strict=True):
            if end > start:
                offset = self._file.tell()
                shelf.append((offset, self._file.write(in_order[start:end].serialize())))
