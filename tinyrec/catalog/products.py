"""A product as it is stored, and what an update does to one."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tinyrec.catalog.prices import PRICE_FIELDS, PriceChange, lowest_prices, prices_at, with_sale
from tinyrec.storage.database.errors import DatabaseError

EVERY_SHOP = ""

Key = tuple[str, str]
"""Shop and item."""
Update = dict[str, Any]
"""New values, by the name of a field. An attribute that is None is removed."""

STOCK_FIELDS = frozenset({"stock", "available"})
VARIANT_FIELDS = STOCK_FIELDS | PRICE_FIELDS
"""What a SKU has for itself. Its product has the rest."""


class Product(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is not known is empty or None."""

    shopid: str
    itemid: str
    title: str = ""
    picture: str = ""
    link: str = ""
    description: str = ""
    brand: str = ""
    group: str = ""
    category: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    price: float | None = None
    old_price: float | None = None
    later_prices: tuple[PriceChange, ...] = ()
    """How a dated sale changes the price and the old price, in order. Some may be due already."""
    stock: int | None = None
    available: bool | None = None
    """It outranks `stock`."""
    added: int | None = None
    """In seconds. An item that only stock files or category files have named has none."""
    attributes: dict[str, str] = {}
    alias_of: str = ""
    """For a variant's SKU, the item that it names."""
    skus: tuple[str, ...] = ()
    """Its variants'. An empty one stands for a variant that is on sale and has none."""
    feeds: dict[str, bool] = {}
    """The followed feeds that have had it, and whether each still does."""
    dropped: bool = False
    """Whether `--replace` has taken it off sale, or its parent has been turned off."""
    has_copies: bool = False
    """For an item of every shop: whether some shop has a row of its own for it."""

    @property
    def key(self) -> Key:
        return self.shopid, self.itemid

    @property
    def is_withdrawn(self) -> bool:
        return self.dropped or False in self.feeds.values()

    @property
    def is_available(self) -> bool:
        if self.is_withdrawn:
            return False
        if self.available is not None:
            return self.available
        return self.stock is None or self.stock > 0

    @property
    def texts(self) -> tuple[object, ...]:
        """The fields that a mixer cannot change in place."""
        words = self.title, self.description, self.brand, self.category, self.tags
        family = self.group, self.alias_of, self.skus
        return *words, *family, self.picture, self.link, self.attributes


BLANK = Product("", "")
encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Product).decode


def decode(data: bytes) -> Product:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, TypeError) as error:
        raise DatabaseError(f"a stored item is damaged ({error}). Restore a backup") from None


def updated(old: Product, update: Update) -> Product:
    fields = dict(update)
    if old.later_prices and not PRICE_FIELDS.isdisjoint(update):
        # A new price takes the place of a sale that is under way or still to come.
        ended = {"later_prices": ()} if "price" in update else {}
        fields = prices_at(old, time.time()) | ended | fields
    if "attributes" in fields:
        merged = old.attributes | fields["attributes"]
        fields["attributes"] = {name: merged[name] for name in sorted(merged) if merged[name]}
    if (stock := fields.get("stock")) is not None:
        # A yes or a no that only repeats the count must not outlast it.
        if "available" not in fields:
            is_backordered = old.stock is not None and old.stock <= 0
            fields["available"] = None if old.available and not is_backordered else old.available
        elif fields["available"] == (stock > 0):
            fields["available"] = None
    if old.is_withdrawn and (update.get("title") or update.get("available")):
        fields.setdefault("dropped", False)
        fields["feeds"] = {feed: True for feed, has_it in old.feeds.items() if has_it}
    if "feeds" in update:  # one feed does not bring back what another has lost
        fields["feeds"] = dict(sorted((old.feeds | update["feeds"]).items()))
    return replace(old, **fields)


def with_sale_price(old: Product, update: Update) -> Update:
    """Turn a `sale_price`, which is None when a sale ends, into a price and an old price."""
    if "sale_price" not in update:
        return update
    now = prices_at(old, time.time())
    return with_sale(update, update.get("price", now["old_price"] or now["price"]))


def inherited(copy: Product, original: Product, update: Update) -> Update:
    """The part of an update for every shop that reaches one shop's row: what it has not changed.

    Stock always reaches it, since a stock file often has no shop column.
    """
    prices = [(one.price, one.later_prices) for one in (copy, original, BLANK)]
    if prices[0] not in prices[1:]:
        update = {name: value for name, value in update.items() if name not in PRICE_FIELDS}
    taken = {
        name: value
        for name, value in update.items()
        if name in (*STOCK_FIELDS, "feeds")
        or getattr(copy, name) in (getattr(original, name), getattr(BLANK, name))
    }
    if "attributes" in update:
        taken["attributes"] = {
            name: value
            for name, value in update["attributes"].items()
            if copy.attributes.get(name) in (original.attributes.get(name), None)
        }
    return taken


def forgotten(product: Product) -> Product:
    """What `--replace` leaves of it. Its past sales still need its categories."""
    was_on_sale = (product.price, product.stock, product.available) != (None, None, None)
    return Product(
        *product.key,
        category=product.category,
        stock=product.stock,
        available=product.available,
        dropped=was_on_sale or product.is_withdrawn,
    )


def of_variants(variants: Iterable[Product], has_unnamed: bool) -> Update:
    """A product's price and stock. `has_unnamed` tells of another variant that is on sale."""
    variants = list(variants)
    counts = [one.stock for one in variants if one.stock is not None]
    return lowest_prices(variants) | {
        "available": has_unnamed or any(one.is_available for one in variants),
        "stock": sum(counts) if counts else None,
    }
