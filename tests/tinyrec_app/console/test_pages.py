"""Every page of the console, in Chromium."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.processes import eventually, serving
from tests.tinyrec.rules.shop import NOW, names
from tests.tinyrec_app.console.shop import MARKUP, ODD, has_no_markup, stock

pytestmark = pytest.mark.browser

PAGES = {
    "try": "tinyrec build clicks.csv",
    "results": "tinyrec events load events.jsonl",
    "experiments": "tinyrec slots set",
    "item": "tinyrec build clicks.csv",
    "sellers": "tinyrec sales load sales.csv",
    "contacts": "tinyrec contacts build tweets.jsonl",
    "rules": "tinyrec rules hide SHOP:ITEM",
    "slots": "tinyrec slots set",
    "generations": "tinyrec build clicks.csv",
}
"""Each with the command that it suggests while it has no data."""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("console"))
    with serving(folder, "--deadline=20", NOW) as running:
        yield running


def _visit(page, server, place, by_link=True):
    page.goto("about:blank")
    page.goto(f"{server.sign_in_link if by_link else f'http://{server.address}/'}#/{place}")
    _wait(page)


def _wait(page):
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


@pytest.fixture
def visit(page, server):
    yield partial(_visit, page, server)
    assert has_no_markup(page)
    for slot in server.get("/admin/v1/slots")[1]["slots"]:
        server.send("DELETE", f"/admin/v1/slots/{slot['name']}")
    server.send("POST", "/admin/v1/rules", {"remove": server.get("/admin/v1/rules")[1]["rules"]})


def _titles(page, region):
    return page.get_by_role("region", name=region, exact=True).locator("li .names a")


def _press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def _beside_tent(server):
    return [item for _, item in names(server.recommend(shopid="3", itemid="tent"))]


def test_a_request_shows_both_recall_lists_beside_the_mixed_one(page, server, visit):
    server.send("POST", "/admin/v1/rules", {"add": [{"kind": "hide", "itemid": ODD}]})
    visit("")
    expect(page.get_by_label("Item", exact=True)).to_have_value("tent")
    page.get_by_label("User", exact=True).fill("4")
    _press(page, "Recommend")
    expect(page).to_have_url(re.compile("userid=4"))
    expect(_titles(page, "Mixed")).to_have_text([MARKUP, "Camp stove", "Tent", "lamp"])
    expect(_titles(page, "By item")).to_have_text([MARKUP, "Camp stove", ODD])
    expect(_titles(page, "By user")).to_have_text([MARKUP, "Tent", ODD, "lamp", "Camp stove"])
    expect(page.locator(".mixed li").first).to_contain_text("3 visitors chose both it and ")
    expect(page.locator("section.from-item li").last).to_contain_text("hidden")
    assert len({one.bounding_box()["y"] for one in page.locator(".list").all()}) == 1

    page.get_by_label("Strategy").select_option("bestsellers")
    page.get_by_label("Sold in").select_option("week")
    _press(page, "Recommend")
    expect(page.locator(".mixed li")).to_have_text([re.compile("12 units in the last 7 days")])
    visit("try?itemid=tent")
    expect(page.locator("p.notice[role=alert]")).to_contain_text("itemid needs a shopid")


def test_neighbours_lead_on_to_their_own_and_can_be_hidden(page, server, visit):
    visit("item")
    for title in ("Tent", MARKUP):
        page.locator(".tiles").get_by_role("link", name=title).click()
        expect(page.locator(".hero h2")).to_have_text(title)
    assert has_no_markup(page)
    expect(page.get_by_role("link", name="Open in the shop")).to_have_count(0)
    _press(page, "Hide")
    expect(page.get_by_role("button", name="Unhide")).to_be_focused()
    assert "mug" not in _beside_tent(server)
    _press(page, "Unhide")
    eventually(lambda: "mug" in _beside_tent(server))
    for title in (ODD, "Camp stove"):
        page.locator(".tiles").get_by_role("link", name=title).click()
        expect(page.locator(".hero h2")).to_have_text(title)
    link = page.get_by_role("link", name="Open in the shop")
    expect(link).to_have_attribute("href", "https://shop.example/stove")
    expect(page.locator(".trail a")).to_have_text(["Tent", MARKUP, ODD, "Camp stove"])
    page.go_back()
    expect(page.locator(".trail a")).to_have_text(["Tent", MARKUP, ODD])


def test_best_sellers_by_shop_and_category_with_a_chart(page, visit):
    visit("sellers")
    expect(_titles(page, "Rank")).to_have_text(["Tent", MARKUP, ODD])
    for category in ("home", ODD):
        page.locator(".tree").get_by_role("link", name=category).click()
        expect(page.locator(".tree [aria-current]")).to_have_text(category)
    expect(page.locator(".rows .measure")).to_have_text(["12", "1"])
    columns = page.locator(".column").all()
    titles = [column.get_attribute("title") for column in columns[-3:]]
    assert (len(columns), titles) == (30, ["Nov 13: -2", "Nov 14: 9", "Nov 15: 5"])
    returned, most, today = (column.bounding_box() for column in columns[-3:])
    assert today["height"] / most["height"] == pytest.approx(5 / 9, abs=0.02)
    assert returned["y"] == pytest.approx(most["y"] + most["height"], abs=1)
    _titles(page, "Rank").last.click()
    expect(page.get_by_role("region", name="Sales").locator("h2")).to_have_text(ODD)
    page.get_by_label("Shop").fill("4")
    _press(page, "Show")
    expect(_titles(page, "Rank")).to_have_text(["Tent"])


def test_contacts_show_each_part_of_the_score(page, server, visit):
    visit("contacts")
    asked = "/api/v1/contacts?user_id=1&type=both&phrase=the&hashtag=news"
    first, _ = server.get(asked)[1]["contacts"]
    parts = [f"{first[f'{part}_score']:.3f}" for part in ("interaction", "hashtag", "keywords")]
    row = page.locator("tbody tr").first
    expect(row.locator(".measure")).to_have_text([f"{first['score']:.5f}", *parts])
    expect(row.locator("q")).to_have_text(f"the {MARKUP}")
    assert has_no_markup(page)
    page.get_by_role("link", name="second").click()
    expect(page.locator(".contacts h2")).to_contain_text("User 2")


def test_rules_are_added_removed_and_put_back(page, server, visit):
    def add(kind, words, **fields):
        page.get_by_label("Rule", exact=True).select_option(kind)
        for name, value in fields.items():
            page.locator(f"#{name}").fill(value)
        _press(page, "Add the rule")
        expect(page.locator("tbody tr").first).to_contain_text(words)

    visit("rules")
    add("hide", MARKUP, itemid="3:mug")
    add("pin", "Pin 3:lamp at position 2", shopid="3", itemid="lamp", position="2")
    assert _beside_tent(server) == ["stove", "lamp", ODD]
    _press(page, "Remove: Hide 3:mug")
    eventually(lambda: "mug" in _beside_tent(server))
    _press(page, "Undo")
    expect(page.locator("tbody tr")).to_have_count(2)
    eventually(lambda: "mug" not in _beside_tent(server))
    expect(page.locator("tbody tr").first).to_contain_text("Hide 3:mug")
    add("category", f"Keep to the category {ODD}", category=ODD)
    assert _beside_tent(server) == [ODD, "lamp"]
    add("cap", "at most 1 of each shop", per_shop="1")
    add("drop_clicked", "Drop what the user has clicked")
    add("hide_shop", "Hide all of shop 3", shopid="3")
    assert _beside_tent(server) == []

    page.get_by_label("Rule", exact=True).select_option("category")
    page.get_by_label("Category", exact=True).fill("hats")
    _press(page, "Add the rule")
    expect(page.locator(".error").first).to_contain_text("no category 'hats'")
    page.get_by_label("Rule", exact=True).select_option("pin")
    page.locator("#itemid").fill("lamp")
    _press(page, "Add the rule")
    expect(page.locator(".error").first).to_contain_text("needs each item's shop")


def test_an_out_of_stock_list_is_uploaded_searched_and_removed(page, server, visit):
    visit("rules")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"shopid,itemid\n3,mug\n3,stove\n"}
    page.get_by_label("File").set_input_files(file)
    _press(page, "Hide the list")
    expect(page.get_by_role("status")).to_contain_text("out-of-stock hides 2 items")
    assert _beside_tent(server) == [ODD]
    page.get_by_label("An item's or a shop's id").fill("mug")
    _press(page, "Find")
    expect(page.locator("tbody tr").first).to_contain_text("Hide 3:mug, by the list out-of-stock")
    _press(page, "Remove the list out-of-stock")
    _press(page, "Remove")
    eventually(lambda: len(_beside_tent(server)) == 3)


def test_a_slot_is_made_changed_tried_and_removed(page, server, visit):
    visit("slots")
    page.get_by_label("Name").fill("beside")
    _press(page, "Save the slot")
    page.get_by_role("link", name="Change").click()
    expect(page.get_by_label("Strategy")).to_be_focused()
    page.get_by_label("Limit").fill("1")
    _press(page, "Save the slot")
    expect(page.get_by_role("region", name="beside")).to_contain_text("1 item")
    snippet = page.locator(".slot details")
    expect(snippet).to_contain_text('<div data-tinyrec-slot="beside" data-shopid="SHOP"')
    expect(snippet).not_to_contain_text("data-cart")
    page.get_by_role("link", name="Add a rule").click()
    page.get_by_label("Item", exact=True).fill("mug")
    _press(page, "Add the rule")
    expect(page.locator("tbody tr")).to_contain_text("slot beside")
    visit("slots")
    expect(page.locator(".slot li")).to_have_text(["Hide mug in every shop"])
    page.get_by_role("link", name="Try it").click()
    expect(_titles(page, "Mixed")).to_have_text(["Camp stove"])
    visit("slots")
    _press(page, "Remove")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No slots yet")).to_be_visible()
    assert server.ask(slot="beside")[0] == 404


def test_a_generation_is_rolled_back_only_once_that_is_confirmed(page, server, visit):
    visit("generations")
    live = page.locator(".generation").first
    expect(live.locator("dd")).to_have_text(["12", "12", "0", "5", "5", "7"])
    expect(live.get_by_role("img", name="Pairs by degree")).to_be_visible()
    _press(page, "Roll back to this")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.get("/admin/v1/generations/clicks")[1]["generations"][0]["live"]
    for button, neighbours in (("Roll back to this", 1), ("Make this live", 3)):
        _press(page, button)
        _press(page, "Make it live")
        eventually(lambda wanted=neighbours: len(_beside_tent(server)) == wanted)


def test_the_keyboard_reaches_every_page_and_control(page, server, visit):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {target}")

    visit("")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    for tab in page.locator("nav a").all()[::-1]:
        page.locator("#skip").focus()
        tab_to(tab)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=tab.inner_text(), level=1)).to_be_focused()
        expect(tab).to_have_attribute("aria-current", "page")
        _wait(page)
        for control in page.locator("main :is(a, button, input, select, summary):visible").all():
            tab_to(control)
            assert control.evaluate("e => (e.labels?.[0] ?? e).innerText.trim()")

    page.get_by_label("Item", exact=True).select_text()
    page.keyboard.type("lamp\n")
    expect(_titles(page, "By item")).to_have_text(["Camp stove"])
    expect(page.get_by_label("Item", exact=True)).to_be_focused()


def test_no_page_is_wider_than_a_phone(page, server, visit):
    long = "x" * 64
    server.send("PUT", f"/admin/v1/slots/{long}", {})
    pin = {"kind": "pin", "shopid": long * 2, "itemid": long * 2}
    server.send("POST", "/admin/v1/rules", {"add": [pin, pin | {"slot": long}]})
    page.set_viewport_size({"width": 320, "height": 640})
    for place in [*PAGES, "item?shopid=3&itemid=mug"]:
        visit(place)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 320, place
        assert has_no_markup(page)
        expect(page.locator("p.notice[role=alert]")).to_have_count(0)


def test_with_no_data_each_page_says_what_to_do(page, tmp_path):
    with serving(tmp_path, "--deadline=20") as server:
        for place, command in PAGES.items():
            _visit(page, server, place)
            expect(page.locator(".empty pre").first).to_contain_text(command)
    assert [path.name for path in tmp_path.glob("*/*")] == ["admin-token"]
    page.get_by_role("link", name="Rules").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_signing_in_and_out(page, tmp_path):
    with serving(tmp_path, "mixer", "--api-key=key", "--admin-token=right") as server:
        _visit(page, server, "sellers", by_link=False)
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("not this server's admin token")
        page.keyboard.type("right\n")
        expect(page.get_by_text("No sales yet")).to_be_visible()
        _visit(page, server, "sellers?shopid=3", by_link=False)  # whose route wants a key
        expect(page.get_by_text("No sales yet")).to_be_visible()
        assert page.evaluate("document.cookie") == ""
        _press(page, "Sign out")
        expect(page.locator("h1")).to_have_text("Sign in")
        _visit(page, server, "sellers")
        assert page.url == f"http://{server.address}/#/sellers"
        expect(page.get_by_text("No sales yet")).to_be_visible()
