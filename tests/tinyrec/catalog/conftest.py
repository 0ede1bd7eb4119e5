"""A database, and a mixer's catalog that follows it."""

import pytest

from tinyrec.catalog import disk_copy
from tinyrec.catalog.disk_copy import CatalogCopy
from tinyrec.catalog.live_catalog import LiveCatalog
from tinyrec.storage.database.urls import parse_url


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/state.db"


@pytest.fixture
def live(url, tmp_path, monkeypatch):
    """It indexes only once, so that every later change is made in place."""
    monkeypatch.setattr(disk_copy, "_STALE_SHARE", 10_000)
    live = LiveCatalog(CatalogCopy(parse_url(url), str(tmp_path)))
    yield live
    live.close()
