"""The index with which a mixer finds words, and parts of words, in its products' texts.

The rows are cut into segments. A segment has a posting for each byte of its texts but the spaces:

    posting = row (16 bits)  place in the text (12)  flags (4)

Postings are sorted by their trigram, which is the three bytes from that place on. So those of a
word of up to three bytes lie together, and a longer word is where its trigrams follow each other.
The flags say whether a word starts there, and whether one ends after one, two or three bytes.
"""

import re
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tinyrec.catalog.columns import Shown
from tinyrec.catalog.products import Product
from tinyrec.catalog.words import (
    INSIDE,
    LETTER,
    LONGEST_TEXT,
    START,
    WHOLE,
    Rank,
    Words,
    searched_text,
)
from tinyrec.ranking.sorting import Ints, Mask

if TYPE_CHECKING:
    from tinyrec.catalog.index_file import IndexFile

Postings = NDArray[np.uint32]
NewTexts = dict[int, tuple[bytes, str, str]]
"""The text, item and shop of each row that has been written since the file."""

SEGMENT_ROWS = 1 << 16
_SEGMENT_BYTES = 4 << 20
_ROW_SHIFT, _PLACE_SHIFT = 16, 4
_FLAGS = np.uint32(0b1111)
_STARTS, _ENDS_AFTER = 1, {1: 2, 2: 4, 3: 8}
_ABSENT = 255
_ALL_BYTES = [bytes([byte]) for byte in range(256)]
_ENDS_A_WORD = np.array([not re.match(LETTER, byte) for byte in _ALL_BYTES], np.uint8)
_IS_SPACE = np.array([byte.isspace() for byte in _ALL_BYTES])


class Segment(NamedTuple):
    first_row: int
    rows: int
    start: int
    """Where its trigrams are in the file. Their first postings' numbers and the postings follow."""
    trigrams: int


class WordIndexWriter:
    """Takes the products in the order of their rows, from row 1."""

    def __init__(self, file: IO[bytes]) -> None:
        self.segments: list[Segment] = []
        self.lengths = [np.zeros(1, np.uint16)]
        self._file = file
        self._texts: list[bytes] = []
        self._bytes, self._first_row = 0, 1

    def add(self, products: Sequence[Product]) -> None:
        for text in map(searched_text, products):
            self._texts.append(text)
            self._bytes += len(text)
            if len(self._texts) == SEGMENT_ROWS or self._bytes > _SEGMENT_BYTES:
                self.end_segment()

    def end_segment(self) -> None:
        if not (texts := self._texts):
            return
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        trigrams, postings = _sorted_postings(texts, lengths)
        firsts = np.flatnonzero(np.diff(trigrams, prepend=-1))
        self.segments.append(Segment(self._first_row, len(texts), self._file.tell(), len(firsts)))
        for array in trigrams[firsts], np.append(firsts, len(postings)), postings:
            self._file.write(array.astype("<u4").data)
        self.lengths.append(lengths.astype(np.uint16))
        self._texts, self._bytes, self._first_row = [], 0, self._first_row + len(texts)


def _sorted_postings(texts: list[bytes], lengths: Ints) -> tuple[Ints, Postings]:
    """Each with its trigram."""
    joined = np.frombuffer(b" %b   " % b" ".join(texts), np.uint8)
    size, ends = len(joined) - 3, _ENDS_A_WORD[joined]
    # Counting on from a row's number, less its text's start, gives the place in that text.
    offsets = (np.arange(len(texts)) << _ROW_SHIFT - _PLACE_SHIFT) - (lengths + 1).cumsum()
    packed = np.repeat(offsets + lengths + 1, lengths + 1) + np.arange(size)
    packed <<= _PLACE_SHIFT
    packed |= ends[:size] * _STARTS
    trigrams = np.zeros(size, np.int64)
    for count, flag in _ENDS_AFTER.items():
        trigrams <<= 8
        trigrams |= joined[count : count + size]
        packed[:-1] |= ends[count + 1 : count + size] * flag
    packed |= trigrams << 32
    packed = packed[~_IS_SPACE[joined[1 : 1 + size]]]
    packed.sort()
    return packed >> 32, packed.astype(np.uint32)


class WordIndex:
    """The file's postings, and the texts that have been written since. Any thread may search it."""

    def __init__(self, file: "IndexFile") -> None:
        self.new_texts: NewTexts = {}
        """It is replaced and never changed, so that a search sees one version."""
        self._file = file
        self._lengths = file.array("text lengths")

    def prepare(self, products: Sequence[Product], rows: Ints, exist: Mask) -> NewTexts:
        """The next `new_texts`."""
        if not products:
            return self.new_texts
        return self.new_texts | {
            row: (searched_text(one) if exists else b"", one.itemid, one.shopid)
            for one, row, exists in zip(products, rows.tolist(), exist.tolist(), strict=True)
        }

    def best(
        self, words: Words, limit: int, shown: Callable[[int], Shown], allowed: Mask | None
    ) -> list[int]:
        """The rows that have the words, best first. `allowed` has a place for every row."""
        if not words.each:
            return []
        new_texts = self.new_texts
        is_current = np.ones(len(self._lengths), bool)
        is_current[[row for row in new_texts if row < len(is_current)]] = False
        if allowed is not None:
            is_current &= allowed[: len(is_current)]
        # The file's rows are in the order of their ids, so their numbers break ties as ids would.
        best = np.empty(0, np.int64)
        for segment in self._file.header.word_segments:
            rows, misfits = _SegmentReader(self._file, segment).matches(words, is_current)
            best = np.append(best, (misfits << 16 | self._lengths[rows]) << 32 | rows)
            best = np.partition(best, limit)[:limit] if len(best) > limit else best
        ranked: list[tuple[Rank, int]] = []
        for packed in sorted(best.tolist()):
            one = shown(row := packed & 0xFFFF_FFFF)
            ranked.append(((packed >> 48, packed >> 32 & 0xFFFF, one.itemid, one.shopid), row))
        # Once there are enough with whole words, a longer text need not be looked at.
        has_enough = len(ranked) == limit and ranked[-1][0][0] == WHOLE
        longest = ranked[-1][0][1] if has_enough else LONGEST_TEXT
        ranked += [
            (words.rank(text, itemid, shopid), row)
            for row, (text, itemid, shopid) in new_texts.items()
            if len(text) <= longest and words.are_in(text) and (allowed is None or allowed[row])
        ]
        return [row for _, row in sorted(ranked)[:limit]]


class _Run(NamedTuple):
    """The postings of up to three bytes of a word."""

    size: int
    first: int
    place: int
    """In the word."""


class _SegmentReader:
    def __init__(self, file: "IndexFile", segment: Segment) -> None:
        self._segment, self._read = segment, file.read
        start, size = file.start_of("words") + segment.start, 4 * (2 * segment.trigrams + 1)
        table = np.frombuffer(file.read(size, start), "<u4")
        self._trigrams, self._firsts = table[: segment.trigrams], table[segment.trigrams :]
        self._postings_start = start + size

    def matches(self, words: Words, allowed: Mask) -> tuple[Ints, Ints]:
        """The rows that have all the words, and their misfits."""
        first, count = self._segment.first_row, self._segment.rows
        rows = np.flatnonzero(allowed[first : first + count])
        misfits = np.zeros(len(rows), np.int64)
        for runs, length in sorted((self._runs(word), len(word)) for word in words.each):
            if not len(rows):
                break
            own = self._misfits(runs, length).take(rows)
            kept = np.flatnonzero(own != _ABSENT)
            rows, misfits = rows.take(kept), misfits.take(kept) + own.take(kept)
        return rows + first, misfits

    def _runs(self, word: bytes) -> list[_Run]:
        """Enough to cover the word, shortest first."""
        last = max(len(word) - 3, 0)
        places = [*range(0, last, 3), last]
        lows = [int.from_bytes(word[place : place + 3].ljust(3, b"\0")) for place in places]
        highs = [low + 256 ** max(3 - len(word), 0) for low in lows]
        firsts, ends = self._firsts[self._trigrams.searchsorted(np.array([lows, highs], "<u4"))]
        return sorted(map(_Run, (ends - firsts).tolist(), firsts.tolist(), places))

    def _misfits(self, runs: list[_Run], length: int) -> NDArray[np.uint8]:
        """Of one word, in each row."""
        ends, last = _ENDS_AFTER[min(length, 3)], max(length - 3, 0)

        def at_word_start(run: _Run) -> Postings:
            """With only the flags that speak of this word's start and end."""
            data = self._read(4 * run.size, self._postings_start + 4 * run.first)
            postings = np.frombuffer(data, "<u4")
            wanted = _STARTS * (run.place == 0) | ends * (run.place == last)
            if run.place:
                postings = postings[postings & 0xFFFF >= run.place << _PLACE_SHIFT]
                postings -= run.place << _PLACE_SHIFT
            flagged: Postings = postings & (~_FLAGS | wanted)
            return flagged

        found = at_word_start(runs[0])
        for run in runs[1:]:
            if not len(found):
                break
            # Two postings of one place are neighbours once merged, and a stable sort only merges.
            both = np.sort(np.concatenate([found, at_word_start(run)]), kind="stable")
            pairs = np.flatnonzero(both[1:] ^ both[:-1] <= _FLAGS)
            found = np.bitwise_or(both.take(pairs), both.take(pairs + 1), dtype=np.uint32)
        misfits = np.full(self._segment.rows, _ABSENT, np.uint8)
        for misfit, flags in (INSIDE, 0), (START, _STARTS), (WHOLE, _STARTS | ends):
            found = found.compress(found & flags == flags) if flags else found
            misfits[(found >> _ROW_SHIFT).astype(np.intp)] = misfit
        return misfits
