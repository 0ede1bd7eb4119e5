"""A failover: the former primary stays up, read-only, and its address leads to another server."""

import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

from tests.daemons import PASSWORD
from tests.processes import ENVIRONMENT, TINYREC, eventually
from tests.tinyrec.sales.shops import NOON, execute, stored
from tests.tinyrec.storage.shop_tables.tables import sales_follower
from tests.tinyrec.storage.stores.test_contract import publish, value
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.urls import open_store

pytestmark = pytest.mark.servers
TABLE = "CREATE TABLE sold (id INT PRIMARY KEY, ts BIGINT, sku TEXT)"


class Forwarder:
    """One address that leads to either of two servers, as a name or a virtual IP address does.

    A connection stays with the server that it first reached.
    """

    def __init__(self, target_port):
        self.target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for one in self._sockets:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [near, far]
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class Pair:
    """MariaDB is the primary, until MySQL takes over. Nothing is replicated."""

    def __init__(self, mariadb, mysql, address):
        self._former, self._next, self._address = mariadb, mysql, address
        self.old = mariadb.new_database()
        name = self.old.rpartition("/")[2]
        mysql.execute(
            f"CREATE DATABASE {name}",
            f"CREATE USER IF NOT EXISTS shop@localhost IDENTIFIED BY '{PASSWORD}'",
            f"GRANT ALL ON {name}.* TO shop@localhost",
        )
        self.new = self.old.replace(f":{mariadb.port}/", f":{mysql.port}/")
        self.url = self.old.replace(f":{mariadb.port}/", f":{address.port}/")

    @contextmanager
    def failed_over(self):
        with self._former.setting("read_only", "ON"):
            self._address.target_port = self._next.port
            yield


@pytest.fixture
def pair(mariadb, mysql):
    with closing(Forwarder(mariadb.port)) as address:
        yield Pair(mariadb, mysql, address)


def test_the_store_s_next_write_goes_to_the_new_primary(pair):
    store = open_store(pair.url)
    publish(open_store(pair.old), b"old")
    publish(open_store(pair.new), b"new")
    assert value(store) == b"old"
    with pair.failed_over():
        store.update_catalog("things", lambda catalog: catalog)
        assert value(store) == b"new"


def test_a_store_that_only_reads_moves_too(pair, monkeypatch):
    monkeypatch.setattr("tinyrec.storage.stores.mysql_server._RECONNECT_SECONDS", 0, raising=False)
    store = open_store(pair.url)
    publish(open_store(pair.old), b"old")
    publish(open_store(pair.new), b"new")
    assert value(store) == b"old"
    with pair.failed_over():
        assert value(store) == b"new"


def test_a_store_that_stays_read_only_says_so_and_still_reads(sql_server):
    publish(store := open_store(sql_server.new_database()), b"v")
    with sql_server.setting("read_only", "ON"):
        with pytest.raises(StoreError, match="read-only"):
            store.update_catalog("things", lambda catalog: catalog)
        assert value(store) == b"v"


def test_a_follower_moves_to_its_source_s_new_primary(pair, url, monkeypatch):
    monkeypatch.setattr("tinyrec.storage.shop_tables.table._RECONNECT_SECONDS", 0, raising=False)
    for shop in pair.old, pair.new:
        execute(shop, TABLE, f"INSERT INTO sold VALUES (1, {NOON}, 'before')")
    with sales_follower(pair.url, url) as pull:
        pull()
        with pair.failed_over():
            execute(pair.new, f"INSERT INTO sold VALUES (2, {NOON}, 'after')")
            pull()
    assert [item for _, _, item, _ in stored(url)] == ["after", "before"]


def test_a_running_follower_stores_again_what_the_new_primary_lacks(pair, url, monkeypatch):
    monkeypatch.setattr("tinyrec.storage.database.drivers.RECONNECT_SECONDS", 0)
    execute(url, TABLE, f"INSERT INTO sold VALUES (1, {NOON}, 'replicated')")
    with sales_follower(url, pair.new) as pull:
        pull()
    with sales_follower(url, pair.url) as pull:
        execute(url, f"INSERT INTO sold VALUES (2, {NOON}, 'lost')")
        pull()
        with pair.failed_over():
            pull()
    assert [item for _, _, item, _ in stored(pair.new)] == ["lost", "replicated"]


def test_a_follower_that_starts_on_a_read_only_server_waits(tmp_path, any_sql_server):
    shop, url, log = any_sql_server.new_database(), any_sql_server.new_database(), tmp_path / "log"
    execute(shop, TABLE, f"INSERT INTO sold VALUES (1, {NOON}, 'A')")
    options = [f"--source={shop}", "--table=sold", f"--database={url}", "--interval=0.1"]
    command = [*TINYREC, "sales", "follow", *options]
    with log.open("w") as out, ExitStack() as read_only:
        read_only.enter_context(any_sql_server.read_only())
        with subprocess.Popen(command, env=ENVIRONMENT, stdout=out, stderr=out) as follower:
            try:
                eventually(lambda: "read-only" in log.read_text())
                read_only.close()
                eventually(lambda: "Ctrl-C" in log.read_text() or follower.poll() is not None)
            finally:
                follower.terminate()
    assert follower.returncode == 0, log.read_text()
    assert len(stored(url)) == 1
