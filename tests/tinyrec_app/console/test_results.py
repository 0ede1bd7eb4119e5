"""The dashboard, and the whole way to it from a click in the demo shop."""

import csv
import io
import random
import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from mixer.sources import STRATEGIES
from tests.processes import eventually, serving
from tests.slow import on_release
from tests.tinyrec.events.pipeline import EVENTS, count, event
from tests.tinyrec.sales.brute_force import DAY
from tests.tinyrec.sales.shops import NOON
from tests.tinyrec_app.console.shop import MARKUP, stock
from tests.tinyrec_app.console.visits import NARROWEST_PHONE, check_usable, press, region, visit
from tinyrec.events.reports import ReportQuery
from tinyrec.events.simulated import SIMULATED
from tinyrec.readers.spreadsheets import as_text

pytestmark = pytest.mark.browser

DEGREE = STRATEGIES["degree"].title
CROWDED_DAY = "results?range=dates&from=2023-11-10&to=2023-11-10&timezone=UTC"
_BROKEN_OR_OUTSIDE = """figures => figures.filter(figure => {
    const text = document.createTreeWalker(figure, NodeFilter.SHOW_TEXT).nextNode();
    const range = document.createRange();
    range.selectNodeContents(text);
    const lines = range.getClientRects();
    return lines.length > 1 || lines[0].right > figure.getBoundingClientRect().right + 1;
}).map(figure => figure.textContent)"""


def _figure(page, name_of_region, name):
    figures = region(page, name_of_region).locator(".figures div")
    return figures.filter(has=page.get_by_text(name, exact=True)).locator("dd")


def _exported(page, button):
    """The file's name and its rows."""
    with page.expect_download() as download:
        press(page, button)
    text = download.value.path().read_bytes().decode("utf-8-sig")
    return download.value.suggested_filename, list(csv.reader(io.StringIO(text, newline="")))


def _purchase(name, at, amount="2.50", **who):
    who = {"visitorid": name, **who}
    lines = {"order_id": name, "items": [{"itemid": "A", "shopid": "3", "amount": amount}]}
    paid = [event(f"{kind}-{name}", kind, at, **who) | lines for kind in ("order", "payment")]
    return [event(f"click-{name}", "click", at, "A", **who), *paid]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """NOON is of 15 November 2023. The 10th has 205 slots, a vast revenue and a made-up shopper."""
    folder = tmp_path_factory.mktemp("results")
    late, who = NOON + 11 * 3600, {"userid": "1", "platform": "ios", "slot": f"={MARKUP}"}
    events = [event(f"view{n}") for n in range(8)] + [event("early", "click", NOON, "A")]
    events += [event(f"shown{n}", "impression", late, "AB", **who) for n in range(4)]
    events += [*_purchase("late", late, **who), event("bad", MARKUP)]
    then = NOON - 5 * DAY
    for n in range(1, 206):
        place = {"slot": f"slot{n}", "strategy": "degree"}
        events += [event(f"list{n}", "impression", then, "A", **place)]
        events += [event(f"click{n}-{m}", "click", then, "A", **place) for m in range(n % 3)]
    for name in "ab":
        events += _purchase(name, then, "617283945.06", slot="unseen", strategy="degree")
    events += [event("made up", "view", then, visitorid=f"{SIMULATED}1")]
    count(f"sqlite:///{folder}/tinyrec-data/state.db", events)
    with serving(folder, "mixer") as server:
        yield server


@pytest.fixture(
    params=[on_release("embedded"), pytest.param("on servers", marks=pytest.mark.servers)]
)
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
        assert server.get("/api/v1/reports/live")[1]["source"] == ("redis" if redis else "database")

        shop.get_by_role("link", name="mug").click()
        clicked = time.monotonic()
        _figure(page, "Live", "Clicks").get_by_text("1").wait_for()
        print(f"The click showed after {time.monotonic() - clicked:.1f} s")
        shop.get_by_role("button", name="Add to cart").click()
        shop.get_by_role("link", name="Go to your cart").click()
        shop.get_by_role("button", name="Buy").click()
        expect(shop.get_by_role("status")).to_have_text("Ordered and paid.")
        expect(_figure(page, "Overview", "Revenue")).to_have_text("24.90")
        expect(page.get_by_role("row", name=f"also-viewed {DEGREE}")).to_contain_text("24.90")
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
        visit(page, server, "results")
        expect(page.get_by_role("link", name="Go to Set-up")).to_have_attribute("href", "#/setup")
        assert "tinyrec" not in page.locator("main").inner_text()
        assert server.send("POST", EVENTS, event("1"))[0] == 202
        expect(page.get_by_text("No events yet")).to_have_count(0)


def test_each_choice_applies_at_once_and_the_exports_follow_it(page, server):
    visit(page, server, "results?timezone=UTC&by=channel")
    page.get_by_role("link", name="Show all time").click()
    expect(_figure(page, "Incoming events", "Unreadable")).to_have_text("1")
    expect(region(page, "Overview")).to_contain_text("all time")
    page.get_by_label("Range").select_option("dates")
    page.get_by_label("From", exact=True).fill("2023-11-15")
    steps = region(page, "Funnel").locator("b")
    page.get_by_label("To", exact=True).fill("2023-11-16")
    expect(steps).to_have_text(["8", "4", "2", "0", "1", "1"])
    page.get_by_label("From", exact=True).fill("2023-11-16")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    page.get_by_label("Break down by").select_option("Platform and slot")
    expect(page.get_by_role("cell", name="ios")).to_be_visible()
    expect(steps).to_have_text(["0", "4", "1", "0", "1", "1"])
    hours = page.get_by_role("img", name="Clicks in each hour").locator(".column")
    expect(hours).to_have_count(24)
    expect(hours.nth(8)).to_have_attribute("title", "Thu 08:00: 1")
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()

    name, (headings, row) = _exported(page, "Export CSV")
    assert name == "results-by-platform-and-slot-2023-11-16-Asia-Tokyo.csv"
    assert headings == region(page, "Breakdown").locator("th").all_inner_texts()
    assert row == ["ios", f"'={MARKUP}", "4", "1", "0.25", "0.125", "1", "1", "1", "1", "2.5"]
    name, (headings, *rows) = _exported(page, "Export each hour")
    assert (name, len(rows)) == ("results-by-hour-2023-11-16-Asia-Tokyo.csv", 24)
    assert (headings[-1], rows[8][0], rows[8][-1]) == ("Revenue", "2023-11-16 08:00", "2.5")
    check_usable(page)


@pytest.mark.release
def test_a_file_guards_against_formulas_as_the_servers_does(page, server):
    pick = random.Random(0)
    texts = ["".join(pick.choices('=+-@;,."\t\r\n 1aé', k=pick.randrange(6))) for _ in range(1000)]
    visit(page, server, "results")
    save = (
        "async rows => (await import('./console/tables.js')).downloadCsv('all', ['a', 'b'], rows)"
    )
    with page.expect_download() as download:
        page.evaluate(save, [[text, -1.5] for text in texts])
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [[as_text(text), "-1.5"] for text in texts]


def test_a_breakdown_sorts_by_any_column_and_is_exported_whole_in_that_order(page, server):
    visit(page, server, CROWDED_DAY)
    card = region(page, "Breakdown")
    slots = card.locator("td:first-child")
    expect(slots).to_have_count(200)
    expect(card.locator("tbody tr").first).to_contain_text(f"slot101{DEGREE}12")
    card.get_by_role("button", name="Slot").press("Enter")
    assert slots.all_inner_texts() == [f"slot{n}" for n in range(1, 201)]
    page.keyboard.press("Enter")
    backwards = ["unseen", *(f"slot{n}" for n in range(205, 0, -1))]
    assert slots.all_inner_texts() == backwards[:200]
    page.reload()
    expect(card.locator("[aria-sort=descending]")).to_have_text("Slot")
    assert [row[0] for row in _exported(page, "Export CSV")[1][1:]] == backwards

    page.set_viewport_size(NARROWEST_PHONE)
    card.get_by_label("Sort by").select_option("Revenue")
    expect(slots.first).to_have_text("unseen")
    card.get_by_label("Sort by").select_option("Clicks per impression")
    expect(card.locator(".rate").first).to_have_text("200.0%")
    press(card, "Most first")
    expect(card.locator(".rate").first).to_have_text("0.00%")
    assert _exported(page, "Export CSV")[1][-1][0] == "unseen"  # which has no rate


def test_large_figures_fit_and_a_phone_shows_the_result_of_a_choice(page, server):
    visit(page, server, CROWDED_DAY)
    expect(_figure(page, "Overview", "Revenue")).to_have_text("1,234,567,890.12")
    figures = page.locator("dd, .funnel b, .sortable td:nth-child(n + 3)")
    for width in (1280, 768, 320):
        page.set_viewport_size({"width": width, "height": 640})
        assert figures.evaluate_all(_BROKEN_OR_OUTSIDE) == []
        assert page.locator("html, .card").evaluate_all(
            "boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)"
        )
    page.get_by_label("Range").evaluate("control => control.scrollIntoView(false)")
    page.get_by_label("Break down by").select_option("Web against app")
    expect(page.get_by_label("Sort by").filter(has_text="Channel")).to_be_in_viewport()
    page.get_by_label("Range").evaluate("control => control.scrollIntoView(false)")
    page.get_by_label("Range").select_option("all")
    expect(region(page, "Overview").get_by_text("all time")).to_be_in_viewport()


def test_today_moves_on_at_midnight_and_open_numbers_stay_current(page, server):
    page.clock.install(time=datetime(2023, 11, 15, 14, 58, tzinfo=UTC))
    visit(page, server, "results?range=1&timezone=Asia/Tokyo")
    expect(_figure(page, "Overview", "Impressions")).to_have_text("0")
    numbers = region(page, "Over time").locator("details").first
    numbers.locator("summary").click()
    page.clock.fast_forward("03:00")
    expect(_figure(page, "Overview", "Impressions")).to_have_text("4")
    expect(numbers.get_by_role("row", name="Thu 08:00 4")).to_be_visible()
    expect(numbers.locator("summary")).to_be_focused()


def test_figures_say_that_they_are_old_while_requests_hang(page, server):
    page.clock.install()
    visit(page, server, "results?range=dates&from=2023-11-14")
    held = []
    page.route("**/api/v1/reports?*", lambda route: held.append(route))
    with page.expect_request("**/api/v1/reports?*"):
        page.clock.fast_forward(3000)
    page.clock.fast_forward(5000)
    expect(page.locator("#out-of-date")).to_contain_text("Not current")
    expect(page.locator(".out-of-date").get_by_role("region", name="Overview")).to_be_visible()
    page.unroute_all()  # which lets the held requests go on
    expect(page.locator("#out-of-date")).to_be_empty()


def test_simulated_shoppers_are_named_for_as_long_as_they_are_in_the_figures(page, server):
    notice = page.get_by_text("this range include simulated shoppers")
    visit(page, server, f"{CROWDED_DAY}&by=platform")
    expect(notice).to_be_visible()
    expect(page.get_by_text("last hour include simulated")).to_have_count(0)
    page.get_by_label("To", exact=True).fill("2023-11-15")
    page.get_by_label("From", exact=True).fill("2023-11-11")
    expect(region(page, "Overview")).to_contain_text("2023-11-11 to 2023-11-15")
    expect(notice).to_have_count(0)


def test_real_purchases_show_by_title_and_leave_the_last_hours_notice(page, tmp_path, tinyrec):
    (tmp_path / "items.csv").write_text(f"shop,item,title\n3,A,{MARKUP}\n")
    tinyrec("items", "load", "items.csv")
    events = _purchase(f"{SIMULATED}1", time.time() - 60)
    events += [one for name in "abc" for one in _purchase(name, time.time())]
    count(f"sqlite:///{tmp_path}/tinyrec-data/state.db", events)
    with serving(tmp_path, "mixer") as server:
        visit(page, server, "results")
        latest = page.get_by_role("list", name="Latest")
        expect(latest.get_by_role("link")).to_have_text([MARKUP] * 8)
        expect(latest.get_by_label("simulated")).to_have_count(0)
        expect(page.get_by_text("include simulated shoppers")).to_have_count(2)
        check_usable(page)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("timezone=Mars/Base", "no time zone “Mars/Base”"),
        ("range=dates&from=2023-11-16&to=2023-11-15", "From (2023-11-16) is after To"),
        on_release("range=-3", "no range “-3”"),
        on_release("by=constructor", "no breakdown “constructor”"),
        on_release("range=dates&from=2023-02-30", "no date “2023-02-30”"),
        on_release("range=dates&to=soon", "no date “soon”"),
        on_release("range=dates&to=9999-12-31", "Choose days from"),
    ],
)
def test_a_bad_address_shows_a_message_and_a_form_that_mends_it(page, server, wrong, message):
    visit(page, server, f"results?{wrong}")
    expect(page.get_by_role("alert").filter(has_text=message)).to_be_visible()
    page.get_by_label("Range").select_option("7")
    expect(page.get_by_text(message)).to_have_count(0)
    expect(page.get_by_text("Nothing was counted in this range")).to_be_visible()


def test_zones_have_their_present_names_and_the_server_takes_each(browser, server):
    with browser.new_context(timezone_id="Asia/Calcutta") as context:
        visit(page := context.new_page(), server, "results")
        zone = page.get_by_label("Time zone")
        expect(zone).to_have_value("Asia/Kolkata")
        offered = zone.evaluate("zone => [...zone.options].map(({value}) => value)")
        visit(page, server, "results?timezone=Europe/Kiev")
        expect(zone).to_have_value("Europe/Kyiv")
    assert {"UTC", "Asia/Ho_Chi_Minh", "Asia/Kathmandu", "America/Nuuk"} < set(offered)
    assert not {"Asia/Calcutta", "Europe/Kiev", "Asia/Saigon"} & set(offered)
    assert [ReportQuery.parse("day", "", "", name).timezone for name in offered] == offered
