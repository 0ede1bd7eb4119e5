"""slot.js on a shop's pages: whole pages, changes, templates, faults, layout and ranked grids."""

import pytest
from playwright.sync_api import expect

from tests.browsers import DESKTOP, PHONE, firefox_on_release, is_firefox
from tests.slow import on_release
from tests.tinyrec_app.console.gift_shop import (
    gift_shop,
    gifts,
    grid,
    items_in,
    release,
    slot,
    tiles,
    until,
)
from tests.tinyrec_app.console.shop import MARKUP, has_no_markup

pytestmark = pytest.mark.browser

TEMPLATE = """<template id="tile"><li class="card"><a data-tinyrec-field="link">
  <img data-tinyrec-field="picture" width="120" height="90">
  <h3 data-tinyrec-field="title"></h3></a>
  <b data-tinyrec-field="price"></b> <s data-tinyrec-field="old_price"></s>
  <i data-tinyrec-field="brand"></i> <u data-tinyrec-field="category"></u>
  <small data-tinyrec-field="reason"></small> <a class="buy" data-tinyrec-field="link">Buy</a>
</li></template>"""
# A tile that is as tall for one item as for another.
EVEN_TEMPLATE = """<template><li class="card"><img data-tinyrec-field="picture">
  <h3 data-tinyrec-field="title"></h3></li></template>"""
EVEN_STYLE = """<style>.card > * { display: block }
  .card h3 { height: 2em; overflow: hidden }</style>"""
FLEX = """<style>#a { display: flex } #b#b, h2 { display: flex !important }</style>"""
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with gift_shop(tmp_path_factory.mktemp("gifts")) as running:
        yield running


def expect_state(page, selector, state):
    expect(page.locator(selector)).to_have_attribute("data-tinyrec-state", state)


def expect_items(page, selector, *numbers):
    expect(page.locator(f"{selector} .tinyrec-title")).to_have_text(
        [MARKUP if number == 3 else f"Gift {number}" for number in numbers]
    )


def change(page, selector, **attributes):
    page.locator(selector).evaluate("(one, data) => Object.assign(one.dataset, data)", attributes)


def append(page, selector, html):
    page.locator(selector).evaluate(
        "(one, html) => one.insertAdjacentHTML('beforeend', html)", html
    )


def warnings_of(page):
    warnings = []
    page.on("console", lambda line: line.text.startswith("tinyrec") and warnings.append(line.text))
    return warnings


@firefox_on_release
def test_a_page_asks_once_and_later_slots_neither_repeat_nor_redraw_the_others(any_page, shop):
    again = f'<script src="http://{shop.server.address}/slot.js"></script>'
    body = slot(attributes="id=a") + again + slot(attributes="id=b data-limit=2") + again
    (page := any_page).goto(shop.write(body, loading=""))
    expect_items(page, "#a", 0, 1, 2, 3)
    expect_items(page, "#b", 4, 5)
    assert page.evaluate("asked.map(({slots}) => slots.length)") == [2]

    page.evaluate("window.first = document.querySelector('#a ol')")
    append(page, "body", slot(attributes="""id=c data-limit=2 data-exclude='["3:g6"]'"""))
    expect_items(page, "#c", 7, 8)
    change(page, "#b", cart='["3:g4", "3:g6"]')
    expect_items(page, "#b", 5, 9)
    change(page, "#b", cart="[]")
    expect_items(page, "#b", 4, 5)
    assert page.evaluate("asked.map(({slots}) => slots.length)") == [2, 1, 1, 1]
    assert page.evaluate("first.isConnected")


@firefox_on_release
def test_more_slots_than_one_request_takes_are_all_filled(any_page, shop):
    (page := any_page).goto(shop.write(slot(attributes="data-limit=1") * 14))
    expect_items(page, "body", *range(14))
    assert page.evaluate("asked.map(({slots}) => slots.length)") == [12, 2]


@firefox_on_release
def test_a_slot_waits_quietly_for_its_item(any_page, shop):
    warnings = warnings_of(page := any_page)
    page.goto(shop.write(slot(attributes="id=a data-itemid=''") + slot("like", "id=b")))
    for place in "#a", "#b":
        expect_state(page, place, "waiting")
    expect(page.locator("h2:visible")).to_have_count(0)
    assert page.evaluate("asked.flatMap(({slots}) => slots.map(({slot}) => slot))") == ["like"]

    change(page, "#a", shopid="3", itemid="g0")
    expect_items(page, "#a", 1, 2, 3, 4)
    change(page, "#b", shopid="3", itemid="g9")
    expect(page.locator("h2:visible")).to_have_count(2)
    change(page, "#a", itemid="")
    expect(page.locator("#a")).to_be_hidden()
    assert (items_in(page, "#a"), warnings) == ([], [])


@firefox_on_release
def test_a_stale_reply_never_wins(any_page, shop):
    body = slot(attributes="id=a data-shopid=3 data-itemid=g0")
    (page := any_page).goto(shop.write(body, held=True))
    for held, item in enumerate(["g1", "g2"], 1):
        until(page, f"releases.length == {held}")
        change(page, "#a", itemid=item)
    release(page, 0)
    assert items_in(page, "#a") == []
    release(page, 2)
    release(page, 1)
    assert items_in(page, "#a") == gifts(0, 1, 3, 4)


@firefox_on_release
def test_a_list_outlasts_a_fault_only_while_it_fits_the_page(any_page, shop):
    (page := any_page).goto(shop.write(slot(attributes="id=a data-shopid=3 data-itemid=g0")))
    expect_state(page, "#a", "shown")
    page.route("**/api/v1/page", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        page.evaluate("tinyrec.consent(false)")
    expect_items(page, "#a", 1, 2, 3, 4)
    change(page, "#a", itemid="g1")
    expect_state(page, "#a", "failed")
    expect(page.locator("#a")).to_be_hidden()


def test_a_template_draws_the_tiles_under_a_strict_policy(any_page, shop):
    policy = (
        f"default-src 'none'; script-src 'nonce-n'; style-src 'nonce-n'; img-src 'self'; "
        f"connect-src http://{shop.server.address}; require-trusted-types-for 'script'"
    )
    head = f"""<meta http-equiv="Content-Security-Policy" content="{policy}">
        <style nonce="n">.card :is(s, b, .buy) {{ display: block !important }}</style>
        <script nonce="n">window.violations = [];
        addEventListener("securitypolicyviolation", (e) => violations.push(e.violatedDirective));
        addEventListener("click", (event) => event.preventDefault())</script>"""
    ranked = grid("<li data-itemid=g5></li><li data-itemid=g4></li>")
    body = (
        slot("four", "id=a", TEMPLATE) + slot("four", "id=b data-template=tile") + slot() + ranked
    )
    (page := any_page).goto(shop.write(body, head=head))
    expect(page.locator("#b .card h3")).to_have_text([f"Gift {n}" for n in range(4, 8)])
    full, bare = (page.locator(f"#a > ol > .card[data-itemid={item}]") for item in gifts(3, 1))
    expect(full.locator("h3, b, s, i, u")).to_have_text(
        [MARKUP, "£13.00", "£20.00", MARKUP, "Mugs"]
    )
    expect(full.locator("small")).not_to_be_empty()
    expect(full.locator("img")).to_have_attribute("src", "/500.svg")
    expect(full.locator(".buy")).to_have_attribute("href", "/g3.html")
    expect(bare.locator("h3")).to_be_visible()
    expect(bare.locator("b, s, i, u, .buy").locator("visible=true")).to_have_count(0)
    expect(bare.locator("b")).to_have_css("display", "none")
    assert bare.locator("img").bounding_box()["height"] == 90
    expect(page.locator(".tinyrec-plain")).to_have_css("display", "grid")
    until(page, "document.querySelector('ul li').dataset.itemid == 'g4'")
    assert has_no_markup(page)

    full.locator("h3").click()
    [click] = (event for event in shop.events_of(page, "click") if event["type"] == "click")
    assert (click["slot"], click["items"]) == ("four", [{"itemid": "g3", "shopid": "3"}])
    assert page.evaluate("violations") == []


@firefox_on_release
def test_no_empty_failing_or_faulty_slot_shows_its_heading_or_harms_another(any_page, shop):
    faults = {
        "id=b data-cart=g1": "data-cart must be a JSON array",
        "data-limit=many": "limit",
        "data-template=none style='display: flex !important'": "no <template> with the id none",
        "data-template=typo": '"name" is not one of',
        "data-template=frame": "cannot be on <iframe>",
    }
    body = """<template id=typo><b data-tinyrec-field=name></b></template>
        <template id=frame><iframe data-tinyrec-field=picture></iframe></template>"""
    body += slot(attributes="id=a data-filter='price < 1' style='display: grid'")
    body += "".join(slot(attributes=attributes) for attributes in faults)
    warnings = warnings_of(page := any_page)
    page.goto(shop.write(body + slot("unknown") + slot(attributes="id=good"), head=FLEX))
    expect_items(page, "#good", 0, 1, 2, 3)
    expect_state(page, "#a", "empty")
    assert page.locator("h2:visible").count() == 1
    assert page.locator("#good").bounding_box()["y"] < 30
    assert [sum(words in line for line in warnings) for words in faults.values()] == [1] * 5

    change(page, "#a", filter="")
    expect(page.locator("#a")).to_have_css("display", "grid")


@firefox_on_release
def test_a_hanging_slot_shows_no_heading_and_gives_back_its_room(any_page, shop):
    hanging = []
    (page := any_page).route("**/api/v1/page", lambda route: hanging.append(route))
    watch = """<script>window.wasSeen = false; (function look() {
        const shows = (one) => one.checkVisibility({visibilityProperty: true});
        wasSeen ||= [...document.querySelectorAll("h2")].some(shows);
        requestAnimationFrame(look) })()</script>"""
    body = slot(attributes="id=a") + slot(attributes="id=b") + "<footer>End</footer>"
    page.goto(shop.write(body, head=FLEX + watch, timeout=0.3, loading=""))
    expect_state(page, "#b", "failed")
    assert not page.evaluate("wasSeen")
    assert page.locator("footer").bounding_box()["y"] < 30
    for route in hanging:
        route.abort()


# The headless shell may report its first frame as a shift from a layout that it never drew.
@pytest.mark.parametrize("any_browser", ["full_chromium", on_release("firefox")], indirect=True)
@pytest.mark.parametrize("window", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_loading_moves_nothing_and_tiles_stay_in_line(any_page, shop, window):
    head = EVEN_STYLE
    head += """<style>body { display: flow-root } footer { margin-bottom: 100vh }</style>
        <script>window.shift = 0;
        if (PerformanceObserver.supportedEntryTypes.includes("layout-shift")) {
          const add = (list) => list.getEntries().forEach(({value}) => (shift += value));
          new PerformanceObserver(add).observe({type: "layout-shift", buffered: true});
        }</script>"""
    body = slot("product", "id=a") + "<p>Between</p>"
    body += slot("four", "id=b data-limit=9", EVEN_TEMPLATE)
    (page := any_page).set_viewport_size(window)
    page.goto(shop.write(body + "<footer>End</footer>", head=head, held=True, loading=""))
    tops = "[...document.querySelectorAll('p, footer')].map((one) => one.offsetTop)"
    page.evaluate(TWO_FRAMES)
    before = page.evaluate(tops)
    release(page)
    expect(page.locator("#a .tinyrec-no-picture")).to_have_count(2)
    until(page, "document.querySelector('#a img').naturalWidth")
    page.evaluate(TWO_FRAMES)
    assert (page.evaluate(tops), page.evaluate("shift")) == (before, 0)
    sizes = """[...document.querySelectorAll("#a li")].map((tile) =>
        [tile.offsetHeight, tile.querySelector("span").offsetTop - tile.offsetTop].join())"""
    assert len(set(page.evaluate(sizes))) == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if not is_firefox(page):  # and the observer does see a shift when there is one
        page.locator("#a h2").evaluate("heading => heading.remove()")
        until(page, "shift > 0")


@firefox_on_release
@pytest.mark.parametrize("cut", ["<template", "<li", "<img", "<h3"])
def test_the_room_is_right_wherever_the_page_s_download_pauses(any_page, shop, cut):
    body = slot(attributes="id=a", content=EVEN_TEMPLATE) + "<footer>End</footer>"
    shop.write(body, "whole.html", head=EVEN_STYLE, held=True, loading="")
    whole = (shop.folder / "whole.html").read_text()
    pause = whole.index(cut, whole.index("<body>"))
    (shop.folder / "blank.html").write_text("<!doctype html>")
    (page := any_page).goto(f"{shop.address}/blank.html")
    page.evaluate("text => { document.open(); document.write(text) }", whole[:pause])
    until(page, "!!document.querySelector('#a .tinyrec-items')")
    page.evaluate("text => { document.write(text); document.close() }", whole[pause:])
    page.evaluate(TWO_FRAMES)
    before = page.locator("footer").bounding_box()
    release(page)
    expect(page.locator("#a li.card")).to_have_count(4)
    assert page.locator("footer").bounding_box() == before


@firefox_on_release
@pytest.mark.parametrize("is_late", [False, True], ids=["in time", "late"])
def test_a_holdout_or_a_late_slot_is_in_its_experiment_beside_another_slot(any_page, shop, is_late):
    variant = "on" if is_late else "off"
    body = slot("held", "id=a") + slot("ordered", "id=b")
    head = shop.visitor_in(variant, "held")
    (page := any_page).goto(shop.write(body, head=head, held=True, timeout=0.05 if is_late else 30))
    if is_late:
        expect_state(page, "#a", "failed")
    release(page)
    expect(page.locator("#a")).to_be_hidden()
    page.evaluate("tinyrec.view()")  # which sends at once what is waiting
    events = shop.events_of(page, "assignment", "assignment")
    assigned = {event["experiment"]: event for event in events if event["type"] == "assignment"}
    assert {name: event["slot"] for name, event in assigned.items()} == {
        "held": "held",
        "ordered": "ordered",
    }
    assert assigned["held"]["variant"] == variant
    assert not any(event.get("set_aside") for event in events)


def test_a_grid_is_put_in_order_and_so_is_what_the_shop_adds(any_page, shop):
    odd = '<li data-itemid="gid://unknown"></li>'
    content = odd + tiles(7, 5) + "<li id=banner>Sale</li>" + tiles(6, 4)
    (page := any_page).goto(shop.write(grid(content)))
    expect(page.locator("ul")).to_have_attribute("data-tinyrec-list", "four")
    assert items_in(page, "ul") == [*gifts(4, 5, 6, 7), "gid://unknown"]
    expect(page.locator("li").nth(3)).to_have_text("Sale")

    append(page, "ul", tiles(9, 0))
    expect(page.locator("li a")).to_have_text(gifts(4, 5, 6, 7, 0, 9))
    assert page.evaluate("asked.map(({items}) => items.length)") == [5, 2]
    page.locator("ul").evaluate("(grid, html) => (grid.innerHTML = html)", tiles(3, 2))
    expect(page.locator("li a")).to_have_text(gifts(2, 3))

    sort = "(grid, html) => (delete grid.dataset.tinyrecRank, (grid.innerHTML = html))"
    page.locator("ul").evaluate(sort, tiles(9, 8))
    expect(page.locator("[data-tinyrec-list]")).to_have_count(0)
    assert (items_in(page, "ul"), page.evaluate("asked.length")) == (gifts(9, 8), 3)


@firefox_on_release
def test_a_grid_whose_request_fails_keeps_its_order(any_page, shop):
    with (page := any_page).expect_console_message(lambda line: "keeps its order" in line.text):
        page.goto(shop.write(grid(tiles(2, 1), "unknown")))
    assert items_in(page, "ul") == gifts(2, 1)
    expect(page.get_by_role("link").first).to_be_visible()


def _point(page):
    page.mouse.move(200, 60)
    page.mouse.move(220, 70, steps=2)


HINDRANCES = {
    "nothing": lambda page: None,
    "slowness": lambda page: page.wait_for_timeout(60),
    "pointing": _point,
    "focus": lambda page: page.get_by_role("link").first.focus(),
    "scrolling": lambda page: page.evaluate("scrollBy(0, 150)"),
}


@firefox_on_release
@pytest.mark.parametrize(
    ("variant", "hindrance"),
    [("off", "nothing"), ("off", "slowness"), *(("on", name) for name in HINDRANCES)],
)
def test_both_arms_are_entered_whether_or_not_the_grid_may_move(any_page, shop, variant, hindrance):
    own, timeout = range(19, -1, -1), 0.05 if hindrance == "slowness" else 30
    body, head = grid(tiles(*own), "ordered"), shop.visitor_in(variant, "ordered")
    (page := any_page).goto(shop.write(body, head=head, held=True, timeout=timeout))
    until(page, "releases.length")
    HINDRANCES[hindrance](page)
    release(page)
    moves = (variant, hindrance) == ("on", "nothing")
    assert items_in(page, "ul") == gifts(*(sorted(own) if moves else own))
    page.evaluate("tinyrec.view()")  # which sends at once what is waiting
    [entered] = until(page, "sent.length > 2 && sent.filter(({type}) => type == 'assignment')")
    assert (entered["experiment"], entered["variant"]) == ("ordered", variant)


@firefox_on_release
def test_in_a_grid_that_is_in_use_only_additions_below_the_window_move(any_page, shop):
    (page := any_page).goto(shop.write(grid(tiles(1, 0)), held=True))
    release(page)
    _point(page)
    append(page, "ul", tiles(*range(11, 1, -1)))
    release(page, 1)
    append(page, "ul", tiles(13, 12))
    release(page, 2)
    assert items_in(page, "ul") == gifts(0, 1, *range(11, 1, -1), 12, 13)


@firefox_on_release
def test_late_consent_gives_the_control_the_shop_s_own_order(any_page, shop):
    body, head = grid(tiles(2, 0, 1), "ordered"), shop.visitor_in("off", "ordered")
    (page := any_page).goto(shop.write(body, head=head, tracker="data-consent=wait"))
    expect(page.locator("li a")).to_have_text(gifts(0, 1, 2))
    page.evaluate("tinyrec.consent(true)")
    expect(page.locator("ul")).to_have_attribute("data-variant", "off")
    assert items_in(page, "ul") == gifts(2, 0, 1)
