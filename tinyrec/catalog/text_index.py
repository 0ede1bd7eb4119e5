"""Find the products whose text is nearest to one product's, by the cosine of their vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinyrec.catalog import terms
from tinyrec.catalog.columns import REWRITTEN
from tinyrec.catalog.index_file import ROW_BITS, TERM, TERMS_IN_A_PAGE, IndexFile, postings_of
from tinyrec.catalog.products import Product
from tinyrec.catalog.terms import Terms
from tinyrec.ranking.sorting import Ints
from tinyrec.ranking.texts import UNIT, WEIGHTED

Scores = NDArray[np.float64]

POSTINGS_READ = 60_000
"""For one query. Past that, common terms give only the products in which they weigh most."""

_ROW_MASK = (1 << ROW_BITS) - 1
_SCALE = 1 << 16


class Query(NamedTuple):
    terms: Terms
    """Distinct and ascending."""
    weights: Scores


class Matches(NamedTuple):
    rows: Ints
    scores: Scores
    is_exact: bool
    """If not, some products are missing, and some scores are too low."""


class TextChange(NamedTuple):
    vectors: dict[int, bytes]
    postings: NDArray[np.uint64]
    """All that there now are beside the file's."""


class TextIndex:
    """The file's postings, and those of the texts that have been written since."""

    def __init__(self, file: IndexFile, flags: NDArray[np.uint8]) -> None:
        self._file, self._flags = file, flags
        self._first_terms, self._vector_ends = file.array("first terms"), file.array("vector ends")
        self._vectors: dict[int, bytes] = {}
        self._postings = np.empty(0, np.uint64)

    def prepare(self, products: Sequence[Product], rows: Ints) -> TextChange:
        """New texts are weighed by the frequencies of the file's terms."""
        counted = terms.TermCounter().count(products)
        distinct, which = np.unique(counted.terms, return_inverse=True)
        frequencies = self._look_up(distinct)["frequency"].astype(np.int64).clip(1)[which]
        sizes, entries = terms.weigh(counted, frequencies, self._file.header.with_text, len(rows))
        each = np.split(entries, np.cumsum(sizes)[:-1])
        new, kept = np.sort(postings_of(entries, np.repeat(rows, sizes))), self._postings
        if not self._vectors.keys().isdisjoint(rows.tolist()):
            kept = kept[~np.isin(kept.astype(np.uint32) & _ROW_MASK, rows)]
        vectors = {row: own.tobytes() for row, own in zip(rows.tolist(), each, strict=True)}
        return TextChange(vectors, np.insert(kept, kept.searchsorted(new), new))

    def commit(self, change: TextChange) -> None:
        self._vectors |= change.vectors
        self._postings = change.postings

    def query(self, rows: Sequence[int], shares: Sequence[float], most_terms: int) -> Query:
        """The heaviest terms of a weighted sum of those rows' vectors, with a length of 1."""
        owners, entries = self._entries(rows)
        distinct, which = np.unique(entries["term"], return_inverse=True)
        weights = np.bincount(which, entries["weight"] * np.array(shares)[owners], len(distinct))
        kept = np.sort(np.argsort(-weights, kind="stable")[:most_terms])
        return Query(distinct[kept], weights[kept] / (np.linalg.norm(weights[kept]) or 1))

    def matches(self, query: Query) -> Matches:
        found, start = self._look_up(query.terms), self._file.start_of("postings")
        sizes = found["size"].astype(np.int64)
        read = sizes.clip(max=_longest_within(sizes, POSTINGS_READ))
        spans = zip(found["start"].tolist(), read.tolist(), strict=True)
        data = b"".join([self._file.read(4 * size, start + 4 * first) for first, size in spans])
        postings, weights = np.frombuffer(data, "<u4"), np.repeat(query.weights, read)
        if self._vectors:
            is_current = self._flags.take(postings & _ROW_MASK) & REWRITTEN == 0
            newer, newer_weights = self._newer_postings(query)
            postings = np.concatenate([postings[is_current], newer])
            weights = np.concatenate([weights[is_current], newer_weights])
        # Packed beside its row, each product of two weights is grouped by one sort.
        products = (weights * _SCALE * (UNIT - (postings >> ROW_BITS))).astype(np.int64)
        packed = np.sort((postings & _ROW_MASK).astype(np.int64) << 32 | products)
        rows = packed >> 32
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        sums = np.add.reduceat(packed & 0xFFFF_FFFF, starts)
        return Matches(rows[starts], sums / (_SCALE * UNIT), bool((read == sizes).all()))

    def cosines(self, query: Query, rows: Ints) -> Scores:
        """Exact, from each row's own vector."""
        owners, entries = self._entries(rows.tolist())
        if not (len(query.terms) and len(entries)):
            return np.zeros(len(rows))
        at = query.terms.searchsorted(entries["term"]).clip(max=len(query.terms) - 1)
        shared = np.where(query.terms[at] == entries["term"], query.weights[at], 0)
        products = (shared * _SCALE * entries["weight"]).astype(np.int64)
        return np.bincount(owners, products, len(rows)) / (_SCALE * UNIT)

    def _entries(self, rows: Sequence[int]) -> tuple[Ints, NDArray[np.void]]:
        start, ends, size = (
            self._file.start_of("vectors"),
            self._vector_ends.data,
            WEIGHTED.itemsize,
        )
        each = []
        for row in rows:
            if (vector := self._vectors.get(row)) is None:
                first = ends[row - 1] if row else 0
                vector = self._file.read(size * (ends[row] - first), start + size * first)
            each.append(vector)
        owners = np.repeat(np.arange(len(each)), [len(vector) // size for vector in each])
        return owners, np.frombuffer(b"".join(each), WEIGHTED)

    def _newer_postings(self, query: Query) -> tuple[NDArray[np.uint32], Scores]:
        lows = query.terms.astype(np.uint64) << 32
        starts = self._postings.searchsorted(lows)
        ends = self._postings.searchsorted(lows | 0xFFFF_FFFF, side="right")
        each = [self._postings[start:end] for start, end in zip(starts, ends, strict=True)]
        found = np.concatenate([self._postings[:0], *each]).astype(np.uint32)
        return found, np.repeat(query.weights, ends - starts)

    def _look_up(self, wanted: Terms) -> NDArray[np.void]:
        """Their entries in the file's table of terms, which are zero for one that it lacks."""
        start, size, _ = self._file.header.sections["terms"]
        pages = np.unique((self._first_terms.searchsorted(wanted, side="right") - 1).clip(0))
        page_bytes = TERMS_IN_A_PAGE * TERM.itemsize
        offsets = (pages * page_bytes).tolist()
        data = b"".join([self._file.read(min(page_bytes, size - n), start + n) for n in offsets])
        if not len(table := np.frombuffer(data, TERM)):
            return np.zeros(len(wanted), TERM)
        found = table.take(table["term"].searchsorted(wanted), mode="clip")
        found[found["term"] != wanted] = 0
        return found


def _longest_within(sizes: Ints, budget: int) -> int:
    """The length to which lists are cut, so that all together fit the budget."""
    ascending = np.sort(sizes)
    left = budget - (np.cumsum(ascending) - ascending)
    shares = left // np.arange(len(sizes), 0, -1)
    too_long = np.flatnonzero(ascending > shares)
    return int(shares[too_long[0]]) if len(too_long) else budget
