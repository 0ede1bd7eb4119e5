"""The places that a backup is made from, or restored to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tinyrec.storage.database.connections import Database
from tinyrec.storage.stores.store import Store


@dataclass(frozen=True, kw_only=True)
class ShopData:
    database: Database
    store: Store
    secrets: Mapping[str, Path]
    """The file of each secret, by its name. It may be missing."""
    settings: Path

    @property
    def restored_settings(self) -> Path:
        """A backup's settings name the old database and store, so they never take effect unread."""
        return self.settings.with_suffix(".restored.toml")
