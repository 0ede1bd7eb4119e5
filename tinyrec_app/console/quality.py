"""The admin route that says how good the builds are, and how full the slots."""

from dataclasses import dataclass

from mixer.slot_fills import SlotFills
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.storage.database.urls import Url
from tinyrec.storage.stores.store import Store


@dataclass(frozen=True)
class QualityRoutes:
    _database: Url
    _store: Store
    _catalog: LiveCatalog
    _fills: SlotFills
