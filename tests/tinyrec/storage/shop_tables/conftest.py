import pytest

from tinyrec.storage.shop_tables import puller


@pytest.fixture
def url(tmp_path):
    """Of tinyrec's own database."""
    return f"sqlite:///{tmp_path}/state.db"


@pytest.fixture
def shop(tmp_path):
    return f"sqlite:///{tmp_path}/shop.db"


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(puller, "_OPEN_ROWS", 3)
    monkeypatch.setattr(puller, "_SETTLED_ROWS", 8)
