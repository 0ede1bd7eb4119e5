"""A MySQL server that turns read-only, while its address moves to another."""

import subprocess
import time

import pytest

from tests import daemons
from tests.processes import ENVIRONMENT, TINYREC, eventually, serving
from tests.tinyrec.events.pipeline import EVENTS, count, event, lines_of
from tests.tinyrec.rules.shop import names, stock
from tests.tinyrec.storage.database.faults import FloatingAddress, new_view
from tinyrec.storage.database.errors import UnreachableError

pytestmark = pytest.mark.servers


def test_each_way_of_being_read_only_is_an_outage(sql_server):
    count(url := sql_server.new_database())
    of_transactions = "tx" if isinstance(sql_server, daemons.MariaDb) else "transaction"
    for name in ("read_only", f"{of_transactions}_read_only"):
        with sql_server.setting(name, 1), pytest.raises(UnreachableError, match=r"(?i)read.only"):
            count(url, [event("1")])


def test_a_follower_a_worker_and_a_mixer_reach_the_new_primary(tmp_path, tinyrec, mariadb):
    stock(tmp_path, old_url := mariadb.new_database())
    name, log = old_url.rpartition("/")[2], tmp_path / "events.jsonl"

    def add_to_log(identifier):
        with log.open("ab") as file:
            file.write(lines_of([event(identifier, time=int(time.time()))]))

    def counted(server):
        return server.execute(f"SELECT counted FROM {name}.event_state")[0][0]

    add_to_log("before")
    with daemons.running(daemons.MariaDb) as new, FloatingAddress(mariadb.port) as address:
        option = f"--database={old_url.replace(f':{mariadb.port}/', f':{address.port}/')}"
        new.new_database()
        new.execute(f"CREATE DATABASE {name}", f"GRANT ALL ON {name}.* TO shop@localhost")
        command = [*TINYREC, "events", "follow", log, option]
        follower = subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT)
        try:
            with serving(tmp_path, option, "--deadline=20") as server:
                eventually(lambda: counted(mariadb) == 1)
                with mariadb.setting("read_only", 1):
                    add_to_log("during")
                    assert server.send("POST", EVENTS, new_view())[0] == 503
                    new.restore(old_url, mariadb.dump(old_url))
                    address.primary = new.port
                    eventually(lambda: server.send("POST", EVENTS, new_view())[0] == 202)
                    eventually(lambda: counted(new) == 3)
                    tinyrec("rules", "hide", "--shop=1", option)
                    eventually(lambda: "1" not in dict(names(server.recommend(strategy="popular"))))
                    assert "takes no writes" in (
                        tinyrec("doctor", f"--database={old_url}", status=1).stdout
                    )
            assert follower.poll() is None
        finally:
            follower.kill()
            follower.wait()
