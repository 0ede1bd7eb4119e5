import sys
from pathlib import Path

import pytest

from tests.browsers import *  # noqa: F403

# It is a distribution of its own, which the server's environment does not install.
sys.path.insert(0, str(Path(__file__).parents[2] / "clients/python"))

from tests.clients.faulty_proxy import FaultyProxy
from tests.clients.shop import Shop, site_serving


@pytest.fixture(scope="package")
def site():
    """The origin of a shop's pages, which serves the module."""
    with site_serving() as origin:
        yield origin


@pytest.fixture(scope="package")
def shop(tmp_path_factory, site):
    with Shop.running(tmp_path_factory.mktemp("shop"), site) as running:
        yield running


@pytest.fixture
def proxy(shop):
    with FaultyProxy(shop.address) as running:
        yield running
