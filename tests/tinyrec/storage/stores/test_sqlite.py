import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.brute_force import BruteForce
from tests.logs import WORKED_EXAMPLE
from tests.processes import serving
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.urls import open_store


@pytest.mark.parametrize(
    "release",
    sorted(Path(__file__).with_name("released").iterdir()),
    ids=lambda folder: folder.name,
)
def test_a_store_from_any_release_still_serves(tmp_path, release):
    """Each folder holds the worked example as one format wrote it. Never make them again."""
    shutil.copytree(release, tmp_path / "tinyrec-data")
    query = {"itemid": "B", "shopid": "3", "userid": "1"}
    with serving(tmp_path) as server:
        assert server.recommend(**query) == BruteForce(WORKED_EXAMPLE).recommend(**query)


def test_reading_creates_nothing(store_url, tmp_path):
    open_store(store_url).catalog("clicks")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE orders (id)", "not a tinyrec store"),
        ("CREATE TABLE catalogs (dataset, catalog); PRAGMA user_version = 2", "later tinyrec"),
    ],
)
def test_a_database_that_is_not_ours_to_write_is_left_alone(tmp_path, script, cause):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.executescript(script)
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(StoreError, match=cause):
        open_store(f"sqlite:///{tmp_path}/db").update_catalog("clicks", lambda catalog: catalog)
    assert (tmp_path / "db").read_bytes() == before
