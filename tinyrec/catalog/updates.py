"""Apply updates to the stored catalog, whether they come from files or from a request."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

from msgspec.structs import replace

from tinyrec.catalog import products
from tinyrec.catalog.prices import PRICE_FIELDS
from tinyrec.catalog.products import (
    EVERY_SHOP,
    STOCK_FIELDS,
    VARIANT_FIELDS,
    Key,
    Product,
    Update,
)
from tinyrec.catalog.stored_catalog import CatalogWriter, read_all, read_items

Rows = dict[Key, Product]

_ITEMS_AT_ONCE = 900
_NOT_A_DESCRIPTION = STOCK_FIELDS | {"feeds"}


@dataclass(slots=True)
class _Touched:
    """What has happened to a product by way of its variants."""

    was_available: dict[str, bool] = field(default_factory=dict)
    """By variant."""
    fields: set[str] = field(default_factory=set)
    """What they were given."""
    update: Update = field(default_factory=dict)
    """What its SKUs were given that only the product has."""


@dataclass
class Updater:
    writer: CatalogWriter
    now: int | None
    """When new items are added. None gives them no date, so that `new` never lists them."""
    on_change: Callable[[Rows, Rows], None] = lambda old, new: None
    advance: Callable[[int], None] = lambda _: None
    reached: set[Key] = field(default_factory=set)
    """The rows that an update reached by way of a SKU, or of the item of every shop."""
    _touched: dict[Key, "_Touched"] = field(default_factory=lambda: defaultdict(_Touched))
    _switched: dict[Key, bool] = field(default_factory=dict)
    """The variants whose parent has been turned on or off, and whether it is off."""

    def apply(self, updates: Mapping[Key, Update], afresh: bool = False) -> None:
        """With `afresh`, each item first forgets what `--replace` makes it forget."""
        for keys in _by_item(updates):
            old = read_items(self.writer.connection, {itemid for _, itemid in keys})
            new, shops_of = dict(old), defaultdict[str, list[str]](list)
            for key, product in old.items():
                shops_of[key[1]].append(key[0])
                is_given = key in updates or (EVERY_SHOP, key[1]) in updates
                if afresh and is_given and not product.alias_of:
                    kept = products.forgotten(product)
                    feeds = {feed: True for feed, has_it in product.feeds.items() if has_it}
                    new[key] = replace(kept, added=product.added, dropped=False, feeds=feeds)
            for key in keys:
                self._apply_one(key, updates[key], new, shops_of[key[1]])
            self._write(old, new)
            self.advance(len(keys))
        self._sum_up_variants([key for key in self._touched if key not in updates])
        self._change(self._switched, lambda one: replace(one, dropped=self._switched[one.key]))

    def change_others(self, named: Collection[Key], change: Callable[[Product], Product]) -> None:
        """Change every item that is not named, and that no update has reached."""
        others = {
            product.key
            for some in read_all(self.writer.connection)
            for product in some
            if product.key not in named and product.key not in self.reached
            if not product.alias_of and change(product) != product
        }
        self._change(others, change)

    def _change(self, named: Collection[Key], change: Callable[[Product], Product]) -> None:
        for keys in _by_item(named):
            old = read_items(self.writer.connection, {itemid for _, itemid in keys})
            self._write(old, old | {key: change(old[key]) for key in keys if key in old})

    def _apply_one(self, key: Key, update: Update, rows: Rows, shops: list[str]) -> None:
        shopid, itemid = key
        if (before := rows.get(key)) is None:
            original = rows.get((EVERY_SHOP, itemid))
            before = replace(original, shopid=shopid) if original else Product(*key)
        update = products.with_sale_price(before, update)
        if before.alias_of and update.get("group"):  # the file has an item for each variant
            update = update | {"alias_of": ""}
        if before.alias_of and "alias_of" not in update:
            sku = rows.get(key) or rows[EVERY_SHOP, itemid]
            own = {name: value for name, value in update.items() if name in VARIANT_FIELDS}
            touched = self._touch(sku, sku.alias_of, own)
            touched.update |= {name: update[name] for name in update.keys() - own.keys()}
            self.reached.add((sku.shopid, sku.alias_of))
            rows[sku.key] = products.updated(sku, own)
            return
        rows[key] = after = self._updated(before, update)
        if after.group not in ("", itemid) and not VARIANT_FIELDS.isdisjoint(update):
            self._touch(before, after.group, update)
        elif after.group == itemid and "available" in update and "skus" not in update:
            is_off = update["available"] is False
            self._switched |= {(shopid, variant): is_off for variant in after.skus}
        for copy in (rows[shop, itemid] for shop in shops if shop and shopid == EVERY_SHOP):
            self.reached.add(copy.key)
            rows[copy.key] = self._updated(copy, products.inherited(copy, before, update))

    def _touch(self, variant: Product, product: str, update: Update) -> "_Touched":
        touched = self._touched[variant.shopid, product]
        touched.was_available[variant.itemid] = variant.is_available
        touched.fields |= update.keys() & VARIANT_FIELDS
        return touched

    def _updated(self, product: Product, update: Update) -> Product:
        describes = update.keys() - _NOT_A_DESCRIPTION and not update.get("alias_of")
        if describes and product.added is None:
            update = {"added": self.now} | update
        return products.updated(product, update)

    def _sum_up_variants(self, named: Collection[Key]) -> None:
        """Give these products the price and the stock that their variants now have."""
        for keys in _by_item(named):
            connection = self.writer.connection
            old = read_items(connection, {itemid for _, itemid in keys})
            owners = [old[key] for key in keys if key in old]
            skus = read_items(connection, {sku for one in owners for sku in one.skus if sku})
            summed = {one.key: _summed_up(one, skus, self._touched[one.key]) for one in owners}
            self._write(old, old | summed)

    def _write(self, old: Rows, new: Rows) -> None:
        self.writer.write(old, new)
        self.on_change(old, new)


def _summed_up(product: Product, skus: Rows, touched: _Touched) -> Product:
    variants = [skus[key] for sku in product.skus if (key := (product.shopid, sku)) in skus]
    summary = products.of_variants(variants, "" in product.skus) if variants else {}
    had_stock = "" in product.skus or any(
        touched.was_available.get(one.itemid, one.is_available) for one in variants
    )
    is_turned_off = product.available is False and (had_stock or any(v.dropped for v in variants))
    fields = set[str]()
    for kind in PRICE_FIELDS, *([] if is_turned_off else [STOCK_FIELDS]):
        fields |= kind if touched.fields & kind else set()
    summary = {name: value for name, value in summary.items() if name in fields}
    summed = products.updated(product, summary | {"feeds": {}, "dropped": product.dropped})
    return products.updated(summed, touched.update)


def _by_item(keys: Collection[Key]) -> Iterator[list[Key]]:
    """Some at a time. An item's keys come together, and that of every shop comes first."""
    items = groupby(sorted(sorted(keys), key=itemgetter(1)), itemgetter(1))
    while some := [key for _, own in islice(items, _ITEMS_AT_ONCE) for key in own]:
        yield some
