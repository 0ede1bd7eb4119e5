"""What a search means: which texts have some words, and in what order they are given.

A text matches if it has every word, even inside a longer one, in any letter case and with or
without accents. Whole words come first, then starts of words, then shorter texts. Ties go by id.
"""

import re
import unicodedata

from tinyrec.catalog.products import Product

WHOLE, START, INSIDE = 0, 1, 2
"""How badly a word fits a text, at its best place. A text's misfit is the sum over the words."""
MOST_WORDS = 16
LONGEST_TEXT = 4000
"""In bytes. Only a product with hundreds of SKUs has more, and the rest is not searched."""
LETTER = rb"[\w\x80-\xff]"
"""Any other byte ends a word."""

Rank = tuple[int, int, str, str]
"""Misfit, length, item and shop. The least comes first."""


def searchable(text: str) -> bytes:
    """Without letter case or accents."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(part for part in parts if not "\u0300" <= part <= "\u036f")
    return text.casefold().encode()


def own_words(product: Product) -> bytes:
    """Its id, title and brand. This is how the database's column `words` is stored."""
    return searchable(f"{product.itemid} {product.title} {product.brand}")


def searched_text(product: Product) -> bytes:
    """Its own words and its SKUs. A SKU's row has none, since its product is found instead."""
    if product.alias_of:
        return b""
    skus = searchable(" ".join(["", *product.skus])) if product.skus else b""
    return (own_words(product) + skus)[:LONGEST_TEXT]


class Words:
    """What was typed."""

    def __init__(self, typed: str) -> None:
        self.each = list(dict.fromkeys(searchable(typed).split()))[:MOST_WORDS]
        # A pattern that opens with plain text is found far sooner than one that looks behind first.
        starts = [b"%b(?<!%b%b)" % (word, LETTER, word) for word in map(re.escape, self.each)]
        wholes = [b"%b(?!%b)" % (start, LETTER) for start in starts]
        self._fits = [re.compile(pattern).search for pattern in starts + wholes]

    def are_in(self, text: bytes) -> bool:
        return all(map(text.__contains__, self.each))

    def misfit(self, text: bytes) -> int:
        return [fits(text) for fits in self._fits].count(None)

    def rank(self, text: bytes, itemid: str, shopid: str) -> Rank:
        return self.misfit(text), len(text), itemid, shopid
