import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.brute_force import BruteForce, Click
from tests.jobs import build_into, click_job
from tests.logs import MIDNIGHT, WORKED_EXAMPLE
from tests.mixer.strategies.brute_force import Event, Strategies
from tests.mixer.strategies.shops import (
    THEMED_QUERIES,
    WEIGHTS,
    busy_shop,
    themed_shop,
    write_events,
)
from tests.mixer.strategies.system import spelled, strategy_queries
from tests.processes import eventually, run, serving
from tests.tinyrec_app.answers import assert_same_strategies
from tinyrec.ranking.lists import BUILT_STRATEGIES

LOG = busy_shop(seed=7)
LOG += [Event("odd", "a:b\\", item, MIDNIGHT + n) for n, item in enumerate(["c:d", "e\\"])]
# One user goes on from the hub to each of these, and only the weights tell them apart.
for kind in ("click", "cart", "buy"):
    LOG += [Event(kind, "w", "hub", MIDNIGHT), Event(kind, "w", f"z-{kind}", MIDNIGHT + 1, kind)]
EXPECTED = Strategies(LOG, WEIGHTS)
DEGREES = BruteForce([Click(*event[:4]) for event in LOG if event.event == "click"])
RELEASED = Path(__file__).parents[2] / "tinyrec/storage/stores/released"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("strategies")


@pytest.fixture(scope="module")
def weights(folder):
    options = ("--event-weights=CART=2.5, buy=5", "--json")
    built = run(folder, "build", write_events(folder / "log", LOG), *options)
    return json.loads(built.stdout)["session"]["weights"]


@pytest.fixture(scope="module")
def server(folder, weights):
    # So small a cache is emptied again and again.
    with serving(folder, "--deadline=20", "--cache=100KiB") as running:
        yield running


def _names(reply):
    return [(item["shopid"], item["itemid"]) for item in reply["items"]]


def _sources(reply):
    return [item["source"] for item in reply["items"]]


def test_session_lists_equal_brute_force(server, weights):
    rng, lately = random.Random(0), EXPECTED.lately()
    for _ in range(60):
        start = rng.randrange(len(LOG))
        events = LOG[start : start + rng.choice([1, 2, 3, 9])]
        events += rng.choices([*events, Event("", "1", "new", 0)], k=rng.randrange(3))
        visit = [((e.shop, e.item), WEIGHTS.get(e.event, 1)) for e in events]
        expected = EXPECTED.chances(visit, weights, lately)
        recent = {"recent": list(map(spelled, events)), "recent_event": [e.event for e in events]}
        reply = server.recommend(strategy="session", **recent)
        scores = [item["score"] for item in reply["items"]]
        assert scores == pytest.approx([expected[name] for name in _names(reply)], abs=2e-6)
        assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:50], abs=2e-6)


def test_a_list_is_the_same_in_any_batch(server):
    queries = [query for query in strategy_queries(LOG) if "recent" in query or "userid" in query]
    alone = [server.recommend(**query) for query in queries]
    with ThreadPoolExecutor(32) as pool:
        crowded = list(pool.map(lambda query: server.recommend(**query, limit=49), queries))
    assert [reply["items"] for reply in crowded] == [reply["items"][:49] for reply in alone]


def test_the_visit_is_recent_or_else_the_stored_clicks_and_ends_with_the_item(server):
    def session(**query):
        return server.recommend(strategy="session", **query)

    stored = EXPECTED.trails["user3"][-50:]
    assert {event.event for event in stored} > {"click"}
    recent, events = list(map(spelled, stored)), [event.event for event in stored]
    assert session(userid="user3") == session(recent=recent, recent_event=events)
    assert session(userid="user3") != session(recent=recent)
    assert session(userid="user3", recent="1:7") == session(itemid="7", shopid="1")
    assert session(recent=["2:a", "1:7"], itemid="7", shopid="1") == session(recent=["2:a", "1:7"])
    assert session(userid="user3", itemid="new", shopid="1") == session(
        recent=[*recent, "1:new"], recent_event=[*events, ""]
    )
    assert session(recent=["s:i1"] * 100 + ["1:7"] * 50) == session(recent=["1:7"] * 50)
    assert session() == session(userid="nobody") == {"items": [], "degraded": []}


def test_an_order_counts_for_more_than_a_cart_and_a_cart_than_a_click(server):
    reply = server.recommend(strategy="session", recent="w:hub", exclude="w:hub")
    assert _names(reply) == [("w", "z-buy"), ("w", "z-cart"), ("w", "z-click")]
    assert _names(server.recommend(itemid="hub", shopid="w")) == [("w", "z-click")]


def test_a_shop_may_hold_a_colon_or_a_backslash(server):
    reply = server.recommend(strategy="session", recent=r"a\:b\\:c:d", exclude=r"a\:b\\:c:d")
    assert _names(reply) == [("a:b\\", "e\\")]


@pytest.mark.parametrize("shop", [None, "1", "é", "nowhere"])
def test_popular_is_of_one_shop_or_of_all(server, shop):
    reply = server.recommend(strategy="popular", shopid=shop or "")
    found = [(item["shopid"], item["itemid"], item["score"]) for item in reply["items"]]
    assert found == EXPECTED.popular(shop)[:50]


def test_exclude_and_fill_equal_brute_force(server):
    rng, sources = random.Random(1), set()
    for click in rng.sample(LOG, 150):
        query = {"itemid": click.item, "shopid": click.shop, "userid": rng.choice(["", click.user])}
        query |= {"min_degree": rng.choice([1, 3, 8]), "limit": rng.choice([3, 20, 50])}
        own = DEGREES.recall_item(click.shop, click.item, query["min_degree"])
        candidates = [(*entry, "item") for entry in own]
        candidates += [
            (*e, "user") for e in DEGREES.recall_user(query["userid"], query["min_degree"])
        ]
        if fill := rng.random() < 0.7:
            for source, shop in {"shop_popular": click.shop, "popular": None}.items():
                listed = [entry[:2] for entry in EXPECTED.popular(shop)]
                candidates += [(*n, None, source) for n in listed if n != (click.shop, click.item)]
        dropped = {entry[:2] for entry in candidates[:120] if rng.random() < 0.4}
        expected = {}
        for entry in (entry for entry in candidates if entry[:2] not in dropped):
            expected.setdefault(entry[:2], entry)
        exclude = [spelled(Event("", *name, 0)) for name in dropped]
        explain = rng.choice(["true", "false"])
        reply = server.recommend(**query, exclude=exclude, fill=str(fill), explain=explain)
        found = [(i["shopid"], i["itemid"], i["degree"], i["source"]) for i in reply["items"]]
        assert found == list(expected.values())[: query["limit"]]
        sources.update(_sources(reply))
    assert sources == {"item", "user", "shop_popular", "popular"}


@pytest.mark.parametrize("query", [{"strategy": "popular"}, {"strategy": "session", "userid": "1"}])
def test_exclude_comes_before_the_cut(server, query):
    names = _names(server.recommend(**query))
    exclude = [spelled(Event("", *name, 0)) for name in names[:30]]
    rest = _names(server.recommend(**query, exclude=exclude))
    assert (rest[:20], len(rest)) == (names[30:], 50)


def test_a_new_item_is_filled_from_its_shop_and_then_from_all(server):
    reply = server.recommend(strategy="session", recent="w:new", fill="true", limit=5)
    assert _sources(reply) == ["session", "shop_popular", "shop_popular", "popular", "popular"]
    assert _names(reply)[:3] == [("w", "new"), ("w", "hub"), ("w", "z-click")]


def test_options_that_ask_for_nothing_leave_the_default_answer(server):
    query = {"itemid": "7", "shopid": "1", "userid": "ü"}
    idle = {"strategy": "degree", "fill": "false", "explain": "", "exclude": "", "recent": "1:a"}
    assert server.recommend(**query, **idle) == DEGREES.recommend(**query)


def test_every_item_has_a_true_reason(server):
    phrases = set()
    for query in [*strategy_queries(LOG), {"userid": "ü"}, {"itemid": "7", "shopid": "1"}]:
        reply = server.recommend(**query | {"explain": "true"})
        assert _names(reply) == _names(server.recommend(**query | {"explain": "false"}))
        for name, item in zip(_names(reply), reply["items"], strict=True):
            because = item.get("because") and (item["because"]["shopid"], item["because"]["itemid"])
            link = EXPECTED.links.get(because, {}).get(name, [0, 0, 0])
            truths = {
                "chose both": DEGREES.degrees.get(because, {}).get(name) == item["degree"],
                "soon after": link[0] + link[1] > 0,
                "shortly before": link[2] > 0,
                "together with": link[0] == 0 < link[1] == link[2],
                "which goes with": sum(link) > 0,
                "chose it earlier": "userid" in query
                or spelled(Event("", *name, 0)) in query.get("recent", []),
                "Popular": item.get("score") == EXPECTED.visitors[name],
            }
            [phrase] = [phrase for phrase in truths if phrase in item["reason"]]
            assert truths[phrase], item
            phrases.add(phrase)
    assert phrases == set(truths)


@pytest.mark.parametrize(
    ("query", "notes"),
    [
        ({"itemid": "7", "shopid": "1", "limit": 5}, []),
        ({"itemid": "new", "shopid": "w"}, ["Item w:new is not in the last build"]),
        ({"userid": "nobody"}, ["User nobody has no clicks"]),
        (
            {"userid": "cart", "min_degree": 2},
            ["have 1 neighbour.", "min_degree=2 left out 1 item"],
        ),
        (
            {"itemid": "hub", "shopid": "w", "exclude": "w:z-click", "fill": "true", "limit": 4},
            ["has only 1 neighbour.", "exclude left out 1 item.", "fill added 4 popular items."],
        ),
        ({"strategy": "session"}, ["no visit to go by"]),
        ({"strategy": "session", "recent": "w:hub"}, ["1 click led to 3 other items"]),
        ({"strategy": "popular", "shopid": "w"}, ["Shop w had 2 clicked items"]),
    ],
)
def test_a_short_list_says_why(server, query, notes):
    said = server.recommend(**query, explain="true")["notes"]
    assert [part in note for part, note in zip(notes, said, strict=True)] == [True] * len(notes)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"strategy": "best"}, "one of degree, session, popular"),
        ({"fill": "true"}, "give itemid, userid or both"),
        ({"userid": "1", "fill": "yes please"}, "fill must be true or false"),
        ({"strategy": "session", "recent": "7", "shopid": "1"}, "recent must be SHOP:ITEM"),
        ({"strategy": "session", "recent": "1:"}, "recent must be SHOP:ITEM"),
        ({"strategy": "session", "recent": "1:a\0b"}, "NUL"),
        ({"strategy": "session", "recent": b"1:\xff"}, "not UTF-8"),
        ({"strategy": "session", "recent": "1:" + "x" * 129}, "longer than 128"),
        ({"strategy": "session", "recent": ["1:7"] * 2, "recent_event": "buy"}, "for each recent"),
        ({"strategy": "popular", "exclude": "7"}, "exclude must be SHOP:ITEM"),
    ],
)
def test_a_bad_option_is_named(server, query, cause):
    status, reply = server.ask(**query)
    assert (status, reply["error"]["code"]) == (400, "invalid_argument")
    assert cause in reply["error"]["message"]


def test_an_older_generation_serves_and_says_what_it_lacks(tmp_path, store_url, example_log):
    shutil.copytree(RELEASED / "format-1", tmp_path / "tinyrec-data")
    query = {"itemid": "B", "shopid": "3"}
    with serving(tmp_path, "--deadline=20") as server:
        for strategy in ("session", "popular"):
            status, reply = server.ask(strategy=strategy, userid="1", fill="true")
            assert (status, reply["error"]["code"]) == (503, "not_built")
            assert f"without {strategy}" in reply["error"]["message"]
        assert server.recommend(**query, fill="true") == BruteForce(WORKED_EXAMPLE).recommend(
            **query
        )
        notes = server.recommend(**query, fill="true", explain="true")["notes"]
        assert notes[-1].startswith("fill added nothing")

        build_into(store_url, example_log)
        eventually(lambda: server.ask(strategy="session", userid="1")[0] == 200)
        log = [Event("u", "0", item, MIDNIGHT) for item in "xy"]
        build_into(store_url, write_events(tmp_path / "log", log))
        eventually(lambda: len(server.ask(strategy="session", recent="x")[1].get("items", [])) == 2)
        assert _names(server.recommend(strategy="popular", exclude="x")) == [("0", "y")]


@pytest.mark.parametrize("release", ["format-2", "format-3", "format-4"])
def test_session_as_it_was_released_gives_the_same_scores(tmp_path, release):
    """A generation's weights fit only the signals that they were learned for."""
    shutil.copytree(RELEASED / release, tmp_path / "tinyrec-data")
    with serving(tmp_path, "--deadline=20") as server:
        for query, reply in json.loads((RELEASED / release / "answers.json").read_text()):
            found = server.recommend(**query)
            for one in reply["items"]:  # another processor may round the last digits otherwise
                one |= {"score": pytest.approx(one["score"], rel=1e-3)} if "score" in one else {}
            assert found == reply
        assert server.ask(strategy="for_you")[0] == (200 if release == "format-4" else 503)


def test_every_store_gives_the_same_lists(tmp_path, any_store):
    log = write_events(tmp_path / "log", [*LOG, *themed_shop(seed=0, people=30)])
    job = click_job(event_weights=WEIGHTS, strategies=BUILT_STRATEGIES, sample_events=8000)
    for store in (any_store, embedded := f"sqlite:///{tmp_path}/embedded.db"):
        build_into(store, log, job)
    assert_same_strategies(tmp_path, any_store, embedded, LOG, THEMED_QUERIES)
