"""What a real shop has in its own database, and the demo's takes from the catalog."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from tinyrec.catalog.categories import TOP
from tinyrec.catalog.columns import ALIAS, SHADOWED, UNAVAILABLE, UNKNOWN
from tinyrec.ids import Item
from tinyrec.serving.errors import Code, ServiceError

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog

_MOST_PRODUCTS = 48
_MOST_CATEGORIES = 12


class ShopProduct(Struct, frozen=True):
    shopid: str
    itemid: str
    in_catalog: bool = False
    available: bool = True
    title: str | None = None
    picture: str | None = None
    price: float | None = None
    old_price: float | None = None
    brand: str | None = None


class Products(Struct, frozen=True):
    products: list[ShopProduct]
    currency: str | None = None


class Category(Products, frozen=True):
    label: str = ""
    below: dict[str, str] = {}
    """The labels of the categories that are directly below it, by their ids."""


def products(catalog: "Catalog | None", items: Sequence[Item]) -> Products:
    if catalog is None:
        return Products([ShopProduct(*item) for item in items])
    rows = (
        catalog.row_of(*item) if item.shopid else catalog.row_in_any_shop(item.itemid)
        for item in items
    )
    found = [_product(catalog, row, item) for row, item in zip(rows, items, strict=True)]
    return Products(found, catalog.state.schema.currency or None)


def category(catalog: "Catalog | None", name: str) -> Category:
    """With no name, it is the top of the tree, which lists no products."""
    if catalog is None and not name:
        return Category([])
    found = catalog.placements.categories.find(name) if catalog and name else TOP
    if catalog is None or found is None:
        raise ServiceError(Code.NOT_FOUND, "the shop has no such category")
    tree, rows = catalog.placements.categories, _newest_rows(catalog, found) if found else []
    listed = ((row, catalog.shown(row)) for row in rows)
    return Category(
        [_product(catalog, row, Item(one.shopid, one.itemid)) for row, one in listed],
        catalog.state.schema.currency or None,
        tree.labels.get(found, ""),
        {child: tree.labels[child] for child in tree.children.get(found, [])[:_MOST_CATEGORIES]},
    )


def _newest_rows(catalog: "Catalog", category: str) -> list[int]:
    """Of what can be bought, with one variant of each product."""
    columns, size = catalog.columns, catalog.size
    is_inside = catalog.placements.sets_in([category])[columns["category"][:size]]
    is_on_sale = catalog.flags[:size] & (UNAVAILABLE | ALIAS | UNKNOWN | SHADOWED) == 0
    rows = np.flatnonzero(is_inside & is_on_sale)
    rows = rows[np.argsort(columns["recency"][rows])[::-1]]
    _, firsts = np.unique(columns["family"][rows], return_index=True)
    return list(map(int, rows[np.sort(firsts)[:_MOST_PRODUCTS]]))


def _product(catalog: "Catalog", row: int, item: Item) -> ShopProduct:
    if not row:
        return ShopProduct(*item)
    title, picture, _, price, old_price, brand, *_ = catalog.details(row)
    shopid, is_available = item.shopid or catalog.shown(row).shopid, catalog.is_available(row)
    return ShopProduct(
        shopid, item.itemid, True, is_available, title, picture, price, old_price, brand
    )
