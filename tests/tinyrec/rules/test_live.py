"""How soon a change holds on every mixer, and what holds while the database is away."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import eventually, serving
from tests.tinyrec.rules.shop import NOW, names, spelled, stock
from tests.tinyrec.sales.shops import opened
from tinyrec.rules.kinds import Hide
from tinyrec.rules.stored_rules import editing, read_rulebook
from tinyrec.serving.errors import ServiceError

PROMISED_SECONDS = 5
QUERIES = [
    {"itemid": "7", "shopid": "1"},
    {"userid": "user3"},
    {"strategy": "session", "recent": "1:7"},
    {"strategy": "popular"},
    {"strategy": "bestsellers"},
    {"itemid": "unknown", "shopid": "2", "fill": "true"},
]


def test_two_mixers_drop_a_hidden_item_under_every_strategy_and_bring_it_back(
    tmp_path, tinyrec, new_database
):
    stock(tmp_path, url := new_database())
    options = (f"--database={url}", "--deadline=20", NOW)
    with serving(tmp_path, *options) as one, serving(tmp_path, *options) as other:

        def lists():
            return [names(server.recommend(**q)) for server in (one, other) for q in QUERIES]

        before = lists()
        firsts = {listed[0] for listed in before}
        tinyrec("rules", "hide", *map(spelled, firsts), options[0])
        eventually(lambda: all(map(firsts.isdisjoint, lists())), PROMISED_SECONDS)
        for old, new in zip(before, lists(), strict=True):
            kept = [name for name in old if name not in firsts]
            assert new[: len(kept)] == kept
        tinyrec("rules", "unhide", *map(spelled, firsts), options[0])
        eventually(lambda: lists() == before, PROMISED_SECONDS)

        one.send("POST", "/admin/v1/rules", {"add": [{"kind": "hide_shop", "shopid": "1"}]})
        assert "1" not in dict(names(one.recommend(strategy="popular")))
        eventually(lambda: "1" not in dict(names(other.recommend(**QUERIES[3]))), PROMISED_SECONDS)


@contextmanager
def _away(url, request):
    if not url.startswith("sqlite"):
        with request.getfixturevalue(request.node.callspec.params["new_database"]).away():
            yield
        return
    file = Path(url.removeprefix("sqlite:///"))
    file.rename(aside := file.with_suffix(".aside"))
    file.write_text("This is no database." * 100)
    yield
    aside.replace(file)


def test_the_last_known_rules_stay_while_the_database_is_away(
    tmp_path, tinyrec, new_database, request
):
    stock(tmp_path, url := new_database())
    options = (f"--database={url}", "--deadline=20")
    tinyrec("slots", "set", "home", "--strategy=popular", options[0])
    tinyrec("rules", "hide", "--shop=1", options[0])
    with serving(tmp_path, *options) as server:
        expected = names(server.recommend(slot="home"))
        with _away(url, request):
            eventually(lambda: "cannot read the rules" in server.output)
            assert names(server.recommend(slot="home")) == expected
            status, reply = server.send("POST", "/admin/v1/rules", {"add": []})
            assert (status, reply["error"]["code"]) == (503, "unavailable")
            with serving(tmp_path, *options) as late:
                assert names(late.recommend(slot="home")) == expected
            with serving(tmp_path, *options, "--rules-copy=elsewhere") as new:
                assert new.ask(strategy="popular")[0] == 503
                assert (new.ask(slot="home")[0], new.get("/readyz")[0]) == (503, 503)
        tinyrec("rules", "unhide", "--shop=1", options[0])
        eventually(lambda: "1" in dict(names(server.recommend(slot="home"))))
        assert "1" not in dict(expected)


def test_rules_outlive_a_missing_file_and_follow_a_restore(tmp_path, tinyrec):
    stock(tmp_path)
    tinyrec("database", "backup", "before.db")
    tinyrec("rules", "category", "mugs")
    with serving(tmp_path, "--deadline=20") as server:
        mugs = names(server.recommend(strategy="popular"))
        for file in tmp_path.glob("tinyrec-data/state.db*"):
            file.unlink(missing_ok=True)
        eventually(lambda: "missing or empty" in server.output)
        eventually(lambda: server.recommend(strategy="popular")["degraded"] == ["rules", "catalog"])
        assert "missing or empty" in tinyrec("rules", "hide", "1:7", status=1).stderr
        assert server.send("POST", "/admin/v1/rules", {"add": []})[0] == 503
        assert names(server.recommend(strategy="popular")) == mugs
        tinyrec("database", "restore", "before.db")
        eventually(lambda: names(server.recommend(strategy="popular")) != mugs)


def test_writers_at_once_lose_nothing(new_database):
    url = new_database()

    def hide(number):
        with opened(url) as database, editing(database) as rulebook:
            time.sleep(0.01)
            rulebook.change(add=[Hide(f"{number}-{n}") for n in range(500)])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(hide, range(12)))
    with opened(url) as database:
        assert len(read_rulebook(database).rules) == 6000
        with pytest.raises(ServiceError), editing(database) as rulebook:
            rulebook.change(add=[Hide("x")], remove=[Hide("1-1", slot="none")])
        assert len(read_rulebook(database).rules) == 6000
