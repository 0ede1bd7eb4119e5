"""A product's text as a vector of TF-IDF weights, which `similar` compares.

A term is the 32-bit hash of a word, a part of a word, or two words of a title. Scripts that have
no spaces are cut into pairs of characters. No step knows any one language.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from tinyrec.catalog.products import Product
from tinyrec.ranking.sorting import Ints, ranges

Terms = NDArray[np.uint32]
Floats = NDArray[np.float32]

WEIGHTED = np.dtype([("term", "<u4"), ("weight", "u1")])
"""An entry of a vector. The weights are out of `UNIT`, and a vector's length is about that."""
UNIT = 255

_MOST_TERMS = 48
_DESCRIPTION_CHARACTERS = 400
_TITLE, _DESCRIPTION, _TAGS, _BRAND, _CATEGORY = 1.0, 0.3, 0.6, 1.0, 1.0
_FIRST_WORD, _PAIR, _PART = 1.0, 0.5, 0.5
_IDF_POWER = 1.0
_PART_LETTERS = 5
_LONGEST_WORD = 14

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


def count_terms(products: Sequence[Product]) -> TermCounts:
    titles = [_WORD.findall(product.title) for product in products]
    descriptions = [_WORD.findall(p.description[:_DESCRIPTION_CHARACTERS]) for p in products]
    fields = [
        _of_words(titles, _TITLE, is_title=True),
        _of_words(descriptions, _DESCRIPTION),
        _of_words([_WORD.findall(" ".join(product.tags)) for product in products], _TAGS),
        _of_names([[f"brand {p.brand}"] if p.brand else [] for p in products], _BRAND),
        _of_names([_levels(product.category) for product in products], _CATEGORY),
    ]
    owners, terms, counts = map(np.concatenate, zip(*chain(*fields), strict=True))
    keys, which = np.unique(owners << 32 | terms, return_inverse=True)
    sums = np.bincount(which, counts, len(keys)).astype(np.float32)
    damped = np.where(sums > 1, 1 + np.log(sums), sums)
    return TermCounts((keys >> 32).astype(np.int32), keys.astype(np.uint32), damped)


def weigh(counted: TermCounts, frequencies: Ints, among: int, products: int) -> Vectors:
    """`frequencies` say, for each entry, how many products have its term, `among` so many."""
    rarities = 1 + np.log((1 + among) / (1 + np.minimum(frequencies, among)))
    weights = counted.counts * rarities**_IDF_POWER
    order = np.lexsort([-weights, counted.products])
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


def _of_words(texts: list[list[str]], weight: float, is_title: bool = False) -> Iterator[_Entries]:
    owners, codes, words = _numbered(texts)
    each = [list(_terms_of(word, with_parts=is_title)) for word in words]
    sizes = np.fromiter(map(len, each), np.int64, len(each))
    terms = np.fromiter((_hash(term) for some in each for term, _ in some), np.int64)
    shares = np.fromiter((share for some in each for _, share in some), np.float64)
    starts = np.cumsum(sizes) - sizes
    found = ranges(starts[codes], sizes[codes])
    yield np.repeat(owners, sizes[codes]), terms[found], weight * shares[found]
    if is_title:
        stems, follows = terms[starts[codes]], np.flatnonzero(np.diff(owners) == 0)
        pairs = (stems[follows] * 0x2545F491 + stems[follows + 1]) & 0xFFFF_FFFF
        yield owners[follows], pairs, np.full(len(pairs), _PAIR)
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        yield owners[firsts], stems[firsts] ^ 0x5BD1E995, np.full(len(firsts), _FIRST_WORD)


def _of_names(names: list[list[str]], weight: float) -> Iterator[_Entries]:
    owners, codes, distinct = _numbered(names)
    terms = np.fromiter((_hash(name.casefold()) for name in distinct), np.int64, len(distinct))
    yield owners, terms[codes], np.full(len(codes), weight)


def _numbered(lists: list[list[str]]) -> tuple[Ints, Ints, list[str]]:
    """For each entry its list and its number among the distinct ones, and then those."""
    numbers = defaultdict[str, int](count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, chain.from_iterable(lists)), np.int64)
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    return np.repeat(np.arange(len(lists)), sizes), codes, list(numbers)


def _levels(categories: Sequence[str]) -> list[str]:
    """Each category, and those above it in its path."""
    paths = ([name.strip() for name in category.split(">")] for category in categories)
    return list({">".join(["", *path[: n + 1]]) for path in paths for n in range(len(path))})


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
