"""Products as the columns that a mixer filters.

A text is held as its 64-bit hash, which is enough to compare it, and 0 stands for none.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tinyrec.catalog.attributes import value_of
from tinyrec.catalog.products import Product
from tinyrec.catalog.schema import AttributeKind, Schema

Hashes = NDArray[np.uint64]
Columns = dict[str, NDArray[Any]]
PriceChanges = NDArray[np.void]
PRICE_CHANGE = np.dtype([("at", "<i8"), ("row", "<i8"), ("price", "<f8"), ("old_price", "<f8")])
"""What a dated sale will write into a row."""

UNAVAILABLE, ALIAS, GROUPED, UNKNOWN, SHADOWED, SHARED, UNDATED, REWRITTEN = (
    1 << n for n in range(8)
)
"""The bits of `flags`.

An ALIAS is a SKU, whose `family` is its product's key. A SHARED item holds in every shop, and some
shop has its own row for a SHADOWED one. Only stock or categories are known of an UNDATED one. A
REWRITTEN one has newer texts than the index file.
"""

CHANGED_IN_PLACE = {"flags": "u1", "price": "f8", "old_price": "f8", "stock": "f8", "recency": "u8"}
"""`recency` is `added`, and below that half of the key's hash, which breaks ties."""
OF_TEXTS = {
    **dict.fromkeys(("family", "shop", "item", "title", "picture", "brand"), "u8"),
    **dict.fromkeys(("category", "tags", "digest"), "u4"),
}
"""A `family` is a group, or else the item. `category` and `tags` number an item's set of them."""
_OF_ATTRIBUTES = {"text": "u8", "number": "f8", "flag": "f4"}


class Shown(Struct, frozen=True, array_like=True, gc=False):
    """The texts that a mixer reads from disk, for the items that it lists."""

    shopid: str = ""
    itemid: str = ""
    title: str | None = None
    picture: str | None = None
    link: str | None = None
    brand: str | None = None
    category: str | None = None
    """Its first."""
    skus: tuple[str, ...] = ()
    attributes: Raw = Raw(b"\x80")
    """Packed, since few requests need them. The default is an empty map."""


_pack = msgspec.msgpack.Encoder().encode
unpack_shown = msgspec.msgpack.Decoder(Shown).decode
unpack_attributes = msgspec.msgpack.Decoder(dict[str, str]).decode


def pack_shown(one: Product) -> bytes:
    texts = one.title, one.picture, one.link, one.brand, one.category[0] if one.category else ""
    ids = one.shopid, one.itemid
    return _pack((*ids, *[text or None for text in texts], one.skus, one.attributes))


def id_hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode()) if text else 0


def text_hash(text: str) -> int:
    """It ignores letter case, and the kind and number of spaces."""
    return id_hash(" ".join(text.casefold().split()))


def key_hashes(shopids: Iterable[str], itemids: Iterable[str]) -> Hashes:
    keys = map(str.encode, map("\0".join, zip(shopids, itemids, strict=True)))
    return np.fromiter(map(xxh3_64_intdigest, keys), np.uint64)


def keys_of(products: Sequence[Product]) -> Hashes:
    return key_hashes([one.shopid for one in products], [one.itemid for one in products])


def attribute_column(name: str) -> str:
    return f"attribute {name}"


def types_of(schema: Schema) -> dict[str, str]:
    own = {attribute_column(name): _OF_ATTRIBUTES[kind] for name, kind in schema.attributes}
    return CHANGED_IN_PLACE | OF_TEXTS | own


def empty_column(size: int, of_type: str) -> NDArray[Any]:
    return np.full(size, np.nan, of_type) if of_type[0] == "f" else np.zeros(size, of_type)


class ValueSets:
    """Distinct sets of categories, or of tags, by number. Set 0 is empty. It only grows."""

    def __init__(
        self, values: Hashes | None = None, ends: NDArray[np.uint32] | None = None
    ) -> None:
        self.values = np.empty(0, np.uint64) if values is None else values
        self.ends = np.zeros(1, np.uint32) if ends is None else ends
        self._numbers: dict[int, int] = {hash(()): 0}

    def __len__(self) -> int:
        return len(self.ends)

    def number(self, sets: Iterable[tuple[int, ...]]) -> list[int]:
        numbers, new = [], list[tuple[int, ...]]()
        for values in sets:
            if (number := self._numbers.get(hash(values))) is None:
                number = self._numbers[hash(values)] = len(self.ends) + len(new)
                new.append(values)
            numbers.append(number)
        if new:
            ends = len(self.values) + np.cumsum(list(map(len, new)))
            added = np.fromiter((value for values in new for value in values), np.uint64)
            self.values = np.concatenate([self.values, added])  # first, for another thread's sake
            self.ends = np.concatenate([self.ends, ends.astype(np.uint32)])
        return numbers

    def of(self, number: int) -> list[int]:
        start = self.ends[number - 1] if number else 0
        return list(self.values[start : self.ends[number]].tolist())

    def having(self, values: Iterable[int]) -> NDArray[np.bool_]:
        """For each set, whether it has any of them."""
        ends, wanted = self.ends, np.fromiter(values, np.uint64)
        found = np.flatnonzero(np.isin(self.values[: ends[-1]], wanted))
        table = np.zeros(len(ends), bool)
        table[ends.searchsorted(found, side="right")] = True
        return table


def changing_columns(products: Sequence[Product], keys: Hashes) -> Columns:
    added = np.fromiter((one.added or 0 for one in products), np.uint64, len(products))
    return {
        "flags": np.fromiter(map(_flags, products), np.uint8, len(products)),
        "price": np.array([one.price for one in products], np.float64),
        "old_price": np.array([one.old_price for one in products], np.float64),
        "stock": np.array([one.stock for one in products], np.float64),
        "recency": added << 32 | keys >> 32,
    }


def price_changes(products: Sequence[Product], rows: Iterable[int]) -> PriceChanges:
    changes = [
        (at, row, price, old_price)
        for one, row in zip(products, rows, strict=True)
        for at, price, old_price in one.later_prices
    ]
    return np.array(changes, PRICE_CHANGE)


def in_order_of_time(*changes: PriceChanges) -> PriceChanges:
    joined = np.concatenate(changes)
    return joined[np.argsort(joined["at"], kind="stable")]


def digests(products: Sequence[Product]) -> NDArray[np.uint32]:
    packed = (_pack(one.texts) for one in products)
    return np.fromiter(map(xxh3_64_intdigest, packed), np.uint64).astype(np.uint32)


def text_columns(
    products: Sequence[Product], schema: Schema, categories: ValueSets, tags: ValueSets
) -> Columns:
    values: dict[str, Any] = {
        "family": [
            id_hash(f"{p.shopid}\0{p.alias_of}" if p.alias_of else p.group or p.itemid)
            for p in products
        ],
        "shop": [id_hash(one.shopid) for one in products],
        "item": [id_hash(one.itemid) for one in products],
        "title": [text_hash(one.title) for one in products],
        "picture": [text_hash(one.picture) for one in products],
        "brand": [text_hash(one.brand) for one in products],
        "category": categories.number(tuple(map(id_hash, one.category)) for one in products),
        "tags": tags.number(tuple(sorted(set(map(text_hash, one.tags)))) for one in products),
        "digest": digests(products),
    }
    for name, kind in schema.attributes:
        texts = (one.attributes.get(name, "") for one in products)
        values[attribute_column(name)] = [_attribute(text, kind) for text in texts]
    types = types_of(schema)
    return {name: np.array(some, types[name]) for name, some in values.items()}


def _attribute(text: str, kind: AttributeKind) -> object:
    return text_hash(text) if kind == "text" else value_of(text, kind)


def _flags(one: Product) -> int:
    return (
        UNAVAILABLE * (not one.is_available)
        | ALIAS * bool(one.alias_of)
        | GROUPED * bool(one.group)
        | SHADOWED * one.has_copies
        | UNDATED * (one.added is None)
        | SHARED * (not one.shopid)
        | UNKNOWN * (not one.title and one == Product(one.shopid, one.itemid))
    )
