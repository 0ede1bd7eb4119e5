"""The HTTP routes that change the catalog, search it, and show its items."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import Struct

from tinyrec.catalog.item_records import MAX_UPDATES, ItemRecord, ItemUpdate
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.ids import Item
from tinyrec.readers.errors import InputError
from tinyrec.serving.access import SHOP_SERVER, Access, Role
from tinyrec.serving.arguments import Number, Repeated, Text, invalid
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.database.urls import Url

if TYPE_CHECKING:
    from tinyrec.catalog.catalog import Catalog
    from tinyrec.storage.database.connections import Database

ITEMS_TO_LOOK_UP = Repeated("item", "SHOP:ITEM, or :ITEM for any shop's.")

_TIMEOUT_SECONDS = 30
_WORDS = Text(
    "q", "Words, or parts of words, of an id, SKU, title or brand.", 512, is_required=True
)
_LIMIT = Number("limit", "The most items to give.", 20, 1, 1000)


class ItemDetails(Struct, frozen=True):
    title: str | None = None
    picture: str | None = None
    link: str | None = None
    price: float | None = None
    old_price: float | None = None
    brand: str | None = None
    category: str | None = None
    available: bool = True


class DetailsReply(Struct, frozen=True, omit_defaults=True):
    items: list[ItemDetails]
    currency: str | None = None


class FoundItems(Struct, frozen=True):
    items: list[ItemRecord]


class StoredItems(Struct, frozen=True):
    added: int
    changed: int
    items: int
    """All that the catalog now has."""


@dataclass(frozen=True)
class CatalogRoutes:
    """SQL and the readers are imported at their first use, since they are large."""

    _url: Url
    _catalog: LiveCatalog
    _access: Access
    _on_change: Callable[[], None]

    @route("PUT /api/v1/items", SHOP_SERVER, body=list[ItemUpdate], takes_large_bodies=True)
    def put_items(self, http: HttpRequest) -> StoredItems:
        """Change the fields that are given, all or nothing. Null clears a field."""
        from tinyrec.catalog.json_updates import store_updates

        self._access.check_origin(http.headers)
        try:
            with self._opened() as database:
                counts, items = store_updates(http.body, database, MAX_UPDATES)
        except InputError as error:
            raise invalid(str(error)) from None
        self._on_change()
        return StoredItems(counts.added, counts.changed, items)

    @route("GET /admin/v1/items", Role.ADMIN, _WORDS, _LIMIT)
    def search_items(self, http: HttpRequest) -> FoundItems:
        """The items that have all of some words, best first, with every field."""
        from tinyrec.catalog.search import search

        words, limit = _WORDS.of(http.arguments), _LIMIT.of(http.arguments)
        with self._opened() as database:
            return FoundItems(search(database, words, limit, self._catalog.value))

    @route("GET /admin/v1/details", Role.ADMIN, ITEMS_TO_LOOK_UP)
    async def details(self, http: HttpRequest) -> DetailsReply:
        """The details of some items, in order."""
        return look_up(self._catalog.value, http)

    def _opened(self) -> "closing[Database]":
        from tinyrec.storage.database.connections import Database

        return closing(Database(self._url, _TIMEOUT_SECONDS, is_frugal=True))


def look_up(catalog: "Catalog | None", http: HttpRequest) -> DetailsReply:
    items = [Item.parse(item, "item") for item in ITEMS_TO_LOOK_UP.of(http.arguments)]
    if catalog is None:
        return DetailsReply([ItemDetails()] * len(items))
    rows = (
        catalog.row_of(*item) if item.shopid else catalog.row_in_any_shop(item.itemid)
        for item in items
    )
    details = [ItemDetails(*catalog.details(row)[:-1], catalog.is_available(row)) for row in rows]
    return DetailsReply(details, catalog.state.schema.currency or None)
