"""Pages of several slots, "show more" and POST, on a real server, against plain requests."""

import hmac
import json
import random
from urllib.parse import urlencode

import pytest

from tests.processes import Client, eventually, serving
from tests.tinyrec.catalog.brute_force import random_item
from tests.tinyrec.rules.shop import LOG, NAMES, NOW, names, spelled, stock

PAGE = "/api/v1/page"
STRATEGIES = ["degree", "session", "popular", "bestsellers", "new", "similar"]
_rng = random.Random(0)
ITEMS = {name: random_item(_rng, name) for name in _rng.sample(NAMES, 200)}
CLICKS = [click for click in LOG if click[1:3] in ITEMS]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("pages"), with_categories=False)
    with serving(folder, "--deadline=20", NOW, "--allow-origin=https://shop.example") as server:
        server.key = server.server_key
        assert server.send("PUT", "/api/v1/items", json.dumps([*ITEMS.values()]))[0] == 200
        yield server


def _set_slot(server, name, pins=(), **options):
    server.send("DELETE", f"/admin/v1/slots/{name}")
    assert server.send("PUT", f"/admin/v1/slots/{name}", {"period": "month", **options})[0] == 200
    rules = [
        {"kind": "pin", "shopid": shop, "itemid": item, "slot": name, "position": position}
        for (shop, item), position in pins
    ]
    assert not rules or server.send("POST", "/admin/v1/rules", {"add": rules})[0] == 200


def _random_options(rng):
    return {
        "strategy": rng.choice(STRATEGIES),
        "fill": rng.random() < 0.7,
        "limit": rng.choice([3, 6, 20]),
        "filter": rng.choice(["", "", "price > 2"]),
        "cap": rng.choice([[], [], ["4:brand"]]),
    }


def _about(click):
    return {"shopid": click.shop, "itemid": click.item, "userid": click.user}


def _with_variants(listed):
    def family(name):
        return name[0], ITEMS.get(name, {}).get("group") or name[1]

    families = set(map(family, listed))
    return {name for name in NAMES if family(name) in families}


@pytest.mark.parametrize("seed", range(2))
def test_each_slot_lists_what_it_would_alone_less_the_others_items(server, seed):
    rng, overlaps = random.Random(seed), 0
    for _ in range(5):
        pins = {slot: rng.sample(sorted(ITEMS), rng.choice([0, 0, 1])) for slot in "abc"}
        for slot, own in pins.items():
            _set_slot(server, slot, [(pin, 2) for pin in own], **_random_options(rng))
        for click in rng.sample(CLICKS, 3):
            status, page = server.get(f"{PAGE}?slot=a&slot=b&slot=c&{urlencode(_about(click))}")
            assert (status, list(page["slots"])) == (200, ["a", "b", "c"])
            shown = []
            for slot, reply in page["slots"].items():
                waiting = [pin for later in "abc" if later > slot for pin in pins[later]]
                exclude = list(map(spelled, _with_variants(shown + waiting)))
                alone = server.recommend(slot=slot, exclude=exclude, **_about(click))
                assert reply["items"] == alone["items"]
                assert reply["tracking"]["slot"] == slot
                overlaps += names(server.recommend(slot=slot, **_about(click))) != names(reply)
                shown += names(reply)
            assert len(set(shown)) == len(shown)
    assert overlaps > 5


def test_like_slots_are_each_full_and_a_pin_waits_for_its_own(server):
    _set_slot(server, "a", strategy="popular", limit=24)
    first, *rest = best = names(server.recommend(slot="a"))
    _set_slot(server, "a", strategy="popular", limit=8)
    _set_slot(server, "b", [(first, 1)], strategy="popular", limit=8)
    body = {"slots": ["a", "b", {"slot": "a", "key": "again", "limit": 5}], "explain": True}
    slots = server.send("POST", PAGE, body)[1]["slots"]
    assert list(map(names, slots.values())) == [rest[:8], [first, *rest[8:15]], best[16:21]]


@pytest.mark.parametrize("seed", range(2))
def test_pages_of_one_list_repeat_nothing_and_skip_nothing(server, seed):
    rng = random.Random(seed)
    for _ in range(6):
        options, about = _random_options(rng) | {"cap": []}, _about(rng.choice(CLICKS))
        _set_slot(server, "a", **options)
        early = names(server.recommend(slot="a", limit=3, **about))[:1]
        _set_slot(server, "a", [(name, 12) for name in early if name in ITEMS], **options)
        size, shown = rng.choice([5, 10, 25]), []
        for offset in range(0, 50, size):
            reply = server.recommend(slot="a", limit=size, offset=offset, **about)
            assert len(reply["items"]) <= size
            shown += names(reply)
        assert sorted(shown) == sorted(names(server.recommend(slot="a", limit=50, **about)))


def test_a_list_goes_on_past_fifty_and_then_ends(server):
    pages = [
        names(server.recommend(strategy="popular", fill=True, limit=50, offset=offset))
        for offset in (0, 50, 100, 150, 200, 250, 10**20)
    ]
    shown = [name for page in pages for name in page]
    assert (len(pages[1]), pages[-2:], len(set(shown))) == (50, [[], []], len(shown))


def test_a_post_is_answered_as_its_get_and_may_be_long(server):
    query = _about(CLICKS[0]) | {"limit": 7, "fill": True, "exclude": [spelled(NAMES[0])]}
    posted = server.send("POST", "/api/v1/recommend", query | {"slot": None, "_id": {}})
    assert posted == (200, server.recommend(**query))
    first, *rest = names(posted[1])
    query["exclude"] += [spelled(first), *(f"{n:0128}:{n:0128}" for n in range(998))]
    assert names(server.send("POST", "/api/v1/recommend", query)[1])[:6] == rest
    assert server.send("POST", "/api/v1/recommend", b" " * (1 << 20))[0] == 413


@pytest.mark.parametrize(
    ("target", "body", "words"),
    [
        ("recommend", b"itemid=7", "not the JSON"),
        ("recommend", b"[" * 100_000, "not the JSON"),
        ("recommend", {"item_id": "7"}, "The nearest is itemid"),
        ("recommend", {"userid": 1.5}, "a whole number with no point"),
        ("recommend", {"userid": ["1", "2"]}, "userid is given more than once"),
        ("recommend", {"userid": "1", "cart": [{"itemid": "7"}]}, "SHOP:ITEM"),
        ("recommend", {"userid": "1", "offset": -1}, "offset must be a whole number"),
        ("recommend", {"userid": "1", "cart": ["3:7"] * 1001}, "cart may have 1000 values"),
        ("recommend?userid=1", {}, "Its URL takes none"),
        ("page", {}, "slots must be an array"),
        ("page", {"slots": ["a"] * 13}, "1 to 12 slots"),
        ("page", {"slots": ["a", "a"]}, "'a' is on the page twice"),
        ("page", {"slots": [{"limit": 3}]}, "slot is missing"),
        ("page", {"slots": [{"slot": "a", "offset": 3}]}, "'offset' is not a parameter"),
        ("page", None, "a page has 1 to 12 slots"),
        ("page?slot=a&strategy=new", None, "'strategy' is not a parameter"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_request_says_what_is_wrong(server, target, body, words):
    status, reply = server.send("GET" if body is None else "POST", f"/api/v1/{target}", body)
    assert (status, words in reply["error"]["message"]) == (400, True), reply


def test_a_slot_that_fails_leaves_the_others(server):
    _set_slot(server, "a", strategy="popular", limit=3)
    _set_slot(server, "b", strategy="for_you")
    _set_slot(server, "c", strategy="similar")
    status, page = server.get(f"{PAGE}?slot=gone&slot=b&slot=a&slot=c")
    codes = [reply.get("error", {}).get("code") for reply in page["slots"].values()]
    assert (status, codes) == (200, ["not_found", "not_built", None, "invalid_argument"])
    assert [len(reply["items"]) for reply in page["slots"].values()] == [0, 0, 3, 0]
    assert server.get(f"{PAGE}?slot=gone&slot=b")[0] == 404


def test_a_page_must_prove_its_customer_for_each_slot(server):
    _set_slot(server, "a", strategy="session", limit=3)
    user = CLICKS[0].user
    token = hmac.new(server.key.encode(), user.encode(), "sha256").hexdigest()
    slots = [{"slot": "a", "key": "bare"}, {"slot": "a", "user_token": token}]
    body = {"userid": user, "slots": slots}
    found = server.stranger.send("POST", PAGE, body)[1]["slots"]
    assert found["bare"]["items"] == []
    assert found["a"]["items"] == server.recommend(slot="a", userid=user)["items"] != []
    assert Client(server.address, "mistyped").send("POST", PAGE, body)[0] == 401


def test_each_slot_of_a_page_is_in_its_own_experiment(server):
    for slot, options in ("x", {"off": True}), ("y", {"strategy": "new"}):
        _set_slot(server, slot, strategy="popular", limit=3)
        variants = [{"name": "control"}, {"name": "other", "options": options}]
        design = {"name": f"on-{slot}", "slot": slot, "variants": variants}
        assert server.send("POST", "/admin/v1/experiments", design)[0] < 300
    pairs, events = set(), []
    for visitor in map(str, range(60)):
        page = server.stranger.get(f"{PAGE}?slot=x&slot=y&visitorid={visitor}")[1]["slots"]
        for slot, reply in page.items():
            alone = server.recommend(slot=slot, visitorid=visitor)
            assert reply["tracking"] | {"request_id": 0} == alone["tracking"] | {"request_id": 0}
            assert len(reply["items"]) == len(alone["items"])
            if int(visitor) < 8:
                events.append({"type": "assignment", "visitorid": visitor, **reply["tracking"]})
        pairs.add(tuple(reply["tracking"]["variant"] for reply in page.values()))
    assert len(pairs) == 4
    assert server.stranger.send("POST", "/api/v1/events", json.dumps(events))[0] == 202

    def people(name):
        return sum(one["users"] for one in server.get(f"/api/v1/experiments/{name}")[1]["variants"])

    eventually(lambda: people("on-x") == people("on-y") == 8)
