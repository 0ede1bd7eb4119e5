"""The Quality page, its routes, and the Builds page."""

import random
from collections import Counter
from pathlib import Path
from shutil import copytree

import pytest
from playwright.sync_api import expect
from xxhash import xxh3_64_intdigest

from mixer import slot_fills
from mixer.reply import Recommendation, Reply
from mixer.request import Request
from mixer.slot_fills import EVERY_HASH, SlotFills
from tests.jobs import build_into, click_job
from tests.mixer.strategies.shops import themed_shop, themed_titles, write_events
from tests.processes import eventually, run, serving
from tests.tinyrec.catalog.shop import put
from tests.tinyrec.sales.shops import opened
from tests.tinyrec_app.console.shop import MARKUP
from tests.tinyrec_app.console.visits import check_usable, region, visit
from tinyrec.catalog.catalog import read_catalog
from tinyrec.catalog.stored_catalog import changing
from tinyrec.catalog.updates import Updater
from tinyrec.ranking.lists import BUILT_STRATEGIES
from tinyrec.rules.kinds import Hide, HideShop, Slot
from tinyrec.rules.stored_rules import editing
from tinyrec.storage.database.urls import parse_url
from tinyrec_app.console.coverage import HiddenEverywhere, sampled_products

SLOTS = "/admin/v1/quality/slots"
BUILDS = "/admin/v1/quality/builds"
EARLIER_RELEASE = Path(__file__).parents[2] / "tinyrec/storage/stores/released/format-4"
NOTHING = dict.fromkeys(("full", "filled", "short", "empty", "failed", "off"), 0)


def _ask_for_lists(server):
    """Returns the items that slots listed."""
    replies = [
        *(server.recommend(slot="beside", shopid="s", itemid=f"tent{n}") for n in range(3)),
        server.recommend(slot="beside", shopid="s", itemid="unknown"),
        server.recommend(slot="beside", shopid="s", itemid="easel1", filter="item = 'easel2'"),
        *server.get("/api/v1/page?slot=topped&slot=paused&shopid=s&itemid=new")[1][
            "slots"
        ].values(),
    ]
    assert server.ask(slot="sellers")[0] == 503  # no sales have been loaded
    assert server.ask(slot="beside")[0] == 400  # as from a snippet that lacks its product
    ranking = {"slot": "beside", "items": ["s:violin2", "s:kayak2"]}
    assert server.send("POST", "/api/v1/rank", ranking)[0] == 200
    # None of these is a slot's list for a shopper.
    assert server.recommend(shopid="s", itemid="violin1")["items"]
    assert server.get("/admin/v1/trace?slot=beside&shopid=s&itemid=kayak1")[1]["items"]
    return {item["itemid"] for reply in replies for item in reply["items"]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """It has a build of an earlier release, one of too little data, and a good one.

    Two mixer processes have answered the same requests twice, and stopped since.
    """
    folder = tmp_path_factory.mktemp("quality")
    data, job = (
        copytree(EARLIER_RELEASE, folder / "tinyrec-data"),
        click_job(strategies=BUILT_STRATEGIES),
    )
    for people in 6, 700:
        log = write_events(folder / "log", themed_shop(2, people))
        build_into(f"sqlite:///{data}/store.db", log, job)
    products = [
        {"item": item, "title": f"{title} {MARKUP}"} for item, title in themed_titles().items()
    ]
    put(f"sqlite:///{data}/state.db", [*products, {"item": "gone", "title": "Gone", "stock": 0}])
    with opened(f"sqlite:///{data}/state.db") as database, editing(database) as rulebook:
        rulebook.rules += Hide("postage"), Hide("trowel8")
        rulebook.set_slot(Slot("beside", limit=3))
        rulebook.set_slot(Slot("topped", limit=3, fill=True))
        rulebook.set_slot(Slot("paused", off=True))
        rulebook.set_slot(Slot("sellers", strategy="bestsellers"))
        rulebook.set_slot(Slot("unused"))
    with serving(folder, "--deadline=20", "--workers=2") as server:
        shown = _ask_for_lists(server) | _ask_for_lists(server)
    return folder, shown


@pytest.fixture(scope="module")
def server(shop):
    with serving(shop[0], "--deadline=20") as running:
        yield running


def test_slots_counts_outlive_their_processes(shop, server):
    reply = server.get(SLOTS)[1]
    assert {slot["name"]: slot["total"] for slot in reply["slots"]} == {
        "beside": NOTHING | {"full": 8, "short": 2, "empty": 2, "failed": 2},
        "topped": NOTHING | {"filled": 2},
        "paused": NOTHING | {"off": 2},
        "sellers": NOTHING | {"failed": 2},
        "unused": NOTHING,
    }
    for slot in reply["slots"]:
        assert sum(map(Counter, slot["by_day"].values()), Counter()) == +Counter(slot["total"])
    listable, coverage = themed_titles().keys() - {"trowel8"}, reply["coverage"]
    assert coverage["listable"] == coverage["sampled"] == len(listable)
    assert coverage["shown"] == len(shop[1])
    assert len({one["itemid"] for one in coverage["unshown"]} & listable - shop[1]) == 6
    assert server.get(f"{SLOTS}?days=31")[0] == 400


def test_each_kept_build_has_its_scores_or_says_why_not(server):
    good, small, earlier = (build["lists"] for build in server.get(BUILDS)[1]["builds"])
    summary = server.get("/admin/v1/generations/clicks")[1]["generations"][0]["summary"]
    checks = {check["list"]: check for check in summary["lessons"]["rankers"]}
    scored = [one for one in good if one["requests"]]
    assert ([one["list"] for one in good], len(scored) > 2) == (list(checks), True)
    for one in scored:
        check = checks[one["list"]]
        assert one["score"] == max(check["model_score"], check["source_score"])
        assert one["score"] > one["best_sellers_score"] > 0
        assert 1 >= one["hit_rate"] > one["best_sellers_hit_rate"] > 0
    assert {(one["requests"], one["score"]) for one in small} == {(0, None)}
    assert {(one["hit_rate"], one["best_sellers_score"]) for one in earlier} == {(None, None)}


@pytest.mark.parametrize("seed", range(6))
def test_the_sampled_products_are_those_of_a_naive_count(tmp_path, seed):
    rng, url = random.Random(seed), f"sqlite:///{tmp_path}/state.db"
    shopids, itemids = ["1", "2", "3"][: 1 + 2 * (seed % 2)], list(map(str, range(60)))
    products = {(rng.choice(["", *shopids]), itemid): rng.random() < 0.8 for itemid in itemids}
    skus = {(shop, f"{item}-{size}"): item for shop, item in list(products)[:20] for size in "SL"}
    put(
        url,
        [{"shop": s, "item": i, "title": i, "available": on} for (s, i), on in products.items()],
    )
    with opened(url) as database:
        with database.writing() as connection, changing(connection) as writer:
            Updater(writer, 0).apply({key: {"alias_of": item} for key, item in skus.items()})
        with database.reading() as connection:
            catalog = read_catalog(connection)
    hidden = [(rng.choice(["", *shopids]), itemid) for itemid in rng.sample(itemids, 10)]
    hidden += [(rng.choice(["", shop]), sku) for shop, sku in rng.sample(list(skus), 20)]
    rules = [Hide(itemid, shopid) for shopid, itemid in hidden]
    rules += [HideShop("2"), HideShop("1", slot="home"), Hide("0", slot="home")]
    shown = [(rng.choice(shopids), str(rng.randrange(80))) for _ in range(70)]

    def is_hidden(shop, item):
        shop = shop or (shopids[0] if len(shopids) == 1 else "")
        return shop == "2" or (shop, item) in hidden or ("", item) in hidden

    listable = [
        (shop, item)
        for (shop, item), is_on_sale in products.items()
        if is_on_sale and not is_hidden(shop, item)
        if (shop, f"{item}-S") not in skus or not all(is_hidden(shop, f"{item}-{s}") for s in "SL")
    ]
    for bound in EVERY_HASH, EVERY_HASH // 2:
        sample = {name for name in listable if xxh3_64_intdigest(name[1].encode()) < bound}
        unshown = sample - {(shop, item) for own, item in shown for shop in (own, "")}
        found = sampled_products(catalog, HiddenEverywhere.of(rules), shown, bound)
        assert (found.listable, found.shown) == (len(listable), len(sample - unshown))
        assert {
            (one.shopid, one.itemid) for one in map(catalog.shown, found.unshown_rows)
        } == unshown


@pytest.mark.browser
def test_the_page_shows_scores_fills_and_coverage(page, shop, server):
    visit(page, server, "quality")
    good, small, earlier = server.get(BUILDS)[1]["builds"]
    first, *_ = scored = [one for one in good["lists"] if one["requests"]]
    expect(region(page, f"Build {good['id']}")).to_contain_text(
        f"in {len(scored)} of {len(scored)} lists"
    )
    texts = page.locator(".scores li").first.locator("b").all_inner_texts()
    drawn = [float(text.rstrip("%")) / (100 if "%" in text else 1) for text in texts]
    names = "hit_rate", "best_sellers_hit_rate", "score", "best_sellers_score"
    assert drawn == pytest.approx([first[name] for name in names], abs=0.001)
    expect(region(page, f"Build {small['id']}")).to_contain_text(
        "too little data to score “For you”"
    )
    expect(region(page, f"Build {earlier['id']}")).to_contain_text("from an earlier release")

    rows = region(page, "Slots").locator(".fills > li")
    expect(rows.filter(has_text="beside").locator(".key")).to_have_text(
        ["57.1% full", "14.3% short", "14.3% empty", "14.3% failed"]
    )
    expect(rows.filter(has_text="paused")).to_contain_text("Not counted: 2 requests")
    expect(rows.filter(has_text="unused")).to_contain_text("No page has asked")
    expect(region(page, "Catalog")).to_contain_text(f"{len(shop[1])} of the 53 products")
    expect(region(page, "Catalog")).not_to_contain_text("estimate")
    check_usable(page)

    visit(page, server, "quality?days=junk")
    expect(page.get_by_text("no such period")).to_be_visible()
    page.get_by_label("Period").select_option("30")
    expect(region(page, "Catalog")).to_contain_text("in the last 30 days")


@pytest.mark.browser
def test_builds_keeps_itself_current_and_rolls_back_once(page, server):
    newest, *_, oldest = (build["id"] for build in server.get(BUILDS)[1]["builds"])
    posts = []
    page.on("request", lambda request: "/rollback/" in request.url and posts.append(request))
    page.clock.install()
    visit(page, server, "generations")
    expect(page.get_by_role("heading", name="Contacts")).to_have_count(0)
    check_usable(page)
    region(page, oldest).get_by_role("button").dblclick()
    page.get_by_role("button", name="Make it live").dblclick()
    expect(region(page, oldest).locator(".tag")).to_have_text("live")
    assert len(posts) == 1
    assert server.send("POST", "/admin/v1/rollback/clicks", {"to": newest})[0] == 200
    page.clock.fast_forward(3000)
    expect(region(page, newest).locator(".tag")).to_have_text("live")


@pytest.mark.browser
def test_an_empty_server_leads_to_set_up_and_a_large_catalog_gets_an_estimate(
    page, tmp_path, monkeypatch
):
    url = f"sqlite:///{tmp_path}/tinyrec-data/state.db"
    page.clock.install()
    with serving(tmp_path, "--rebuild-every=never") as server:
        for place in "generations", "quality":
            visit(page, server, place)
            expect(page.get_by_role("link", name="Go to Set-up")).to_have_attribute(
                "href", "#/setup"
            )
            expect(page.locator("main")).not_to_contain_text("tinyrec ")
        assert not (tmp_path / "tinyrec-data/state.db").exists()

        put(url, [{"item": str(n), "title": "Mug"} for n in range(4000)])
        run(tmp_path, "slots", "set", "home", "--strategy=new")
        monkeypatch.setattr(slot_fills, "MOST_SHOWN", 400)
        with (fills := SlotFills(parse_url(url))).kept():
            for itemid in map(str, range(3000, 6000)):  # of which the catalog has a third
                reply = Reply([Recommendation(itemid, "0", None, "new")], [])
                fills.count(Request(None, slot="home"), reply)
        coverage = eventually(lambda: server.get(SLOTS)[1]["coverage"])
        assert 300 < coverage["sampled"] < 700
        assert coverage["shown"] == pytest.approx(1000, rel=0.25)
        page.clock.fast_forward(5000)
        expect(region(page, "Catalog")).to_contain_text("This is an estimate")
        check_usable(page)
