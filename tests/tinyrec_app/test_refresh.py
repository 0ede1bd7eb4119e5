"""A server, or `build --every`, keeps the live generation fresh."""

import json
import subprocess
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest
from msgspec.structs import replace

from hbase_schema.rows import CLICKS
from tests.brute_force import Click
from tests.logs import write_tracking_log
from tests.processes import ENVIRONMENT, TINYREC, eventually, serving
from tests.slow import hbase_and_mysql_on_release
from tests.tinyrec.events.pipeline import count, event
from tests.tinyrec.sales.shops import NOON
from tinyrec.storage.stores.urls import open_store


class Shop:
    def __init__(self, folder, tinyrec, store_url):
        self._tinyrec, self.store = tinyrec, open_store(store_url)
        self._options, self._url = (
            [f"--store={store_url}"],
            f"sqlite:///{folder}/tinyrec-data/state.db",
        )

    @property
    def catalog(self):
        return self.store.catalog(CLICKS)

    def visit(self, items, gap=1):
        views = [
            event(f"{items}{n}", time=NOON + gap * n, items=item, visitorid=items)
            for n, item in enumerate(items)
        ]
        count(self._url, views)

    def make_due(self):
        def older(catalog):
            hours = timedelta(hours=2)
            generations = tuple(
                replace(g, built_at=g.built_at - hours) for g in catalog.generations
            )
            refresh = catalog.refresh and replace(
                catalog.refresh, started_at=catalog.refresh.started_at - hours
            )
            return replace(catalog, generations=generations, refresh=refresh)

        self.store.update_catalog(CLICKS, older)

    def an_hour_on(self, *options, status=0):
        self.make_due()
        return json.loads(
            self.run(
                "build", "--every=1h", "--once", "--json", "--puts", *options, status=status
            ).stdout
        )

    def run(self, *arguments, status=0):
        return self._tinyrec(*arguments, *self._options, status=status)

    def pairs(self):
        rows = (line.split(",") for line in self.run("export").stdout.splitlines()[1:])
        return {row[1] + row[3] for row in rows if row[1] < row[3]}


@pytest.fixture
def shop(tmp_path, tinyrec, store_url):
    return Shop(tmp_path, tinyrec, store_url)


@pytest.fixture
def log(tmp_path):
    return write_tracking_log(tmp_path / "log", [Click("1", "3", item, NOON) for item in "XY"])


@hbase_and_mysql_on_release
def test_it_builds_only_when_it_is_time_and_there_is_enough_that_is_new(
    tmp_path, tinyrec, any_store
):
    shop = Shop(tmp_path, tinyrec, any_store)
    shop.visit("A")
    assert shop.an_hour_on()["outcome"] == "too little data"
    shop.visit("AB")
    assert (shop.an_hour_on()["outcome"], shop.pairs()) == ("built", {"AB"})
    assert shop.an_hour_on()["outcome"] == "nothing new"
    shop.visit("CD")
    assert "No build is due" in shop.run("build", "--every=1h", "--once").stderr
    assert (shop.an_hour_on()["outcome"], shop.pairs()) == ("built", {"AB", "CD"})
    shop.run("rollback")
    assert (shop.an_hour_on()["outcome"], shop.pairs()) == ("nothing new", {"AB"})


def test_it_keeps_the_files_and_the_settings_of_the_live_generation(shop, log, tmp_path):
    (tmp_path / "orders.csv").write_text(
        f"No,shop,item,time\n1,3,P,{NOON - 86_400}\n1,3,Q,{NOON - 86_400}\n"
    )
    shop.run("build", log, "--orders=orders.csv", "--order-columns=order=No", "--window=10")
    assert shop.an_hour_on()["outcome"] == "nothing new"
    shop.visit("AB")
    shop.visit("CD", gap=20)
    log.write_text(log.read_text() * 2)
    assert (shop.an_hour_on()["outcome"], shop.pairs()) == ("built", {"XY", "PQ", "AB"})


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda log: log.unlink(), "cannot be read"),
        (lambda log: log.write_text(log.read_text()[:-9]), "cut short or replaced"),
        (lambda log: log.write_text(log.read_text().replace("X", "Z")), "cut short or replaced"),
    ],
)
def test_it_refuses_to_do_without_a_file_until_a_build_says_so(shop, log, harm, cause):
    shop.run("build", log)
    shop.visit("ABCD")
    harm(log)
    ended = shop.an_hour_on(status=1)
    assert (ended["outcome"], cause in ended["message"], shop.pairs()) == ("refused", True, {"XY"})
    assert cause in shop.run("doctor").stdout
    shop.run("build", "--min-share=0")
    assert cause not in shop.run("doctor").stdout


def test_it_refuses_where_the_files_are_unknown_or_the_guards_say_no(shop, log):
    shop.visit("ABCDEFGH")
    shop.run("build")
    shop.run("people", "forget", "--visitor", "ABCDEFGH")
    shop.visit("AB")
    assert "under 50%" in shop.an_hour_on(status=1)["message"]
    shop.run("build", log, "--min-share=0")
    shop.store.update_catalog(
        CLICKS,
        lambda c: replace(c, generations=tuple(replace(g, settings={}) for g in c.generations)),
    )
    assert "does not say which files" in shop.an_hour_on(status=1)["message"]


def test_with_paths_it_runs_on_and_takes_in_new_files(shop, tmp_path, log):
    (tmp_path / "logs").mkdir()
    log.rename(tmp_path / "logs/1")
    command = [*TINYREC, "build", "logs", "--every=1s"]
    with psutil.Popen(
        command, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            first = eventually(lambda: shop.catalog.live_id, 60)
            assert process.nice() >= 10
            write_tracking_log(
                tmp_path / "more", [Click("2", "3", item, NOON) for item in "VW"]
            ).rename(tmp_path / "logs/2")
            eventually(lambda: shop.catalog.live_id != first, 60)
        finally:
            process.terminate()
    assert (process.returncode, shop.pairs()) == (0, {"XY", "VW"})


def _builds(server):
    with suppress(psutil.NoSuchProcess):
        return [
            one
            for mixer in server.children("mixer")
            for one in mixer.children()
            if "--once" in one.cmdline()
        ]


def test_two_servers_build_once_and_a_killed_build_shows_everywhere(shop, tmp_path, log):
    shop.run("build", log)
    shop.visit("AB")
    with serving(tmp_path, "--deadline=20") as server:
        with shop.store.build_lock(CLICKS, lambda: None):
            shop.make_due()
            eventually(
                lambda: (refresh := shop.catalog.refresh) and refresh.outcome == "running", 60
            )
            [build] = eventually(lambda: _builds(server))
            assert build.nice() >= 10
            build.kill()
            eventually(lambda: server.metric("tinyrec_rebuild_failed") == 1)
        assert (
            "killed by signal 9"
            in server.get("/admin/v1/generations/clicks")[1]["refresh"]["message"]
        )
        assert "killed by signal 9" in shop.run("doctor", status=1).stdout
        assert server.recommend(shopid="3", itemid="X")["items"]
    shop.make_due()
    with serving(tmp_path, "--deadline=20") as one, serving(tmp_path, "mixer") as other:
        eventually(lambda: one.recommend(shopid="3", itemid="A")["items"], 60)
        eventually(lambda: _builds(one) == _builds(other) == [])
        eventually(lambda: other.metric("tinyrec_rebuild_failed") == 0)
    assert (len(shop.catalog.generations), shop.catalog.refresh.outcome) == (2, "built")
