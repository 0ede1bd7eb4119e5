"""Which items and shops a typed text means, by the catalog, the live build and the sales."""

import heapq
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain

from hbase_schema.rows import NO_SHOP
from tinyrec.catalog.catalog import Catalog
from tinyrec.catalog.columns import id_hash, text_hash
from tinyrec.catalog.products import EVERY_SHOP, Key
from tinyrec.catalog.search import best_rows, newest_rows
from tinyrec.catalog.words import Words, searchable
from tinyrec.ids import Item
from tinyrec.sales.standings import Standings
from tinyrec.sales.totals import Totals
from tinyrec.serving.errors import ServiceError
from tinyrec_app.built_ids import BuiltIds

MOST_SHOPS_OF_A_MATCH = 5
"""An item that only has the words leaves room for others. `SHOP:ITEM` reaches its other shops."""

_ROWS_TRIED_FOR_A_SHOP = 500
_MOST_ROWS_OF_AN_ID = 1000
_SHOPIFY_ID = re.compile(r"gid://shopify/Product(?:Variant)?/([^/?]+)")


class ItemFinder:
    """For one request. It gives each item as a shop and an id, as a request or a pin names it."""

    def __init__(
        self, catalog: Catalog | None, built: BuiltIds | None, standings: Standings | None
    ) -> None:
        self.catalog, self._built, self._standings = catalog, built, standings
        self._totals = standings.ranks.totals if standings else Totals()
        self._items_by_shop = built.shops if built else {}, catalog.shops if catalog else {}

    @cached_property
    def has_shops(self) -> bool:
        # Adding up the shops' sales takes longest, so it is done only if they may decide.
        return _names_a_shop(chain(*self._items_by_shop)) or (
            _names_a_shop(self._totals.shops.ids) and _names_a_shop(self._totals.units_by_shop)
        )

    def shops(self, typed: str, limit: int) -> list[str]:
        """Of those that fit as well, the biggest come first: by sales, and then by items."""
        words, shopids = Words(typed), set(chain(*self._shop_sizes)) - {EVERY_SHOP}
        ranked = (
            (
                (shopid != typed, shopid.casefold() != typed.casefold(), words.misfit(text)),
                [-sizes.get(shopid, 0) for sizes in self._shop_sizes],
                shopid,
            )
            for shopid in (shopids if self.has_shops else ())
            if words.are_in(text := searchable(shopid))
        )
        return [rank[-1] for rank in heapq.nsmallest(limit, ranked)]

    def items(self, typed: str, shopid: str, limit: int) -> dict[Key, bool]:
        """The best matches, and whether the text names each exactly."""
        if not typed:
            return dict.fromkeys(_first_distinct(self._first_choices(shopid, limit), limit), False)
        exact = self.with_id(shopid, typed)
        near: list[Key] = []
        if typed.startswith("gid://"):
            if not exact and (number := _SHOPIFY_ID.fullmatch(typed)):
                exact = self.with_id(shopid, number[1])
        elif item := _as_shop_and_item(typed):
            if not shopid or item.shopid in (shopid, ""):
                exact += self.with_id(item.shopid or shopid, item.itemid)
            near = self.with_id(shopid, item.itemid)
        others: Iterable[Key] = ()
        if catalog := self.catalog:
            count = _ROWS_TRIED_FOR_A_SHOP if shopid and self.has_shops else limit
            titled = self._listed(catalog.rows_with("title", text_hash(typed), count), shopid)
            exact += _first_distinct(titled, limit)
            rows = best_rows(catalog, Words(typed), count, shopid)
            others = self._listed(rows, shopid, MOST_SHOPS_OF_A_MATCH)
        return {key: key in exact for key in _first_distinct(chain(exact, near, others), limit)}

    def with_id(self, shopid: str, itemid: str) -> list[Key]:
        """The items that have this id or SKU, in that shop or else in any."""
        found: list[Key] = []
        if catalog := self.catalog:
            if shopid:
                rows = [catalog.row_of(shopid, itemid)]
            else:
                own = catalog.rows_with("item", id_hash(itemid), _MOST_ROWS_OF_AN_ID)
                rows = [catalog.row_of(catalog.shown(row).shopid, itemid) for row in own]
            found += self._listed(filter(None, rows), shopid)
        seen_in = [shop for shop in self._shops_with([itemid]) if shopid in (shop, "")]
        return list(dict.fromkeys(found + [self._product(shop, itemid) for shop in seen_in]))

    @property
    def _shop_sizes(self) -> tuple[Mapping[str, int], ...]:
        return self._totals.units_by_shop, *self._items_by_shop

    def _first_choices(self, shopid: str, limit: int) -> Iterator[Key]:
        if self._standings:
            for period in "month", "lifetime":
                best, _ = self._standings.best_sellers.page(shopid, "", period, 0, limit)
                yield from ((shop, item) for shop, item, _ in best)
        if self._built:
            yield from (self._product(*key) for key in self._built.most_visited(shopid))
        if self.catalog:
            count = _ROWS_TRIED_FOR_A_SHOP if shopid and self.has_shops else limit
            rows = newest_rows(self.catalog, count, shopid)
            yield from self._listed(rows, shopid, MOST_SHOPS_OF_A_MATCH)

    def _listed(self, rows: Iterable[int], shopid: str, most: int | None = None) -> Iterator[Key]:
        """Rows of the catalog, each under the shops that have it, or under that one shop."""
        if not (catalog := self.catalog):
            return
        for row in rows:
            one = catalog.shown(row)
            if one.shopid or not self.has_shops:
                shops = [one.shopid or NO_SHOP]
            elif shops := self._shops_with([one.itemid, *filter(None, one.skus)]):
                # A shop that has a row of its own is listed by that row.
                shops = [shop for shop in shops if catalog.row_of(shop, one.itemid) == row]
            else:
                is_a_shop = shopid and any(shopid in sizes for sizes in self._shop_sizes)
                is_its_row = is_a_shop and catalog.row_of(shopid, one.itemid) == row
                shops = [shopid if is_its_row else EVERY_SHOP]
            yield from [(shop, one.itemid) for shop in shops if shopid in (shop, "")][:most]

    def _shops_with(self, itemids: list[str]) -> list[str]:
        """By the sales and the live build."""
        shops = list(chain(*map(self._totals.shops_that_sold, itemids)))
        if self._built:
            shops += self._built.shops_of(itemids)
        return list(dict.fromkeys(shops))

    def _product(self, shopid: str, itemid: str) -> Key:
        return shopid, self.catalog.product_ids([shopid], [itemid])[0] if self.catalog else itemid


def _names_a_shop(shopids: Iterable[str]) -> bool:
    return any(shopid not in (EVERY_SHOP, NO_SHOP) for shopid in shopids)


def _as_shop_and_item(typed: str) -> Item | None:
    if ":" in typed:
        with suppress(ServiceError):  # such as a title that is too long for an id
            return Item(*map(str.strip, Item.parse(typed.encode(), "q")))
    return None


def _first_distinct(keys: Iterable[Key], limit: int) -> list[Key]:
    """It takes no more from `keys` than it needs."""
    found: dict[Key, None] = {}
    for key in keys:
        found[key] = None
        if len(found) == limit:
            break
    return list(found)
