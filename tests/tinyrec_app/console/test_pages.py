"""The console's frame, and its pages that only show things, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browsers import PHONE
from tests.processes import eventually, serving
from tests.tinyrec.rules.shop import NOW
from tests.tinyrec_app.console import visits
from tests.tinyrec_app.console.shop import MARKUP, ODD, beside_tent, has_no_markup, stock
from tests.tinyrec_app.console.visits import check_usable, pick, picker, press, region, titles, wait

pytestmark = pytest.mark.browser

PAGES = (
    *("slots", "rules", "try", "products", "people", "sellers", "contacts"),
    *("results", "experiments", "quality", "setup", "generations"),
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("console"))
    with serving(folder, "--deadline=20", "--rebuild-every=never", NOW) as running:
        yield running


@pytest.fixture
def visit(page, server):
    with visits.visiting(page, server) as visit:
        yield visit


def _sell(server, order, *items):
    lines = [{"shopid": "3", "itemid": item, "quantity": units} for item, units in items]
    event = {"type": "order", "order_id": order, "userid": order, "time": NOW[6:], "items": lines}
    assert server.send("POST", "/api/v1/events", event)[0] == 202


def test_a_request_shows_both_recall_lists_beside_the_mixed_one(page, server, visit):
    server.send("POST", "/admin/v1/rules", {"add": [{"kind": "hide", "itemid": ODD}]})
    visit("try?item=3:tent")
    expect(picker(page, "Product")).to_have_value("Tent")
    pick(page, "Customer", "4")
    expect(page).to_have_url(re.compile("person=4"))
    expect(titles(page, "Mixed")).to_have_text([MARKUP, "Camp stove", "Tent", "lamp"])
    expect(titles(page, "By item")).to_have_text([MARKUP, "Camp stove", ODD])
    expect(titles(page, "By user")).to_have_text([MARKUP, "Tent", ODD, "lamp", "Camp stove"])
    expect(page.locator(".mixed li").first).to_contain_text("3 visitors chose both it and Tent.")
    expect(page.locator("section.from-item li").last).to_contain_text("hidden")
    expect(page.locator("main .notice")).to_contain_text("“Tent” has only 3 neighbours")
    assert len({one.bounding_box()["y"] for one in page.locator(".list").all()}) == 1

    page.get_by_label("Strategy").select_option("Best sellers")
    page.get_by_label("Sold in the last").select_option("7 days")
    expect(page.locator(".mixed li")).to_have_text([re.compile("12 units in the last 7 days")])


def test_a_request_goes_by_a_title_and_shows_no_list_for_one_that_nothing_has(page, visit):
    visit("try?item=3:tent&person=4")
    picker(page, "Product").fill("camp STOVE ")
    page.keyboard.press("Enter")
    expect(titles(page, "By item")).to_have_text([MARKUP, "Tent", ODD, "lamp"])
    expect(picker(page, "Product")).to_be_focused()
    picker(page, "Product").fill("Camp stool")
    page.keyboard.press("Tab")
    expect(page.get_by_text("No product matches “Camp stool”.")).to_be_visible()
    expect(region(page, "Mixed")).to_be_hidden()


def test_best_sellers_keep_the_shop_in_a_category_and_lead_to_a_product(page, visit):
    visit("sellers")
    expect(titles(page, "Rank")).to_have_text([MARKUP, "Tent", ODD])
    pick(page, "Shop", "4")
    expect(titles(page, "Rank")).to_have_text(["Tent"])
    region(page, "Categories").get_by_role("link", name="home").click()
    expect(region(page, "Rank")).to_contain_text("home in shop 4")
    expect(region(page, "Rank")).to_contain_text("Nothing sold in 7 days")
    pick(page, "Shop", "3")
    expect(page.locator(".rows .measure")).to_have_text(["12", "1"])
    region(page, "Categories").get_by_role("link", name=ODD).click()
    expect(page.locator(".tree [aria-current]")).to_have_text(ODD)
    page.get_by_label("Sold in the last").select_option("24 hours")
    expect(page.locator(".rows .measure")).to_have_text(["5", "1"])

    titles(page, "Rank").first.click()
    expect(region(page, "Sales").locator("dd")).to_have_text(["5", "12", "12", "12"])
    expect(region(page, "Sales")).to_contain_text("no. 1 in home")
    columns = page.locator(".column").all()
    days = [column.get_attribute("title") for column in columns[-3:]]
    assert (len(columns), days) == (30, ["Nov 13: -2", "Nov 14: 9", "Nov 15: 5"])
    returned, most, today = (column.bounding_box() for column in columns[-3:])
    assert today["height"] / most["height"] == pytest.approx(5 / 9, abs=0.02)
    assert returned["y"] == pytest.approx(most["y"] + most["height"], abs=1)


@pytest.mark.parametrize(
    ("place", "message", "control"),
    [
        ("sellers?shopid=33", "There is no shop “33”", "Shop"),
        ("sellers?category=hats", "no category 'hats'", "Category"),
        ("sellers?offset=40", "past the end of the list, which has 3", "Shop"),
        ("sellers?offset=-1&period=week", "a page that cannot exist", "Shop"),
        ("sellers?period=year", "There is no period “year”", "Shop"),
        ("try?item=4:stove", "No product has the id “4:stove”", "Product"),
        ("try?item=3:mug&limit=none", "Limit must be a whole number", "Product"),
        ("products?item=nothing", "No product has the id “nothing”", "Product"),
        ("people?person=nobody", "Nothing is held about “nobody”", "Customer"),
        ("rules?offset=x", "a page that cannot exist", "Product"),
        ("contacts?user_id=1&type=none&phrase=a&hashtag=b", "Type must be", "By their"),
    ],
)
def test_a_bad_address_shows_its_own_message_and_the_form(page, visit, place, message, control):
    visit(place)
    expect(page.locator("main")).to_contain_text(message)
    expect(page.locator("main")).not_to_contain_text("Nothing sold")
    expect(picker(page, control)).to_be_visible()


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


def test_a_generation_is_rolled_back_only_once_that_is_confirmed(page, server, visit):
    visit("generations")
    live = page.locator(".generation").first
    expect(live.locator("dd")).to_have_text(["12", "12", "0", "5", "5", "7"])
    press(page, "Roll back to this")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.get("/admin/v1/generations/clicks")[1]["generations"][0]["live"]
    for button, neighbours in (("Roll back to this", 1), ("Make this live", 3)):
        press(page, button)
        press(page, "Make it live")
        eventually(lambda wanted=neighbours: len(beside_tent(server)) == wanted)


def test_every_page_keeps_text_as_text_and_suits_a_keyboard_and_a_phone(page, server, visit):
    long = "x" * 64
    criteria = {
        "filter": f"price < 5 AND brand = '{MARKUP}'",
        "boost": ["2:price > 1 OR stock > 1"],
    }
    server.send("PUT", f"/admin/v1/slots/{long}", criteria | {"cap": ["1:brand"]})
    pin = {"kind": "pin", "shopid": long * 2, "itemid": long * 2}
    mug = {"kind": "pin", "shopid": "3", "itemid": "mug", "slot": long}
    server.send("POST", "/admin/v1/rules", {"add": [pin, pin | {"slot": long}, mug]})

    visit("")
    expect(page.locator("h1")).to_have_text("Slots")
    tabs = page.locator("nav a").all()
    assert [tab.get_attribute("href") for tab in tabs] == [f"#/{place}" for place in PAGES]
    for tab in tabs[::-1]:
        tab.press("Enter")
        expect(page.get_by_role("heading", name=tab.inner_text(), level=1)).to_be_focused()
        expect(tab).to_have_attribute("aria-current", "page")
        check_usable(page)
        expect(page.locator("p.notice[role=alert]")).to_have_count(0)
    for place in "products?item=3:mug", "people?person=1", f"slots?edit={long}&item=3:tent":
        visit(place)
        expect(page.locator("main")).to_contain_text(MARKUP)
        check_usable(page)


def test_on_a_phone_the_menu_folds_away_and_the_result_comes_into_sight(page, visit):
    page.set_viewport_size(PHONE)
    visit("sellers")
    expect(titles(page, "Rank").first).to_be_in_viewport()
    expect(page.locator("nav")).to_be_hidden()
    press(page, "Menu")
    page.get_by_role("link", name="Try a request").click()
    expect(page.locator("nav")).to_be_hidden()
    wait(page)
    expect(titles(page, "Mixed").first).not_to_be_in_viewport()
    pick(page, "Product", "stove")
    expect(titles(page, "Mixed").first).to_be_in_viewport()

    visit("slots?new=slot&item=3:tent")
    page.get_by_label("Strategy").select_option("Clicked together")
    pick(page, "Pin a product", "lamp")
    expect(page.locator(".strip li").first).to_have_text("lamp")
    expect(page.locator(".strip li").first).to_be_in_viewport()


def test_a_hanging_or_lost_server_is_said_so_over_the_old_figures(page, visit):
    page.clock.install()
    visit("sellers")
    banner, held = page.locator("#out-of-date"), []
    page.route("**/admin/v1/top*", lambda route: held.append(route))
    with page.expect_request("**/admin/v1/top*"):
        page.clock.run_for(3000)
    page.clock.run_for(5000)
    expect(banner).to_contain_text("Not current: what is faded is from")
    expect(page.locator(".out-of-date .rows li")).to_have_count(3)
    page.clock.run_for(30_000)
    expect(banner).to_contain_text("The server does not answer.")
    page.unroute("**/admin/v1/top*")
    page.clock.run_for(40_000)
    expect(banner).to_be_empty()

    page.context.set_offline(True)
    press(page, "Sign out")
    expect(page.get_by_role("status")).to_contain_text("You are still signed in")


def test_a_person_is_shown_exported_and_erased_and_best_sellers_follow(page, server, visit):
    visit("sellers")
    _sell(server, ODD, ("stove", 20), ("mug", 1))
    expect(titles(page, "Rank").first).to_have_text("Camp stove")

    visit("people")
    pick(page, "Customer", ODD[:3], ODD)
    for part in "History", "Orders":
        expect(region(page, part).get_by_role("link", name="Camp stove")).to_be_visible()
    expect(titles(page, "Next in the visit").first).to_be_visible()
    with page.expect_download() as download:
        press(page, "Export their data")
    assert download.value.suggested_filename == "tinyrec-person--i-class-injected-.json"
    exported = json.loads(download.value.path().read_text())
    assert {(one["itemid"], one["quantity"]) for one in exported["orders"]} == {
        ("stove", 20),
        ("mug", 1),
    }

    press(page, "Erase this person")
    visits.confirm(page, "Erase")
    expect(page.get_by_role("status")).to_contain_text("1 event, and the buyer of 2 order lines")
    expect(page.locator("main")).to_contain_text("This person was erased on")
    expect(region(page, "Orders")).to_have_count(0)


def test_every_category_can_be_reached_and_a_pager_goes_to_the_top_of_its_list(page, server, visit):
    items = [{"item": f"hat{n}", "category": f"hats > size {n:03}"} for n in range(520)]
    assert server.send("PUT", "/api/v1/items", json.dumps(items))[0] == 200
    eventually(lambda: server.get("/api/v1/categories?parent=hats")[1]["total"] == 520)
    visit("sellers?category=hats&skipped=450")
    categories = region(page, "Categories")
    categories.get_by_role("link", name="Next").click()
    expect(categories).to_contain_text("501 to 520 of 520")
    categories.get_by_role("link", name="Previous").click()
    expect(categories).to_contain_text("451 to 500 of 520")
    expect(categories).to_be_focused()
    expect(categories.get_by_role("link", name="size 450")).to_be_in_viewport()
    pick(page, "Category", "size 519")
    expect(region(page, "Rank").locator("h2").first).to_contain_text("size 519")


def test_with_no_data_each_page_leads_on_and_none_shows_a_command(page, tmp_path):
    with serving(tmp_path, "--deadline=20") as server:
        visits.visit(page, server, "")
        expect(page.locator("h1")).to_have_text("Set-up")
        for place in set(PAGES) - {"setup", "contacts"}:
            visits.visit(page, server, place)
            expect(page.locator(".empty").first).to_be_visible()
            expect(page.locator("main")).not_to_contain_text(re.compile("tinyrec [a-z]|--[a-z]"))
            expect(page.locator("p.notice[role=alert]")).to_have_count(0)
        visits.visit(page, server, "sellers?category=hats")
        expect(page.get_by_role("alert")).to_contain_text("The catalog has no categories")
        visits.visit(page, server, "nowhere")
        expect(page.locator("h1")).to_have_text("No such page")
    assert [path.name for path in tmp_path.glob("*/*")] == ["admin-token"]
    page.get_by_role("link", name="Rules").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


def test_signing_in_and_out(page, tmp_path):
    with serving(tmp_path, "mixer", "--api-key=key", "--admin-token=right") as server:
        visits.visit(page, server, "sellers", by_link=False)
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("not this server's admin token")
        page.keyboard.type("right\n")
        expect(page.get_by_text("No sales yet")).to_be_visible()  # by routes that want a key too
        assert page.evaluate("document.cookie") == ""
        press(page, "Sign out")
        expect(page.locator("h1")).to_have_text("Sign in")
        visits.visit(page, server, "sellers")
        assert page.url == f"http://{server.address}/#/sellers"
        expect(page.get_by_text("No sales yet")).to_be_visible()
