"""Experiments on running servers, from the command line and over HTTP."""

import json
import time
from collections import Counter
from functools import partial

import pytest

from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, event, lines_of
from tests.tinyrec.rules.shop import NOW, names, stock

ITEM = {"shopid": "1", "itemid": "7"}
PAIR = [{"name": "a"}, {"name": "b", "options": {"limit": 2}}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("experiments"))
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--deadline=20", NOW) as running:
        yield running


def start(server, name, variants=PAIR, **more):
    server.send("PUT", f"/admin/v1/slots/{name}", {"limit": 5})
    design = {"name": name, "slot": name, "variants": variants} | more
    return server.send("POST", "/admin/v1/experiments", design)


def variant_of(server, slot, **who):
    return server.recommend(slot=slot, **ITEM, **who)["tracking"]["variant"]


def test_from_start_to_promotion(folder, server):
    command = partial(run, folder, "experiments")
    run(folder, "slots", "set", "home", "--limit=5")
    variants = ["control", "popular:strategy=popular,limit=3", "holdout:off"]
    command("start", "x", "--slot=home", "--split=2,1,1", *(f"--variant={v}" for v in variants))
    eventually(
        lambda: (
            "tracking" in (r := server.ask(slot="home", visitorid="v", **ITEM)[1])
            and r["tracking"]["variant"]
        )
    )

    events, sizes = [], Counter()
    shows = {"control": ("degree", 5), "popular": ("popular", 3), "holdout": ("degree", 0)}
    for person in map(str, range(200)):
        reply = server.recommend(slot="home", visitorid=person, limit=9, **ITEM)
        tracking = reply["tracking"]
        assert (tracking["strategy"], len(reply["items"])) == shows[tracking["variant"]]
        sizes[tracking["variant"]] += 1
        events.append(event(person, "assignment", time.time(), visitorid=person, **tracking))
    assert 70 < sizes["control"] < 130
    assert server.send("POST", EVENTS, lines_of(events))[0] == 202

    def users():
        return {v["name"]: v["users"] for v in server.get("/api/v1/experiments/x")[1]["variants"]}

    eventually(lambda: users() == sizes)
    shown = json.loads(command("show", "x", "--json").stdout)
    assert shown | {"as_of": 0} == server.get("/api/v1/experiments/x")[1] | {"as_of": 0}
    assert "all revenue per person" in command("show", "x").stdout

    for change in (["set", "home", "--limit=6"], ["remove", "home"]):
        assert "x is running on home; stop it" in run(folder, "slots", *change, status=2).stderr
    assert "has no variant 'b'" in command("stop", "x", "--promote=b", status=2).stderr
    warning = command("stop", "x", "--promote=popular").stderr
    assert "popular did not win. It was stopped with no winner" in warning
    eventually(lambda: variant_of(server, "home", visitorid="v") is None)
    assert names(server.recommend(slot="home")) == names(server.recommend(strategy="popular"))[:3]
    assert command("list").stdout.splitlines()[1].endswith("popular")
    assert users() == sizes


def test_a_variant_holds_through_a_login_and_on_another_server(folder, server):
    assert start(server, "stable")[0] == 200
    before = [variant_of(server, "stable", visitorid=n) for n in range(40)]
    assert set(before) == {"a", "b"}
    with serving(folder, "--deadline=20") as other:
        assert [variant_of(other, "stable", visitorid=n, userid=n + 1) for n in range(40)] == before
    assert [variant_of(server, "stable", userid=n) for n in range(40)] == before
    stranger = server.recommend(slot="stable", **ITEM)
    assert (stranger["tracking"]["experiment"], len(stranger["items"])) == (None, 5)


def test_a_slot_that_is_off_shows_nothing_and_says_so(server):
    server.send("PUT", "/admin/v1/slots/dark", {"off": True})
    reply = server.recommend(slot="dark", explain="true")
    assert (reply["items"], reply["notes"]) == ([], ["The slot is off."])
    assert server.get("/admin/v1/trace?slot=dark")[1]["lists"] == {}


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"variants": PAIR[:1]}, "2 to 10 variants"),
        ({"variants": [PAIR[0]] * 2}, "two variants have one name"),
        ({"variants": [*PAIR, {"name": "<c>"}]}, "cannot name a variant"),
        ({"variants": [*PAIR, {"name": "1.0"}]}, "would drop its '.0'"),
        ({"variants": [*PAIR, {"name": "c", "weight": 0}]}, "weight"),
        ({"variants": [*PAIR, {"name": "c", "options": {"size": 1}}]}, "'size' is not an option"),
        ({"variants": [*PAIR, {"name": "c", "options": {"limit": 51}}]}, "c has a wrong option"),
        (
            {"variants": [*PAIR, {"name": "c", "options": {"off": True}}], "metric": "clicks"},
            "is off",
        ),
        ({"variants": [*PAIR, {"name": "Control"}]}, "put the one of that name first"),
        ({"variants": [*PAIR, {"name": "session"}]}, "Give it strategy=session"),
        ({"metric": "orders"}, "metric"),
        ({"slot": "unknown"}, "there is no slot"),
    ],
)
def test_a_wrong_design_is_refused(server, design, words):
    status, reply = start(server, "wrong", **design)
    assert status in (400, 404)
    assert words in reply["error"]["message"]
    assert server.get("/api/v1/experiments/wrong")[0] == 404


def test_a_slot_has_one_at_a_time_and_a_name_is_used_once(server):
    assert start(server, "once")[0] == 200
    assert "once is running" in start(server, "second", slot="once")[1]["error"]["message"]
    stopped = server.send("POST", "/admin/v1/experiments/once/stop")[1]
    assert "has been used" in start(server, "once")[1]["error"]["message"]
    later = server.send("POST", "/admin/v1/experiments/once/stop", {"promote": "b"})[1]
    assert later == stopped | {"promoted": "b"}
    assert len(server.recommend(slot="once", **ITEM)["items"]) == 2
