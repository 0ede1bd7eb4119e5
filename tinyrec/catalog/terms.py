"""A product's text as a vector of TF-IDF weights, which `similar` compares.

A term is the 32-bit hash of a word, a part of a word, or two words of a title. Scripts that have
no spaces are cut into pairs of characters. A final s is dropped, and no other step knows a
language.
"""

import re
import struct
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from tinyrec.catalog.products import Product
from tinyrec.ranking.sorting import Ints, ranges
from tinyrec.ranking.texts import UNIT, WEIGHTED

Terms = NDArray[np.uint32]
Floats = NDArray[np.float32]

_MOST_TERMS = 40
_DESCRIPTION_CHARACTERS = 400
_TITLE, _DESCRIPTION, _TAGS, _BRAND, _CATEGORY = 1.0, 0.3, 0.6, 1.0, 1.0
_FIRST_WORD, _PAIR, _PART = 0.6, 0.4, 0.3
_PART_LETTERS = 5
_LONGEST_WORD = 14
_WORDS_REMEMBERED = 300_000
_SHARED = np.dtype([("term", "<u4"), ("share", "<f4")])
_pack = struct.Struct("<If").pack

_WORD = re.compile(r"[^\x00-/:-@\[-`{-\xbf\u2000-\u2bff\u3000-\u3004\u3008-\u303f\u30fb]+")
_UNSPACED = re.compile(r"([\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uf900-\ufaff]+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


class TermCounts(NamedTuple):
    """Sorted by product and then by term, with no pair twice."""

    products: NDArray[np.int32]
    terms: Terms
    counts: Floats


class Vectors(NamedTuple):
    sizes: Ints
    entries: NDArray[np.void]
    """Of `WEIGHTED`, each product's in turn."""


class TermCounter:
    """It remembers the terms of the words that it has met."""

    def __init__(self) -> None:
        self._of_title_word = lru_cache(_WORDS_REMEMBERED)(partial(_packed_terms, True))
        self._of_word = lru_cache(_WORDS_REMEMBERED)(partial(_packed_terms, False))

    def count(self, products: Sequence[Product]) -> TermCounts:
        titles = [_WORD.findall(product.title) for product in products]
        descriptions = [_WORD.findall(p.description[:_DESCRIPTION_CHARACTERS]) for p in products]
        tags = [_WORD.findall(" ".join(product.tags)) for product in products]
        owners, stems, of_titles = _of_words(titles, _TITLE, self._of_title_word)
        fields = [
            of_titles,
            *_of_word_order(owners, stems),
            _of_words(descriptions, _DESCRIPTION, self._of_word)[2],
            _of_words(tags, _TAGS, self._of_word)[2],
            _of_names([[f"brand {p.brand}"] if p.brand else [] for p in products], _BRAND),
            _of_names([_levels(product.category) for product in products], _CATEGORY),
        ]
        owners, terms, counts = map(np.concatenate, zip(*fields, strict=True))
        # With its count in the lowest byte, one plain sort brings each pair together.
        packed = np.sort(owners << 40 | terms << 8 | np.rint(100 * counts).astype(np.int64))
        starts = np.flatnonzero(np.diff(packed >> 8, prepend=-1))
        keys, sums = packed[starts] >> 8, np.add.reduceat(packed & 0xFF, starts) / np.float32(100)
        damped = np.where(sums > 1, 1 + np.log(sums), sums).astype(np.float32)
        return TermCounts((keys >> 32).astype(np.int32), keys.astype(np.uint32), damped)


def weigh(counted: TermCounts, frequencies: Ints, among: int, products: int) -> Vectors:
    """`frequencies` say, for each entry, how many products have its term, `among` so many."""
    rarities = 1 + np.log((1 + among) / (1 + np.minimum(frequencies, among)))
    weights = counted.counts * rarities
    lightness = (1 << 32) - 1 - weights.astype(np.float32).view(np.uint32).astype(np.int64)
    order = np.argsort(counted.products.astype(np.int64) << 32 | lightness, kind="stable")
    sizes = np.bincount(counted.products, minlength=products)
    starts, sizes = np.cumsum(sizes) - sizes, sizes.clip(max=_MOST_TERMS)
    kept = np.sort(order[ranges(starts, sizes)])
    owners, weights = counted.products[kept], weights[kept]
    lengths = np.sqrt(np.bincount(owners, weights**2, products))
    entries = np.empty(len(kept), WEIGHTED)
    entries["term"] = counted.terms[kept]
    entries["weight"] = np.rint(UNIT * weights / lengths[owners]).clip(1)
    return Vectors(sizes, entries)


_Entries = tuple[Ints, Ints, NDArray[np.float64]]
"""Products, terms and counts."""


def _of_words(
    texts: list[list[str]], weight: float, packed_terms: Callable[[str], bytes]
) -> tuple[Ints, Ints, _Entries]:
    """Each word's product and its first term, and then all the entries."""
    each = list(map(packed_terms, chain.from_iterable(texts)))
    sizes = np.fromiter(map(len, each), np.int64, len(each)) // _SHARED.itemsize
    found = np.frombuffer(b"".join(each), _SHARED)
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    terms, counts = found["term"].astype(np.int64), weight * found["share"].astype(np.float64)
    return owners, terms[np.cumsum(sizes) - sizes], (np.repeat(owners, sizes), terms, counts)


def _of_word_order(owners: Ints, stems: Ints) -> Iterator[_Entries]:
    """Each two neighbours of a title, and its first word, which is often a brand or a range."""
    follows = np.flatnonzero(np.diff(owners) == 0)
    pairs = (stems[follows] * 0x2545F491 + stems[follows + 1]) & 0xFFFF_FFFF
    yield owners[follows], pairs, np.full(len(pairs), _PAIR)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    yield owners[firsts], stems[firsts] ^ 0x5BD1E995, np.full(len(firsts), _FIRST_WORD)


def _of_names(names: Sequence[Sequence[str]], weight: float) -> _Entries:
    terms = np.fromiter(map(_hash, map(str.casefold, chain.from_iterable(names))), np.int64)
    owners = np.repeat(np.arange(len(names)), list(map(len, names)))
    return owners, terms, np.full(len(terms), weight)


@lru_cache(maxsize=1024)
def _levels(categories: tuple[str, ...]) -> list[str]:
    """Each category, and those above it in its path."""
    paths = ([name.strip() for name in category.split(">")] for category in categories)
    return list({">".join(["", *path[: n + 1]]) for path in paths for n in range(len(path))})


def _packed_terms(with_parts: bool, word: str) -> bytes:
    return b"".join([_pack(_hash(term), share) for term, share in _terms_of(word, with_parts)])


def _terms_of(word: str, with_parts: bool) -> Iterator[tuple[str, float]]:
    """At least one, each with its share of the word's weight."""
    word = _CAMEL_CASE.sub(" ", word).casefold()
    if not word.isascii():
        word = unicodedata.normalize("NFKC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
        word = _UNSPACED.sub(r" \1 ", word)
    for part in word.split() or [word]:
        if not part.isascii() and _UNSPACED.match(part):
            yield from ((part[n : n + 2], 1.0) for n in range(max(1, len(part) - 1)))
            yield from ((character, _PART) for character in part)
            continue
        stem = part.removesuffix("s") if len(part) > 3 and not part.endswith("ss") else part
        yield stem, 1.0
        if with_parts and len(stem) > _PART_LETTERS:  # for endings, and for compound words
            last = len(stem) - _PART_LETTERS
            starts = range(last + 1) if len(stem) > _LONGEST_WORD else (0, last)
            yield from ((stem[n : n + _PART_LETTERS], _PART) for n in starts)


def _hash(term: str) -> int:
    return xxh32_intdigest(term.encode())
