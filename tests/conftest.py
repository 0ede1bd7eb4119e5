import gc
from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from tests import clusters, daemons, processes
from tests.logs import WORKED_EXAMPLE, write_tracking_log
from tests.slow import server_on_release

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Share the tests among the workers: a file at a time, but all those on HBase to one worker."""

    def group_of(item):
        store = _parameters_of(item).get("any_store")
        is_on_hbase = "cluster" in item.fixturenames or store == "hbase"
        return "hbase" if is_on_hbase else item.module.__name__

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    _leave_later_seeds_to_release(items)
    # The longest go first, so that no worker is left with one at the end.
    items.sort(key=lambda item: (group_of(item) != "hbase", "public_data" not in item.nodeid))


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the modules and tests again


def _parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _leave_later_seeds_to_release(items):
    """CI runs only the first seed of a test on a real server. A release runs the others."""
    first_seeds = {}
    for item in items:
        seed = _parameters_of(item).get("seed")
        is_on_server = item.get_closest_marker("servers") is not None
        if is_on_server and first_seeds.setdefault(item.function, seed) != seed:
            item.add_marker(pytest.mark.release)


def _on_servers(*names):
    return [pytest.param(name, marks=pytest.mark.servers) for name in names]


# What runs on any database runs on MariaDB for every change, and on the others for a release.
_ON_MYSQL = server_on_release("mysql")
_ON_POSTGRESQL = server_on_release("postgresql")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with clusters.running(tmp_path_factory.mktemp("hadoop") / "a cluster") as running:
        yield running


@pytest.fixture(scope="session")
def mariadb():
    with daemons.running(daemons.MariaDb) as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with daemons.running(daemons.MySql) as server:
        yield server


@pytest.fixture(scope="session")
def postgresql():
    with daemons.running(daemons.PostgreSql) as server:
        yield server


@pytest.fixture(params=[*_on_servers("mariadb", "mysql"), _ON_POSTGRESQL])
def any_sql_server(request):
    """Each server that can be the database, or a source."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=_on_servers("mariadb", "mysql"))
def sql_server(request):
    """MariaDB, and then Oracle's MySQL, which can also be the store."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def kafka():
    with daemons.running(daemons.Kafka) as server:
        yield server


@pytest.fixture
def redis_server():
    with daemons.running(daemons.Redis) as server:
        yield server


@pytest.fixture(params=["sqlite", *_on_servers("mariadb"), _ON_MYSQL, _ON_POSTGRESQL])
def new_database(request, tmp_path):
    """Gives the URL of another empty database each time."""
    if request.param != "sqlite":
        return request.getfixturevalue(request.param).new_database
    numbers = count()
    return lambda: f"sqlite:///{tmp_path}/data/{next(numbers)}.db"


@pytest.fixture(params=["sqlite", *_on_servers("hbase", "mariadb"), _ON_MYSQL])
def any_store(request, tmp_path):
    """The URL of an empty store."""
    if request.param == "hbase":
        return request.getfixturevalue("cluster").new_store()
    if request.param != "sqlite":
        return request.getfixturevalue(request.param).new_database()
    return f"sqlite:///{tmp_path}/a b?#%/store.db"


@pytest.fixture
def tinyrec(tmp_path):
    """Run the command in the test's folder."""
    return partial(processes.run, tmp_path)


@pytest.fixture
def example_log(tmp_path):
    return write_tracking_log(tmp_path / "example.jsonl", WORKED_EXAMPLE)


@pytest.fixture
def store_url(tmp_path):
    """Where the command puts its store when run in the test's folder."""
    return f"sqlite:///{tmp_path}/tinyrec-data/store.db"
