"""The index file: one revision of the catalog, laid out for a mixer. It is made from the rows.

    file = section* header length checksum

Columns are mapped into memory. Texts, vectors and postings stay on disk, and are read as needed.
Row 0 is the item of which nothing is known, and the columns have room for `ROOM` new items.
"""

import mmap
import os
import shutil
import struct
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64

from tinyrec.catalog import columns, terms
from tinyrec.catalog.disk_copy import DamagedCopyError
from tinyrec.catalog.products import Product
from tinyrec.catalog.state import ROOM, Moment
from tinyrec.catalog.word_index import Segment, WordIndexWriter
from tinyrec.ranking.sorting import Ints
from tinyrec.ranking.texts import UNIT
from tinyrec.readers.trees import Link

ROW_BITS = 24
"""A posting is `term << 32 | (UNIT - weight) << ROW_BITS | row`, so the heaviest sort first."""
TERM = np.dtype([(name, "<u4") for name in ("term", "frequency", "start", "size")])
TERMS_IN_A_PAGE = 32

_END = struct.Struct("<QQ")
_ALIGNMENT = 64
_BLOCK_BYTES = 1 << 20


class Header(Struct):
    moment: Moment
    tree: list[Link]
    rows: int = 1
    with_text: int = 0
    """How many products have any terms."""
    categories: list[str] = []
    """The names that items are placed under."""
    shops: dict[str, int] = {}
    """How many rows each has."""
    word_segments: list[Segment] = []
    sections: dict[str, tuple[int, int, str]] = {}
    """Where each starts, its size in bytes, and its numpy type."""


class IndexFile:
    """It stays readable once the file is deleted. What is written to a column stays in memory."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self.read = partial(os.pread, self._descriptor)
        """So many bytes, from that place."""
        end = os.fstat(self._descriptor).st_size - _END.size
        length, checksum = _END.unpack(self.read(_END.size, end)) if end > 0 else (0, 0)
        if checksum != _checksum(self._descriptor, end) or length > end:
            raise DamagedCopyError(f"{path} is damaged")
        self.header = msgspec.msgpack.decode(self.read(length, end - length), type=Header)
        self._mapped = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_COPY)

    def array(self, name: str) -> NDArray[Any]:
        start, size, of_type = self.header.sections[name]
        return np.frombuffer(self._mapped, of_type, size // np.dtype(of_type).itemsize, start)

    def start_of(self, name: str) -> int:
        return self.header.sections[name][0]


def write_index(
    file: IO[bytes],
    moment: Moment,
    tree: list[Link],
    products: Iterable[list[Product]],
    advance: Callable[[int], None],
) -> None:
    """Texts go straight to the file, and counts of terms wait on disk for their frequencies.

    `products` come in the order of their ids, on which a search's ties rely.
    """
    writer, schema = _Sections(file, Header(moment, tree)), moment.state.schema
    header, types = writer.header, columns.types_of(schema)
    capacity = 1 + moment.state.rows + ROOM
    filled = {name: columns.empty_column(capacity, of_type) for name, of_type in types.items()}
    filled["flags"][0] = columns.UNKNOWN
    keys, sizes = np.zeros(capacity, np.uint64), np.zeros(capacity, np.int64)
    categories, tags, names = columns.ValueSets(), columns.ValueSets(), set[str]()
    price_changes = [np.empty(0, columns.PRICE_CHANGE)]
    folder, shops = Path(file.name).parent, Counter[str]()
    with TemporaryFile(dir=folder) as spill, TemporaryFile(dir=folder) as word_spill:
        words = WordIndexWriter(word_spill)
        counts, counter = _SpilledCounts(spill), terms.TermCounter()
        with writer.section("shown"):
            for some in filter(None, products):
                rows = slice(header.rows, header.rows + len(some))
                header.rows, keys[rows] = rows.stop, columns.keys_of(some)
                values = columns.changing_columns(some, keys[rows])
                for name, own in (
                    values | columns.text_columns(some, schema, categories, tags)
                ).items():
                    filled[name][rows] = own
                price_changes.append(columns.price_changes(some, range(rows.start, rows.stop)))
                shown = list(map(columns.pack_shown, some))
                sizes[rows] = list(map(len, shown))
                file.write(b"".join(shown))
                names.update(*(one.category for one in some))
                counts.add(counter.count(some), len(some))
                words.add(some)
                shops.update(one.shopid for one in some)
                advance(len(some))
        words.end_segment()
        with writer.section("words"):
            word_spill.seek(0)
            shutil.copyfileobj(word_spill, file)
        word_spill.truncate(0)
        filled["text lengths"] = np.concatenate(words.lengths)
        order = np.argsort(keys[: header.rows])
        filled |= {"keys": keys[order], "key rows": order.astype(np.int32)}
        filled["shown ends"] = np.cumsum(sizes[: header.rows])
        filled["price changes"] = columns.in_order_of_time(*price_changes).view(np.uint8)
        for name, sets in ("category", categories), ("tags", tags):
            filled |= {f"{name} values": sets.values, f"{name} ends": sets.ends}
        while filled:
            writer.add(*filled.popitem())
        _write_terms(writer, counts)
    header.categories, header.shops, header.word_segments = sorted(names), shops, words.segments
    writer.finish()


def postings_of(entries: NDArray[np.void], rows: Ints) -> NDArray[np.uint64]:
    low = (UNIT - entries["weight"].astype(np.int64)) << ROW_BITS | rows
    postings: NDArray[np.uint64] = entries["term"].astype(np.uint64) << 32 | low.astype(np.uint64)
    return postings


class _Sections:
    def __init__(self, file: IO[bytes], header: Header) -> None:
        self.file, self.header = file, header

    @contextmanager
    def section(self, name: str, of_type: str = "u1") -> Iterator[None]:
        self.file.write(bytes(-self.file.tell() % _ALIGNMENT))
        start = self.file.tell()
        yield
        self.header.sections[name] = start, self.file.tell() - start, of_type

    def add(self, name: str, array: NDArray[Any]) -> None:
        with self.section(name, array.dtype.str):
            self.file.write(array.data)

    def finish(self) -> None:
        length = self.file.write(msgspec.msgpack.encode(self.header))
        self.file.flush()
        self.file.write(_END.pack(length, _checksum(self.file.fileno(), self.file.tell())))
        self.file.flush()
        os.fsync(self.file.fileno())


class _SpilledCounts:
    def __init__(self, file: IO[bytes]) -> None:
        self.with_text = 0
        self.entries = 0
        self._file = file
        self._sizes: list[int] = []
        self._distinct: list[terms.Terms] = [np.empty(0, np.uint32)]
        self._frequencies: list[Ints] = [np.empty(0, np.int64)]

    def add(self, counted: terms.TermCounts, products: int) -> None:
        for array in counted:
            np.save(self._file, array)
        distinct, frequencies = np.unique(counted.terms, return_counts=True)
        self._distinct.append(distinct)
        self._frequencies.append(frequencies)
        self._sizes.append(products)
        self.with_text += int(np.count_nonzero(np.bincount(counted.products)))
        self.entries += len(counted.terms)
        if sum(map(len, self._distinct)) > 3 * len(self._distinct[0]):  # which keeps it linear
            self.vocabulary()

    def vocabulary(self) -> tuple[terms.Terms, Ints]:
        """Each term, and how many products have it."""
        distinct, which = np.unique(np.concatenate(self._distinct), return_inverse=True)
        frequencies = np.bincount(which, np.concatenate(self._frequencies)).astype(np.int64)
        self._distinct, self._frequencies = [distinct], [frequencies]
        return distinct, frequencies

    def __iter__(self) -> Iterator[tuple[terms.TermCounts, int]]:
        self._file.seek(0)
        for products in self._sizes:
            yield terms.TermCounts(*(np.load(self._file) for _ in range(3))), products


def _write_terms(writer: _Sections, counts: _SpilledCounts) -> None:
    vocabulary, frequencies = counts.vocabulary()
    postings = np.empty(counts.entries, np.uint64)
    sizes: list[Ints] = [np.zeros(1, np.int64)]
    row = 1
    done = 0
    with writer.section("vectors"):
        for counted, products in counts:
            distinct, which = np.unique(counted.terms, return_inverse=True)
            own = frequencies[vocabulary.searchsorted(distinct)][which]
            vectors = terms.weigh(counted, own, counts.with_text, products)
            writer.file.write(vectors.entries.tobytes())
            rows = np.repeat(np.arange(row, row + products), vectors.sizes)
            postings[done : done + len(rows)] = postings_of(vectors.entries, rows)
            sizes.append(vectors.sizes)
            row, done = row + products, done + len(rows)
    postings = postings[:done]
    postings.sort()
    starts = postings.searchsorted(vocabulary.astype(np.uint64) << 32)
    writer.header.with_text = counts.with_text
    writer.add("vector ends", np.cumsum(np.concatenate(sizes)).astype(np.uint32))
    # The terms are read a page at a time, since they may outnumber the items many times over.
    table = np.empty(len(vocabulary), TERM)
    table["term"], table["frequency"], table["start"] = vocabulary, frequencies, starts
    table["size"] = np.diff(starts, append=done)
    writer.add("terms", table.view(np.uint8))
    writer.add("first terms", vocabulary[::TERMS_IN_A_PAGE].copy())
    with writer.section("postings"):
        for first in range(0, done, _BLOCK_BYTES):
            writer.file.write(postings[first : first + _BLOCK_BYTES].astype("<u4").data)


def _checksum(descriptor: int, end: int) -> int:
    checksum = xxh3_64()
    for start in range(0, end, _BLOCK_BYTES):
        checksum.update(os.pread(descriptor, min(_BLOCK_BYTES, end - start), start))
    return checksum.intdigest()
