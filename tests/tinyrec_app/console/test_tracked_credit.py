"""What tracker.js makes of a link's menu, a mailing's link and a long grid."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browsers import firefox_on_release
from tests.processes import eventually
from tests.tinyrec.events.pipeline import EVENTS, served
from tests.tinyrec_app.console.gift_shop import GIFTS, gift_shop, gifts, grid, slot, tiles, until

pytestmark = pytest.mark.browser

STORED = "localStorage.length + sessionStorage.length + document.cookie.length"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with gift_shop(tmp_path_factory.mktemp("gifts")) as running:
        for gift in gifts(0, 2):
            running.write(gift, f"{gift}.html", tracker=f"data-shopid=3 data-itemid={gift}")
        yield running


def open_menu(page, item):
    """A headless browser sends the event, but has no menu to choose from."""
    page.locator(f"[data-itemid={item}] a").click(button="right")
    page.keyboard.press("Escape")


def open_in_new_tab(page, url):
    """As the menu does: with a referrer, with no opener, and with no event on the page."""
    with page.context.expect_page() as opened:
        page.evaluate("url => void open(url, '_blank', 'noopener')", url)
    return opened.value


def clicks_sent_by(page):
    """A click that a page owes goes with its view."""
    page.wait_for_function("window.sent?.some(({type}) => type == 'view')")
    return page.evaluate("sent.filter(({type}) => type == 'click').length")


def figures_after_order(shop, page, item, **names):
    """Of the report's row with those names, once the visitor's order of the item is counted."""
    visitorid = page.evaluate("tinyrec.visitorid")
    order = {"order_id": visitorid, "visitorid": visitorid, "shopid": "3", "itemid": item}
    for kind in "order", "payment":
        assert shop.server.shop.send("POST", EVENTS, order | {"type": kind, "amount": 12})[0] == 202

    def row():
        found = served(shop.server.shop, list(names)).get(tuple(names.values()), {})
        return found.get("payments") and found

    return eventually(row)


@firefox_on_release
def test_an_item_opened_from_its_menu_earns_its_credit_once(any_page, shop):
    name = f"menu-{any_page.context.browser.browser_type.name}"
    assert shop.server.send("PUT", f"/admin/v1/slots/{name}", {"strategy": "new"})[0] == 200
    (page := any_page).goto(shop.write(slot(name)))
    for item in gifts(0, 2, 3):  # the menu of the last is dismissed
        open_menu(page, item)
    tabs = [open_in_new_tab(page, url) for url in ("/g0.html", "/g2.html?after=a-redirect")]
    assert [clicks_sent_by(tab) for tab in tabs] == [1, 1]
    tabs[0].reload()
    assert [clicks_sent_by(tabs[0]), clicks_sent_by(open_in_new_tab(page, "/g0.html"))] == [0, 0]
    shop.events_of(page, "click", "click", "impression")
    row = figures_after_order(shop, page, "g2", slot=name, strategy="new")
    assert (row["impressions"], row["clicks"], row["orders"]) == (1, 2, 1)


@firefox_on_release
def test_a_dismissed_menu_counts_nothing_however_the_item_is_reached(any_page, shop):
    ways = '<a id=link href="/g0.html?nav">Go</a><p onclick="location = `/g0.html`">Script</p>'
    (page := any_page).goto(url := shop.write(slot() + ways))
    for selector in "#link", "p", None, "[data-itemid=g0] a":
        open_menu(page, "g0")
        if selector:
            page.locator(selector).click()
        else:
            page.goto(f"{shop.address}/g0.html")  # as if typed
        expect(page.locator("body")).to_have_text("g0")
        page.wait_for_load_state()
        page.goto(url)
    events = shop.events_of(page, *["view"] * 9, "click")
    assert [event["type"] for event in events].count("click") == 1  # the last, an ordinary one


@firefox_on_release
def test_a_menu_leaves_nothing_without_consent_or_after_it(any_page, shop):
    (page := any_page).goto(shop.write(slot(), tracker="data-consent=wait"))
    open_menu(page, "g0")
    assert page.evaluate(STORED) == 0
    page.evaluate("tinyrec.consent(true)")
    open_menu(page, "g0")
    assert page.evaluate("localStorage.length") == 2
    page.evaluate("tinyrec.consent(false)")
    assert page.evaluate(STORED) == 0
    assert clicks_sent_by(open_in_new_tab(page, "/g0.html")) == 0


def test_a_long_press_earns_credit_where_it_sends_no_menu_event(page, shop):
    as_safari = "addEventListener('contextmenu', (event) => event.stopImmediatePropagation(), true)"
    page.goto(shop.write(slot(), head=f"<script>{as_safari}</script>"))
    box = page.locator("[data-itemid=g0] a").bounding_box()
    screen, finger = page.context.new_cdp_session(page), {"x": box["x"] + 9, "y": box["y"] + 9}
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
    until(page, "localStorage.length == 2")
    screen.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    assert clicks_sent_by(open_in_new_tab(page, "/g0.html")) == 1


def mailing_link(shop, name, page="g0.html"):
    marks = f"tinyrec_mailing={name}&tinyrec_strategy=for_you&tinyrec_shopid=3&tinyrec_itemid=g0"
    return f"{shop.address}/{page}?a=b%20c&{marks}&flag#top"


@firefox_on_release
def test_a_mailing_s_link_is_one_click_that_earns_a_later_order(any_page, shop):
    name = f"week-{any_page.context.browser.browser_type.name}"
    (page := any_page).goto(link := mailing_link(shop, name))
    assert clicks_sent_by(page) == 1
    assert page.evaluate("location.href") == f"{shop.address}/g0.html?a=b%20c&flag#top"
    page.reload()
    page.goto(f"{shop.address}/g2.html")
    page.go_back()
    page.evaluate("link => history.replaceState(null, '', link)", link)  # as a router might
    page.reload()
    shop.events_of(page, *["view"] * 5)
    row = figures_after_order(shop, page, "g0", platform="email", slot=name, strategy="for_you")
    assert (row["clicks"], row["orders"], float(row["revenue"])) == (1, 1, 12)


@firefox_on_release
def test_a_mailing_s_click_waits_for_consent_even_through_a_reload(any_page, shop):
    own_state = "<script>history.state ?? history.replaceState({own: 1}, '')</script>"
    url = shop.write("", head=own_state, tracker="data-consent=wait")
    (page := any_page).goto(mailing_link(shop, "waiting", urlsplit(url).path[1:]))
    assert page.evaluate(f"[location.search, sent, {STORED}]") == ["?a=b%20c&flag", [], 0]
    for _ in range(2):
        page.reload()
        page.evaluate("tinyrec.consent(true)")
    events = shop.events_of(page, "view", "view", "click")
    assert [(e["platform"], e["slot"]) for e in events if e["type"] == "click"] == [
        ("email", "waiting")
    ]
    assert page.evaluate("history.state") == {"own": 1}


@firefox_on_release
def test_a_long_grid_is_counted_in_parts_as_they_are_seen(any_page, shop):
    body, head = grid(tiles(*range(GIFTS - 10)), "ordered"), shop.visitor_in("on", "ordered")
    head += "<script>addEventListener('click', (event) => event.preventDefault())</script>"
    (page := any_page).goto(shop.write(body, head=head))
    until(page, "sent.some(({type}) => type == 'impression')")

    def click(item):
        page.locator(f"button[data-itemid={item}]").evaluate("button => button.click()")

    click("g110")
    add = """(grid, html) => new Promise((done) => {
        addEventListener("tinyrec:ranked", () => done());
        grid.insertAdjacentHTML("beforeend", html) })"""
    page.locator("ul").evaluate(add, tiles(*range(GIFTS - 10, GIFTS)))
    for item in "g1", "g125":
        click(item)
    events = shop.events_of(page, *["click", "impression"] * 3)
    impressions = [event["items"] for event in events if event["type"] == "impression"]
    assert sorted(impressions, key=len) == [
        [{"itemid": gift, "shopid": "3"} for gift in gifts(*part)]
        for part in (range(120, 130), range(100, 120), range(50))
    ]
    assert not any(event.get("set_aside") for event in events)
