"""The admin routes behind the console's pickers: items, shops, categories and people by name."""

from dataclasses import dataclass

from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.sales.service import SalesRanks
from tinyrec.storage.database.urls import Url
from tinyrec.storage.stores.store import Store


@dataclass(frozen=True)
class LookupRoutes:
    _database: Url
    _store: Store
    _catalog: LiveCatalog
    _sales: SalesRanks
