"""The Set-up page: its checklist, Build now, and the commands that the console shows."""

import itertools
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from hbase_schema.rows import CLICKS
from tests.processes import ENVIRONMENT, eventually, serving
from tests.tinyrec_app.console.shop import MARKUP, site
from tests.tinyrec_app.console.visits import check_usable, confirm, press, region, visit
from tinyrec.catalog.file_loads import load_items
from tinyrec.catalog.product_files import ProductFiles
from tinyrec.events.batches import EventBatch, EventCounter
from tinyrec.readers.events import Event, EventItem
from tinyrec.readers.inputs import GivenFiles
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.urls import parse_url
from tinyrec.storage.database.versions import migrate
from tinyrec.storage.stores.generations import Generations, Refresh
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.console.commands import command_start
from tinyrec_app.console.setup import _shop_data
from tinyrec_app.servers.options import ServeOptions
from tinyrec_app.servers.rebuilds import Rebuilds

REBUILD = "/admin/v1/rebuild"
PATIENCE_MS = 60_000


def load_orders(tinyrec, folder, count, name="orders.csv"):
    now = int(time.time()) - 3600
    lines = [
        f"{name}{n},c{n},{item},{now}\n" for n in range(count) for item in ("mug", f"p{n % 3}")
    ]
    (folder / name).write_text("order,user,item,time\n" + "".join(lines))
    tinyrec("sales", "load", name)


def retitle(server, title):
    products = json.dumps([{"item": "mug", "title": title}]).encode()
    admin = {"Authorization": f"Bearer {server.admin_token}"}
    assert server.send("PUT", "/api/v1/items", products, admin)[0] == 200


def outcome_of_build(server, **body):
    assert server.send("POST", REBUILD, body)[1]["last"]["outcome"] == "running"

    def ended():
        last = server.get(REBUILD)[1]["last"]
        return last["outcome"] != "running" and last

    return eventually(ended, 90)


def tick(page, title):
    return region(page, title).get_by_role("heading").first.get_by_role("img")


def expect_done(page, title):
    expect(tick(page, title)).to_have_accessible_name("Done", timeout=PATIENCE_MS)


def look_again(page):
    page.evaluate("import('./console/states.js').then(states => states.changed())")


@pytest.mark.browser
def test_the_checklist_ticks_itself_from_an_empty_server_to_a_build(tmp_path, tinyrec, page):
    fixed = "--allow-origin=https://fixed.example"
    with serving(tmp_path, "--rebuild-every=never", "--deadline=20", fixed) as server:
        visit(page, server, "")
        expect(page.locator("h1")).to_have_text("Set-up")
        expect(region(page, "Progress")).to_contain_text("1 of 7 steps are done")
        expect(region(page, "Building")).to_contain_text("never builds by itself")
        sites = region(page, "Allow your shop's site")
        expect(sites.get_by_role("listitem")).to_have_text(re.compile("fixed.example.*fixed in"))
        assert server.send("DELETE", "/admin/v1/origins?origin=https://fixed.example")[0] == 400

        retitle(server, MARKUP)
        load_orders(tinyrec, tmp_path, 6)
        server.send("PUT", "/admin/v1/slots/home", {"strategy": "popular", "limit": 3})
        press(page, "Make the starter slots")
        expect(page.locator("#toast")).to_contain_text("Made product, cart, category.")
        slots = {slot["name"]: slot for slot in server.get("/admin/v1/slots")[1]["slots"]}
        assert (slots["home"]["strategy"], slots["home"]["limit"]) == ("popular", 3)
        for title in ("Upload your products", "Upload your orders", "Make slots"):
            expect_done(page, title)

        page.get_by_role("button", name="Build now").dblclick()
        expect(region(page, "Building")).to_contain_text("Building for")

        # The snippets go on a shop's page just as they are shown.
        codes = region(page, "Copy the snippets").locator("pre")
        shown = [codes.filter(has_text=w).first.text_content() for w in ("tracker", '"product"')]
        shop_page = "<!doctype html>" + "".join(shown).replace("PRODUCT_ID", "mug")
        (pages := tmp_path / "site").mkdir()
        (pages / "index.html").write_text(shop_page)
        with site(pages) as origin, page.context.new_page() as shopper:
            shopper.goto(origin)
            eventually(lambda: server.get("/admin/v1/setup")[1]["refused"])
            shopper.goto("about:blank")
            look_again(page)
            expect(region(page, "See the first event arrive")).to_contain_text("were refused")
            expect(tick(page, "See the first event arrive")).to_have_accessible_name("To do")
            check_usable(page)
            press(page, f"Allow {origin}")
            expect(page.get_by_role("dialog")).to_contain_text("only one that is your own")
            confirm(page, "Allow")
            expect(region(page, "Refused sites")).to_have_count(0)
            expect(region(page, "Building")).to_contain_text("succeeded", timeout=PATIENCE_MS)
            eventually(lambda: server.ask(slot="product", itemid="mug")[1].get("items"))
            shopper.goto(origin)
            expect(shopper.locator("[data-tinyrec-slot] [data-itemid=p1]")).to_be_attached()
            eventually(lambda: server.get("/admin/v1/setup")[1]["done"])
        look_again(page)
        expect(region(page, "See the first event arrive")).to_contain_text(re.compile("A .* was "))
        expect(region(page, "Progress")).to_contain_text("Your shop is set up")

        page.get_by_label("Your shop's address").fill("Www.Shop.example/products/mug")
        expect(sites).to_contain_text("This allows every page of https://www.shop.example")
        press(page, "Allow this site")
        press(page, "Remove https://www.shop.example")
        confirm(page, "Remove")
        expect(sites.get_by_role("listitem")).to_have_count(2)
        assert server.server_key not in page.content()
        press(page, "Show the server key")
        expect(sites).to_contain_text(server.server_key)
        check_usable(page)
        assert len(server.get("/admin/v1/generations/clicks")[1]["generations"]) == 1


def test_a_placeholder_s_event_sets_up_nothing_and_an_unknown_id_is_named(tmp_path):
    with closing(Database(url := parse_url(f"sqlite:///{tmp_path}/state.db"))) as database:
        migrate(database)
        clock = itertools.count(1_700_000_000)

        def after(kind, *item):
            items = (EventItem(*item),) if item else ()
            event = Event(str(now := next(clock)), now, kind, order_id="1", items=items)
            EventCounter(database).count(EventBatch([event]))
            data = _shop_data(url)
            return data.is_tracking, data.latest_event and data.latest_event.fault

        assert after("order", "mug") == (False, None)
        assert after("view", "PRODUCT_ID") == (False, "placeholder")
        assert after("impression", "mug") == (False, "placeholder")
        assert after("view", "mug", "SHOP_ID") == (False, "placeholder")
        assert after("view", "cup") == (True, None)
        (products := tmp_path / "products.csv").write_text("sku,title\nmug,Mug\n")
        files = GivenFiles([str(products)])
        load_items(files, ProductFiles(files), database, is_whole=False, min_share=0)
        assert after("view", "cup") == (True, "not in catalog")
        assert after("view", "mug") == (True, None)


@pytest.mark.browser
@pytest.mark.release
def test_the_page_says_what_the_first_site_ends_and_what_a_build_lacks(tmp_path, page):
    with serving(tmp_path, "mixer") as server:
        visit(page, server, "setup")
        expect(region(page, "Allow your shop's site")).to_contain_text("trusts everyone")
        expect(region(page, "Building")).to_contain_text("The next build runs by")
        press(page, "Build now")
        expect(region(page, "Building")).to_contain_text("too little", timeout=PATIENCE_MS)
        page.get_by_label("Your shop's address").fill("shop.example")
        press(page, "Allow this site")
        expect(page.get_by_role("dialog")).to_contain_text("trusts everyone")
        confirm(page, "Cancel")
        assert server.get("/admin/v1/setup")[1]["allowed"] == []
        check_usable(page)
        assert not re.search(r"--\w|`tinyrec", page.locator("main").inner_text())

        last = {"outcome": "refused", "started_at": "2021-09-30T00:00:00Z", "seconds": 1}
        last |= {"cause": MARKUP, "would_shrink": True}
        status = {"last": last, "built_at": last["started_at"], "next_at": None}
        page.route(f"**{REBUILD}", lambda route: route.fulfill(json=status))
        press(page, "Build anyway")
        with page.expect_request(lambda request: request.method == "POST") as sent:
            confirm(page, "Build anyway")
        assert sent.value.post_data_json == {"may_shrink": True}
        page.evaluate(
            "import('./console/commands.js')"
            ".then(({command}) => document.querySelector('.page').append(command('doctor')))"
        )
        start = server.get("/admin/v1/command")[1]["start"]
        expect(page.locator("pre").last).to_have_text(f"{start} doctor")
        check_usable(page)


@pytest.mark.release
def test_many_clicks_on_any_worker_start_one_build(tmp_path, tinyrec, store_url):
    load_orders(tinyrec, tmp_path, 6)
    with serving(tmp_path, "mixer", "--workers=3", "--rebuild-every=never") as server:
        with open_store(store_url).build_lock(CLICKS, lambda: None), ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda _: server.send("POST", REBUILD)[1], range(24)))
            assert len({reply["last"]["started_at"] for reply in replies}) == 1
            assert sum(len(mixer.children()) for mixer in server.children("mixer")) == 1
        eventually(lambda: server.get(REBUILD)[1]["last"]["outcome"] == "built", 90)
        assert server.get(REBUILD)[1]["next_at"] is None


@pytest.mark.release
def test_build_now_takes_a_changed_catalog_and_a_smaller_build_on_request(tmp_path, tinyrec):
    load_orders(tinyrec, tmp_path, 4)
    load_orders(tinyrec, tmp_path, 40, "wrong.csv")
    with serving(tmp_path, "mixer", "--rebuild-every=never") as server:
        assert outcome_of_build(server)["outcome"] == "built"
        assert outcome_of_build(server)["outcome"] == "nothing new"
        retitle(server, "Mug")
        assert outcome_of_build(server)["outcome"] == "built"
        tinyrec("loads", "undo", "2")
        refused = outcome_of_build(server)
        assert (refused["outcome"], refused["would_shrink"]) == ("refused", True)
        assert refused["cause"].endswith("which is under 50%")
        assert outcome_of_build(server, may_shrink=True)["outcome"] == "built"


@pytest.mark.release
def test_every_worker_names_the_time_at_which_the_next_build_does_run(tmp_path, tinyrec):
    tinyrec("slots", "init")
    with serving(tmp_path, "mixer", "--workers=2", "--rebuild-every=12s") as server:

        def next_time():
            return datetime.fromisoformat(server.get(REBUILD)[1]["next_at"]).timestamp()

        eventually(lambda: next_time() - time.time() > 10)
        time.sleep(1.5)  # so that the look that has just been due is over
        named = [next_time() for _ in range(20)]
        load_orders(tinyrec, tmp_path, 4)
        last = eventually(lambda: server.get(REBUILD)[1]["last"], 60)
    late = datetime.fromisoformat(last["started_at"]).timestamp() - named[0]
    assert max(named) - min(named) < 1
    assert late > -1
    assert (late + 1) % 12 < 4


def _ago(seconds):
    return datetime.now(UTC) - timedelta(seconds=seconds)


def test_a_rebuild_that_was_cut_off_does_not_block_the_next():
    running = Refresh(started_at=_ago(900), outcome="running", every=3600)
    assert running.is_running
    assert replace(running, alive_at=_ago(5)).is_running
    assert not replace(running, alive_at=_ago(60)).is_running
    assert not replace(running, every=600).is_running


def test_the_next_build_is_that_of_a_builder_beside_the_server_while_it_lives(store_url):
    options = ServeOptions(store_url=store_url, rebuild_seconds=0)
    rebuilds = Rebuilds(open_store(store_url), options, keeps_schedule=False)
    last = Refresh(started_at=_ago(100), outcome="nothing new", every=600, has_own_schedule=True)
    records = last, replace(last, started_at=_ago(900)), replace(last, has_own_schedule=False)
    with rebuilds.watched():
        assert [rebuilds.interval(Generations(refresh=one)) for one in records] == [600, 0, 0]
    assert Generations(refresh=last).seconds_until_next_look(40) == pytest.approx(20, abs=5)


def test_the_shown_command_reaches_the_server_s_data_from_another_folder(tmp_path):
    (home := tmp_path / "it's a $shop").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with serving(home, "mixer", "--database=sqlite:///my data/a.db", "--event-workers=0") as server:
        shown = server.get("/admin/v1/command")[1]
        line = f"{shown['start']} slots set shelf"
        subprocess.run(["sh", "-c", line], cwd=elsewhere, env=ENVIRONMENT, check=True)
        assert server.get("/admin/v1/setup")[1]["data"]["slots"] == ["shelf"]
    assert ("TINYREC_STORE" in line, shown["lacks_password"]) == (False, False)
    assert not list(elsewhere.iterdir())


def test_a_shown_command_has_no_password():
    url = "mysql://me:s%40cret@db:3307/shop?ssl_ca=/ca.pem"
    shown = command_start(ServeOptions(store_url=url, database_url=url))
    assert (shown.lacks_password, "cret" in shown.start) == (True, False)
    assert shown.start.count("='mysql://me:PASSWORD@db:3307/shop?ssl_ca=/ca.pem'") == 2
