"""The dashboard, and the whole way to it from a click in the demo shop."""

import csv
import time

import pytest
from playwright.sync_api import expect

from tests.processes import eventually, serving
from tests.tinyrec.events.pipeline import EVENTS, count, event
from tests.tinyrec.sales.shops import NOON
from tests.tinyrec_app.console.shop import MARKUP, has_no_markup, stock

pytestmark = pytest.mark.browser


def _figure(page, region, name):
    figures = page.get_by_role("region", name=region, exact=True).locator(".figures div")
    return figures.filter(has=page.get_by_text(name, exact=True)).locator("dd")


@pytest.fixture(params=["embedded", pytest.param("on servers", marks=pytest.mark.servers)])
def places(request, tmp_path):
    """The options that say where the database and the log are, and those for Redis."""
    if request.param == "embedded":
        return [f"--database=sqlite:///{tmp_path}/events.db"], []
    kafka, mariadb, redis = map(request.getfixturevalue, ("kafka", "mariadb", "redis_server"))
    return [f"--database={mariadb.new_database()}", f"--kafka={kafka.new_topic()}"], [
        f"--redis={redis.url}"
    ]


def test_a_click_in_the_shop_is_on_the_dashboard_and_its_views_become_recommendations(
    page, tmp_path, tinyrec, places
):
    stored, redis = places
    stock(tmp_path)
    tinyrec("slots", "set", "also-viewed", "--fill", stored[0])
    tinyrec("events", "configure", "--feed-sales", stored[0])
    with serving(tmp_path, "--demo-shop", "--deadline=20", *stored, *redis) as server:
        shop = page.context.new_page()
        shop.goto(f"http://{server.address}/shop/product?shopid=3&itemid=lamp")
        page.goto(f"{server.sign_in_link}#/results")
        expect(_figure(page, "Live", "Views")).to_have_text("1")
        expect(page.get_by_text("from Redis" if redis else "from the database")).to_be_visible()

        shop.get_by_role("link", name="mug").click()
        clicked = time.monotonic()
        _figure(page, "Live", "Clicks").get_by_text("1").wait_for()
        print(f"The click showed after {time.monotonic() - clicked:.1f} s")
        shop.get_by_role("button", name="Add to cart").click()
        shop.get_by_role("link", name="Go to your cart").click()
        shop.get_by_role("button", name="Buy").click()
        expect(shop.get_by_role("status")).to_have_text("Ordered and paid.")
        expect(_figure(page, "Overview", "Revenue")).to_have_text("24.90")
        expect(page.get_by_role("row", name="also-viewed · degree")).to_contain_text("24.90")
        expect(_figure(page, "Live", "Views")).to_have_text("3")
        eventually(lambda: server.get("/api/v1/items/mug/sales")[1].get("day") == 1)

        def neighbours():
            return [item["itemid"] for item in server.recommend(shopid=3, itemid="lamp")["items"]]

        assert neighbours() == ["stove"]
        tinyrec("events", "export", "views.jsonl", *stored)
        tinyrec("build", "views.jsonl", "--min-share=0")
        eventually(lambda: neighbours() == ["mug"])


def test_the_advice_to_a_new_shop_goes_with_its_first_event(page, tmp_path):
    with serving(tmp_path, "mixer") as server:
        page.goto(f"{server.sign_in_link}#/results")
        expect(page.get_by_text("No events yet")).to_be_visible()
        assert server.send("POST", EVENTS, event("1"))[0] == 202
        expect(page.get_by_text("No events yet")).to_have_count(0)


def test_a_range_a_zone_and_a_breakdown_are_chosen_and_exported(page, tmp_path):
    late, who = NOON + 11 * 3600, {"userid": "1", "platform": "ios", "slot": f"={MARKUP}"}
    events = [event(f"view{n}") for n in range(8)] + [event("early", "click", NOON, "A")]
    events += [event(f"shown{n}", "impression", late, "AB", **who) for n in range(4)]
    events += [event("click", "click", late, "A", **who), event("bad", MARKUP)]
    events += [event(kind, kind, late, "A", order_id="o", **who) for kind in ("order", "payment")]
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", events)
    with serving(tmp_path, "mixer") as server:
        page.goto(f"{server.sign_in_link}#/results")
        page.get_by_role("link", name="Show all time").click()
        steps = page.get_by_role("region", name="Funnel").locator("b")
        expect(steps).to_have_text(["8", "4", "2", "0", "1", "1"])
        expect(_figure(page, "Pipeline", "Unreadable")).to_have_text("1")
        expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
        assert has_no_markup(page)

        page.get_by_label("Range").select_option("dates")
        for name in ("From", "To"):
            page.get_by_label(name, exact=True).fill("2023-11-16")
        page.get_by_label("Time zone").select_option("Asia/Tokyo")
        page.get_by_label("Break down by").select_option("Platform and slot")
        page.get_by_role("button", name="Show").click()
        expect(steps).to_have_text(["0", "4", "1", "0", "1", "1"])
        hours = page.get_by_role("img", name="Clicks in each hour").locator(".column")
        expect(hours).to_have_count(24)
        expect(hours.nth(8)).to_have_attribute("title", "Thu 08:00: 1")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert (row["hour"], row["revenue"]) == ("2023-11-16T08:00:00+09:00", "2.5")
        assert row["slot"] == f"'={MARKUP}"
        page.set_viewport_size({"width": 320, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 320
