"""Apply updates to the stored catalog, whether they come from files or from a request."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

from msgspec.structs import replace

from tinyrec.catalog import products
from tinyrec.catalog.products import EVERY_SHOP, STOCK_FIELDS, VARIANT_FIELDS, Key, Product, Update
from tinyrec.catalog.stored_catalog import CatalogWriter, read_all, read_items

Rows = dict[Key, Product]

_ITEMS_AT_ONCE = 900
_NOT_A_DESCRIPTION = STOCK_FIELDS | {"feeds"}


@dataclass
class Updater:
    writer: CatalogWriter
    now: int | None
    """When new items are added. None gives them no date, so that `new` never lists them."""
    on_change: Callable[[Rows, Rows], None] = lambda old, new: None
    advance: Callable[[int], None] = lambda _: None
    reached: set[Key] = field(default_factory=set)
    """The rows that an update reached by way of a SKU, or of the item of every shop."""
    _earlier_skus: Rows = field(default_factory=dict)

    def apply(self, updates: Mapping[Key, Update], afresh: bool = False) -> None:
        """With `afresh`, each item first forgets what `--replace` makes it forget."""
        by_sku: dict[Key, Update] = defaultdict(dict)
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
                self._apply_one(key, updates[key], new, shops_of[key[1]], by_sku)
            self._write(old, new)
            self.advance(len(keys))
        if by_sku := {key: update for key, update in by_sku.items() if key not in updates}:
            self.reached.update(by_sku)
            self._sum_up_variants(by_sku)

    def change_others(self, named: Collection[Key], change: Callable[[Product], Product]) -> None:
        """Change every item that is not named, and that no update has reached."""
        others = {
            product.key
            for some in read_all(self.writer.connection)
            for product in some
            if product.key not in named and product.key not in self.reached
            if not product.alias_of and change(product) != product
        }
        for keys in _by_item(others):
            old = read_items(self.writer.connection, {itemid for _, itemid in keys})
            self._write(old, old | {key: change(old[key]) for key in keys})

    def _apply_one(
        self, key: Key, update: Update, rows: Rows, shops: list[str], by_sku: dict[Key, Update]
    ) -> None:
        shopid, itemid = key
        if (before := rows.get(key)) is None:
            original = rows.get((EVERY_SHOP, itemid))
            before = replace(original, shopid=shopid) if original else Product(*key)
        if before.alias_of and "alias_of" not in update:
            if update.get("group"):  # the file has an item for each variant
                update = update | {"alias_of": ""}
            else:
                of_product = {n: value for n, value in update.items() if n not in VARIANT_FIELDS}
                owner = shopid if key in rows else EVERY_SHOP
                by_sku[owner, before.alias_of] |= of_product
                update = {n: value for n, value in update.items() if n in VARIANT_FIELDS}
                self._earlier_skus.setdefault((owner, itemid), rows[owner, itemid])
                rows[owner, itemid] = products.updated(rows[owner, itemid], update)
                return
        rows[key] = self._updated(before, update)
        for copy in (rows[shop, itemid] for shop in shops if shop and shopid == EVERY_SHOP):
            self.reached.add(copy.key)
            rows[copy.key] = self._updated(copy, products.inherited(copy, before, update))

    def _updated(self, product: Product, update: Update) -> Product:
        describes = update.keys() - _NOT_A_DESCRIPTION and not update.get("alias_of")
        if describes and product.added is None:
            update = {"added": self.now} | update
        return products.updated(product, update)

    def _sum_up_variants(self, updates: Mapping[Key, Update]) -> None:
        """Give these products the price and the stock that their SKUs now have."""
        for keys in _by_item(updates):
            connection = self.writer.connection
            old = read_items(connection, {itemid for _, itemid in keys})
            owners, new = [old[key] for key in keys if key in old], dict(old)
            skus = read_items(connection, {sku for one in owners for sku in one.skus if sku})
            for one in owners:
                variants = [skus[key] for sku in one.skus if (key := (one.shopid, sku)) in skus]
                summary = products.of_variants(variants, "" in one.skus) if variants else {}
                earlier = (self._earlier_skus.get(sku.key, sku) for sku in variants)
                if (
                    one.available is False
                    and products.of_variants(earlier, "" in one.skus)["available"]
                ):
                    summary = summary | {
                        "available": False,
                        "stock": None,
                    }  # it was turned off as a whole
                summed = products.updated(one, summary | {"feeds": {}, "dropped": one.dropped})
                new[one.key] = products.updated(summed, updates[one.key])
            self._write(old, new)

    def _write(self, old: Rows, new: Rows) -> None:
        self.writer.write(old, new)
        self.on_change(old, new)


def _by_item(keys: Collection[Key]) -> Iterator[list[Key]]:
    """Some at a time. An item's keys come together, and that of every shop comes first."""
    items = groupby(sorted(sorted(keys), key=itemgetter(1)), itemgetter(1))
    while some := [key for _, own in islice(items, _ITEMS_AT_ONCE) for key in own]:
        yield some
