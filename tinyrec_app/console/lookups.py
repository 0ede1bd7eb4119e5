"""The admin routes behind the console's pickers: items, shops, categories and people by name."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from hbase_schema.rows import NO_SHOP
from tinyrec.catalog.item_records import ItemRecord
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.sales.service import SalesRanks
from tinyrec.serving.access import Role
from tinyrec.serving.arguments import Number, Text
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.database.urls import Url
from tinyrec.storage.stores.store import Store

if TYPE_CHECKING:
    from tinyrec.catalog.categories import Categories
    from tinyrec.storage.database.connections import Database
    from tinyrec_app.built_ids import LiveIds
    from tinyrec_app.console.item_finder import ItemFinder

_TIMEOUT_SECONDS = 10
_TYPED = Text("q", "What has been typed. With nothing, good first choices are given.", 2048)
_LIMIT = Number("limit", "At most 100 are given.", 8, 1, 100)
_SHOP = Text("shopid", "With none, any shop.")
_ITEM = Text("itemid", "An item's id, or one of its SKUs.", is_required=True)

_Exact = Annotated[bool, Meta(description="Whether `q` names this very one.")]
_ShopOfItem = Annotated[
    str,
    Meta(description="It is 0 in data without shops, and empty if no shop is known to have it."),
]


class ItemMatch(Struct, frozen=True):
    shopid: _ShopOfItem
    itemid: str
    exact: _Exact
    title: str | None
    picture: str | None
    price: float | None
    brand: str | None
    available: bool


class ItemMatches(Struct, frozen=True):
    items: list[ItemMatch]
    currency: str | None
    has_shops: bool


class ShopMatch(Struct, frozen=True):
    shopid: str
    exact: _Exact


class ShopMatches(Struct, frozen=True):
    shops: list[ShopMatch]
    has_shops: bool


class NamedCategory(Struct, frozen=True):
    category: str
    label: str
    path: str


class CategoryMatch(NamedCategory, frozen=True):
    exact: _Exact


class CategoryMatches(Struct, frozen=True):
    categories: list[CategoryMatch]


class PersonMatch(Struct, frozen=True):
    userid: str
    exact: _Exact


class PersonMatches(Struct, frozen=True):
    people: list[PersonMatch]


class ProductFacts(Struct, frozen=True):
    record: ItemRecord | None
    shopid: _ShopOfItem
    itemid: str
    known: Annotated[bool, Meta(description="Whether the catalog, build or sales have it.")]
    listable: Annotated[bool, Meta(description="False if the catalog keeps it out of every list.")]
    categories: list[NamedCategory]
    currency: str | None
    has_shops: bool


@dataclass(frozen=True)
class LookupRoutes:
    """SQL and NumPy are imported at their first use, since they are large."""

    _database: Url
    _store: Store
    _catalog: LiveCatalog
    _sales: SalesRanks

    @route("GET /admin/v1/find/items", Role.ADMIN, _TYPED, _LIMIT, _SHOP)
    def find_items(self, http: HttpRequest) -> ItemMatches:
        """Items by id, SKU, `SHOP:ITEM` or words, those that `q` names exactly first."""
        (typed, limit), finder, matches = _asked(http), self._finder(), []
        catalog = finder.catalog
        for key, is_exact in finder.items(typed, _SHOP.of(http.arguments).strip(), limit).items():
            title = picture = price = brand = None
            is_available = True
            if catalog:
                title, picture, _, price, _, brand, *_ = catalog.details(
                    row := catalog.row_of(*key)
                )
                is_available = catalog.is_available(row)
            matches.append(ItemMatch(*key, is_exact, title, picture, price, brand, is_available))
        return ItemMatches(matches, self._catalog.schema.currency or None, finder.has_shops)

    @route("GET /admin/v1/find/shops", Role.ADMIN, _TYPED, _LIMIT)
    def find_shops(self, http: HttpRequest) -> ShopMatches:
        """The shops of the catalog, the live build and the sales, by parts of their ids."""
        (typed, limit), finder = _asked(http), self._finder()
        shopids = finder.shops(typed, limit)
        named = {typed} & {*shopids} or {s for s in shopids if s.casefold() == typed.casefold()}
        return ShopMatches([ShopMatch(one, one in named) for one in shopids], finder.has_shops)

    @route("GET /admin/v1/find/categories", Role.ADMIN, _TYPED, _LIMIT)
    def find_categories(self, http: HttpRequest) -> CategoryMatches:
        """Categories by the words of their ids and paths."""
        typed, limit = _asked(http)
        if not (catalog := self._catalog.value):
            return CategoryMatches([])
        tree = catalog.placements.categories
        found = tree.search(typed, limit)
        named = tree.named_by(typed) if typed else ()
        return CategoryMatches([CategoryMatch(*_names(tree, one), one in named) for one in found])

    @route("GET /admin/v1/find/people", Role.ADMIN, _TYPED, _LIMIT)
    def find_people(self, http: HttpRequest) -> PersonMatches:
        """Customers by the start of their ids in any case, or a browser by its `visitor:ID`."""
        from tinyrec_app.console.people_finder import find_people

        typed, limit = _asked(http)
        with self._opened() as database:
            found = find_people(database, self._built, typed, limit)
        named = [typed] if typed in found else [p for p in found if p.lower() == typed.lower()]
        return PersonMatches([PersonMatch(userid, userid in named) for userid in found])

    @route("GET /admin/v1/product", Role.ADMIN, _SHOP, _ITEM)
    def product(self, http: HttpRequest) -> ProductFacts:
        """All that the catalog has of one item, and whether any list can show it."""
        from tinyrec.catalog.search import look_up

        shopid, itemid, finder = _SHOP.of(http.arguments), _ITEM.of(http.arguments), self._finder()
        found = finder.with_id(shopid, itemid)
        shopid, itemid = found[0] if found else (shopid or NO_SHOP * (not finder.has_shops), itemid)
        records, categories, is_listable = [], [], True
        if catalog := finder.catalog:
            if row := catalog.row_of(shopid, itemid):
                itemid = catalog.shown(row).itemid
                with self._opened() as database:
                    records = look_up(database, shopid or NO_SHOP, itemid)
            tree, is_listable = catalog.placements.categories, catalog.is_available(row)
            own = dict.fromkeys(tree.find(name) for one in records for name in one.category)
            categories = [NamedCategory(*_names(tree, one)) for one in own if one]
        return ProductFacts(
            records[0] if records else None,
            shopid,
            itemid,
            bool(found or records),
            is_listable,
            categories,
            self._catalog.schema.currency or None,
            finder.has_shops,
        )

    @cached_property
    def _built(self) -> "LiveIds":
        from tinyrec_app.built_ids import LiveIds

        return LiveIds(self._store)

    def _finder(self) -> "ItemFinder":
        from tinyrec_app.console.item_finder import ItemFinder

        return ItemFinder(self._catalog.value, self._built.current(), self._sales.standings)

    def _opened(self) -> "closing[Database]":
        from tinyrec.storage.database.connections import Database

        return closing(Database(self._database, _TIMEOUT_SECONDS, is_frugal=True))


def _asked(http: HttpRequest) -> tuple[str, int]:
    return _TYPED.of(http.arguments).strip(), _LIMIT.of(http.arguments)


def _names(tree: "Categories", category: str) -> tuple[str, str, str]:
    return category, tree.labels[category], tree.path_of(category)
