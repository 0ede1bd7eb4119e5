"""Changing rules and slots in the console. Each change does what it says, once."""

import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from tests.processes import eventually, serving
from tests.tinyrec.rules.shop import NOW, names
from tests.tinyrec_app.console import visits
from tests.tinyrec_app.console.shop import MARKUP, ODD, beside_tent, stock
from tests.tinyrec_app.console.visits import confirm, pick, picker, press, region, titles, wait

pytestmark = pytest.mark.browser

RULES = "/admin/v1/rules"
MUG = {"kind": "hide", "shopid": "3", "itemid": "mug", "list": "", "slot": ""}
PRODUCTS = [
    {"shop": "3", "item": "mug", "price": 4, "stock": 12, "brand": "O'Neil"},
    {"shop": "3", "item": "stove", "price": 30, "brand": "Acme"},
    {"shop": "3", "item": "55", "title": "Flask", "price": 9, "brand": "Acme"},
    {"shop": "3", "item": "kettle", "title": "Kettle", "price": 2, "stock": 0},
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("console"))
    with serving(folder, "--deadline=20", "--rebuild-every=never", NOW) as running:
        assert running.send("PUT", "/api/v1/items", json.dumps(PRODUCTS))[0] == 200
        yield running


@pytest.fixture
def visit(page, server):
    with visits.visiting(page, server) as visit:
        yield visit


def _rules(server, about=""):
    return server.get(f"{RULES}?about={about}")[1]["rules"]


def _slot(server, name="beside"):
    return server.get(f"/admin/v1/slots/{name}")[1]


def _served(server):
    return [item for _, item in names(server.recommend(slot="beside", shopid="3", itemid="tent"))]


def _toast(page):
    return page.get_by_role("status")


def _double_click(page, button, between):
    """As a hand does it: the page has time to change under the pointer."""
    button.hover()
    for count in 1, 2:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()
    page.wait_for_timeout(200)


def test_a_product_is_hidden_by_its_title_or_any_spelling_of_its_id(page, server, visit):
    visit("rules")
    spellings = {
        "camp stove": "stove",
        "55 ": "55",
        "gid://shopify/Product/55": "55",
        "3:lamp": "lamp",
    }
    for text, itemid in spellings.items():
        picker(page, "Product").fill(text)
        press(page, "Add the rule")
        expect(_toast(page)).to_contain_text("Added: Hide “")
        assert _rules(server) == [MUG | {"itemid": itemid}]
        press(page, "Undo")
        expect(page.get_by_text("No rules yet")).to_be_visible()
        expect(_toast(page)).to_contain_text("Removed: Hide “")

    picker(page, "Product").fill("sto")
    expect(page.get_by_role("option", name="Camp stove").locator("img")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.get_by_label("In every shop").check()
    press(page, "Add the rule")
    expect(page.locator("tbody tr")).to_contain_text("Hide “Camp stove” in every shop")
    assert beside_tent(server) == ["mug", ODD]


def test_what_matches_nothing_is_said_so_and_not_saved(page, server, visit):
    visit("rules")
    for kind, label, text, message in [
        ("hide", "Product", "Camp stool", "No product matches “Camp stool”."),
        ("hide", "Product", "4:mug", "“4:mug” names no single product."),
        ("hide", "Product", "tent", "“tent” names no single product."),  # two shops have it
        ("hide", "Product", " ", "Choose a product."),
        ("pin", "Product", "stvoe", "No product matches “stvoe”."),
        ("hide_shop", "Shop", "33", "No shop matches “33”."),
        ("category", "Category", "hats", "No category matches “hats”."),
    ]:
        page.get_by_label("Rule", exact=True).select_option(kind)
        picker(page, label).fill(text)
        page.keyboard.press("Enter")
        expect(region(page, "Add a rule").get_by_role("alert")).to_contain_text(message)
    assert _rules(server) == []

    page.get_by_label("Rule", exact=True).select_option("hide")
    pick(page, "Product", "coming-soon", "Use it all the same")
    press(page, "Add the rule")
    expect(page.locator("tbody tr")).to_contain_text("Hide “coming-soon” in every shop")


def test_each_kind_of_rule_is_added_and_one_that_is_replaced_can_be_put_back(page, server, visit):
    def add(kind, words, picks=(), **numbers):
        page.get_by_label("Rule", exact=True).select_option(kind)
        for label, text in dict(picks).items():
            pick(page, label, text)
        for name, value in numbers.items():
            page.locator(f"#{name}").fill(value)
        press(page, "Add the rule")
        expect(page.locator("tbody tr").first).to_contain_text(words)

    visit("rules")
    add("pin", "Pin “Flask” at position 2", {"Product": "flask"}, position="2")
    assert beside_tent(server) == ["mug", "55", "stove", ODD]
    pick(page, "Product", "kettle")
    press(page, "Add the rule")
    expect(page.get_by_role("dialog")).to_contain_text("not show for now: it cannot be bought")
    confirm(page, "Cancel")
    add("category", f"Keep to the category home > {ODD}", {"Category": ODD})
    assert beside_tent(server) == ["mug", "55", ODD]
    add("cap", "at most 1 of each shop", per_shop="1")
    add("cap", "at most 3 of each shop", per_shop="3")
    expect(_toast(page)).to_contain_text("Replaced: List at most 1 of each shop, everywhere.")
    press(page, "Undo")
    expect(page.locator("tbody tr").first).to_contain_text("at most 1 of each shop")
    add("drop_clicked", "Drop what the person has already seen")
    add("hide_shop", "Hide all of shop 3", {"Shop": "3"})
    assert (beside_tent(server), len(_rules(server))) == ([], 5)


def test_remove_and_unhide_take_away_one_rule_and_leave_the_lists(page, server, visit):
    listed, anywhere = MUG | {"list": "out-of-stock"}, MUG | {"shopid": ""}
    server.send("POST", RULES, {"add": [listed, anywhere, MUG]})
    visit("rules")
    press(page, f"Remove: Hide “{MARKUP}” in every shop, everywhere")
    expect(_toast(page)).to_contain_text("Removed")
    assert _rules(server, "mug") == [MUG, listed]

    visit("products?item=3:mug")
    press(page, "Unhide in shop 3")
    expect(region(page, "Its rules").locator("tbody tr")).to_contain_text(["by the list"])
    expect(page.get_by_role("button", name="Hide in shop 3", exact=True)).to_be_focused()
    expect(region(page, "Product")).to_contain_text("hidden everywhere")
    assert _rules(server, "mug") == [listed]


def test_a_products_page_has_its_facts_its_lists_and_every_rule_that_touches_it(
    page, server, visit
):
    server.send("PUT", "/admin/v1/slots/beside", {"limit": 1})
    visit("products")
    pick(page, "Product", "mug")
    product = region(page, "Product")
    expect(product.locator(".figures dd")).to_have_text(["4.00", "12"])
    expect(product).to_contain_text("can be listed")
    expect(page.get_by_role("link", name="Open in the shop")).to_have_count(0)
    expect(titles(page, "The slot beside")).to_have_text(["Tent"])

    beside = {
        "kind": "pin",
        "shopid": "3",
        "itemid": "55",
        "beside": {"shopid": "3", "itemid": "mug"},
    }
    others = [
        MUG | {"itemid": "stove"},
        MUG | {"shopid": "4"},
        {"kind": "hide_shop", "shopid": "4"},
    ]
    server.send("POST", RULES, {"add": [*others, beside, MUG | {"slot": "beside"}]})
    expect(product.locator(".tag")).to_have_text(["hidden in the slot beside"])
    rows = region(page, "Its rules").locator("tbody tr")
    expect(rows).to_contain_text(["slot beside", f"Pin “Flask” at position 1 beside “{MARKUP}”"])
    expect(rows).to_have_count(2)
    server.send("POST", RULES, {"add": [{"kind": "hide_shop", "shopid": "3"}]})
    expect(product.locator(".tag")).to_have_text(["hidden everywhere"])

    pick(page, "Product", "kettle")
    expect(product).to_contain_text("never listed: cannot be bought")
    pick(page, "Product", "stove")
    link = page.get_by_role("link", name="Open in the shop")
    expect(link).to_have_attribute("href", "https://shop.example/stove")
    page.go_back()
    expect(product.locator("h2")).to_have_text("Kettle")


def test_a_double_click_or_a_held_key_acts_once(page, server, visit):
    server.send("PUT", "/admin/v1/slots/beside", {})
    server.send(
        "POST", RULES, {"add": [MUG | {"itemid": item} for item in ("55", "stove", "lamp")]}
    )
    visit("rules")
    rows = page.locator("tbody tr")
    _double_click(page, rows.first.get_by_role("button"), lambda: expect(rows).to_have_count(2))
    rows.first.get_by_role("button").focus()
    page.keyboard.down("Enter")
    expect(rows).to_have_count(1)
    rows.first.get_by_role("button").focus()
    page.keyboard.down("Enter")  # a repeat, since the key has not come up
    page.keyboard.up("Enter")

    visit("products?item=3:mug")
    toggle = page.locator("#toggle")
    _double_click(page, toggle, lambda: expect(toggle).to_contain_text("Unhide"))
    assert [rule["itemid"] for rule in _rules(server)] == ["mug", "55"]

    visit("slots")
    page.get_by_role("button", name="Remove the slot").evaluate("one => (one.click(), one.click())")
    expect(page.locator("dialog")).to_have_count(1)
    confirm(page, "Remove")
    expect(page.get_by_text("No slots yet")).to_be_visible()


def test_a_form_keeps_its_name_and_its_slot_so_no_other_list_is_replaced(page, server, visit):
    def upload(text):
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
        lists.get_by_label("File").set_input_files(file)
        press(page, "Hide the list")

    server.send("PUT", "/admin/v1/slots/beside", {})
    server.send("PUT", "/admin/v1/lists/sold-out", b"shopid,itemid\n3,stove\n")
    visit("rules")
    lists = region(page, "Hidden lists")
    lists.get_by_label("Name").fill("sold-out")
    lists.get_by_label("Where", exact=True).select_option("beside")
    upload("shopid,itemid\n3,mug\n3,Flask\n")
    expect(page.get_by_role("dialog")).to_contain_text("lacks 1 of them, such as “Flask”.")
    confirm(page, "Hide them")
    expect(_toast(page)).to_contain_text("sold-out hides 2 products in the slot beside")
    upload("shopid,itemid\n3,55\n")
    expect(page.get_by_role("dialog")).to_contain_text("It now hides 2 products in the slot beside")
    confirm(page, "Replace")
    expect(_toast(page)).to_contain_text("1 new, and 2 gone")
    assert beside_tent(server) == ["mug", ODD]
    upload("colour,size\nred,5\n")
    expect(lists.locator(".error")).to_contain_text("A.csv: no column")
    expect(lists).not_to_contain_text(re.compile("--|tinyrec"))

    form = region(page, "Add a rule")
    form.get_by_label("Where", exact=True).select_option("beside")
    for title in "Flask", "Kettle":
        pick(page, "Product", title)
        press(page, "Add the rule")
        expect(_toast(page)).to_contain_text(f"“{title}” in shop 3, in the slot beside.")

    pick(page, "Rules of a product", "stove")
    expect(region(page, "Rules").locator("tbody tr")).to_contain_text(["by the list sold-out"])
    press(page, "Remove the list sold-out, everywhere")
    confirm(page, "Remove")
    eventually(lambda: "stove" in beside_tent(server))


def test_a_stock_file_is_previewed_and_its_unknown_column_can_be_chosen(page, server, visit):
    text = b"SKU,Title,Left\nmug,Mug,12\nstove,Stove,0\n55,Flask,4\n"
    file = {"name": "stock.csv.gz", "mimeType": "application/gzip", "buffer": gzip.compress(text)}
    server.send("POST", RULES, {"add": [{"kind": "pin", "shopid": "3", "itemid": "stove"}]})
    visit("rules")
    lists = region(page, "Hidden lists")
    lists.get_by_label("File").set_input_files(file)
    expect(lists).to_contain_text("Of 3 rows, this would hide 3 products.")
    press(page, "Hide the list")
    expect(page.get_by_role("dialog")).to_contain_text("No column was recognised as stock")
    confirm(page, "Cancel")
    lists.get_by_label("Stock column").select_option("Left")
    expect(lists).to_contain_text("this would hide 1 product, which")
    press(page, "Hide the list")
    rows = region(page, "Rules").locator("tbody tr")
    expect(rows).to_contain_text(["not shown: a rule hides it"])
    assert beside_tent(server) == ["mug", ODD]
    assert server.get("/admin/v1/loads")[1]["loads"][0]["files"] == ["stock.csv.gz"]
    lists.get_by_role("link", name="out-of-stock").click()
    expect(rows).to_contain_text(["Hide “Camp stove” in every shop, by the list out-of-stock"])
    press(page, "Undo")
    eventually(lambda: "stove" in beside_tent(server))


def test_the_preview_follows_the_editor_and_the_site_gets_it_only_when_saved(page, server, visit):
    def row(group):
        return page.get_by_role("group", name=group).locator(".fields").last

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    shown, preview = page.locator(".tiles .names a"), region(page, "Preview")
    visit("slots?new=slot&item=3:tent")
    page.get_by_label("Name").fill("beside")
    page.get_by_label("Strategy").select_option("Clicked together")
    page.get_by_label("Top up a short list").uncheck()
    expect(shown).to_have_text([MARKUP, "Camp stove", ODD])
    expect(preview.locator(".tiles li").first).to_contain_text("3 visitors chose both it and Tent.")
    pick(page, "For the customer", "4")
    expect(shown).to_have_text([MARKUP, "Camp stove", ODD, "lamp"])
    picker(page, "For the customer").fill("")

    press(page, "Add a boost")
    row("Boosts").get_by_label("Times").fill("3")
    row("Boosts").get_by_label("Field").select_option("Brand")
    row("Boosts").get_by_label("Value").fill("acme")
    expect(shown).to_have_text(["Camp stove", MARKUP, ODD])
    press(page, "Add a condition")
    row("Filter").get_by_label("Value").fill("35")
    press(page, "Add a condition")
    row("Filter").get_by_label("Field").select_option("Brand")
    row("Filter").get_by_label("Test").select_option("is not")
    row("Filter").get_by_label("Value").fill("O'Neil")
    press(page, "Add a cap")
    pick(page, "Pin a product", "flask")
    expect(shown).to_have_text(["Flask", "Camp stove"])
    left_out = page.get_by_role("list", name="Left out").locator("li")
    expect(left_out).to_contain_text([f"{MARKUP}3:mugfiltered out", "filtered out"])
    for title, answer in {
        "kettle": "out: it cannot be bought",
        "stove": "in, at position 2",
    }.items():
        pick(page, "Why is this product in or out?", title)
        expect(preview).to_contain_text(answer)
    expect(preview).to_contain_text("not saved yet")
    assert server.ask(slot="beside")[0] == 404
    page.reload()
    expect(page.get_by_text("the changes that you had not saved")).to_be_visible()

    press(page, "Save the slot")
    expect(preview).to_contain_text("as on your site")
    assert _served(server) == ["55", "stove"]
    saved = _slot(server)
    criteria = [saved["options"][name] for name in ("filter", "boost", "cap")]
    assert criteria == ["price < 35 AND brand != 'O''Neil'", ["3:brand = 'acme'"], ["2:brand"]]

    page.reload()
    expect(row("Filter").get_by_label("Value")).to_have_value("O'Neil")
    expect(preview).to_contain_text("as on your site")
    snippet = region(page, "Snippet")
    expect(snippet.locator("dt:visible")).to_have_text(["PRODUCT_ID", "SHOP_ID"])
    press(page, "Copy the snippet of beside")
    expect(_toast(page)).to_contain_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == (
        '<div data-tinyrec-slot="beside" data-shopid="SHOP_ID" data-itemid="PRODUCT_ID"></div>\n'
        f'<script defer src="http://{server.address}/slot.js"></script>'
    )


def test_a_filter_that_rows_cannot_say_is_kept_as_it_was_written(page, server, visit):
    written = {
        "filter": "price < 5 OR brand = 'a AND b'",
        "boost": ["2:price > 1 AND stock > 1", "0.5:category = item.category"],
        "cap": ["1:Brand"],
    }
    server.send("PUT", "/admin/v1/slots/beside", written)
    visit("slots?edit=beside")
    expect(region(page, "Preview")).to_contain_text("as on your site")
    press(page, "Add a condition")
    page.get_by_role("group", name="Filter").get_by_label("Value").fill("9")
    press(page, "Save the slot")
    expect(_toast(page)).to_contain_text("Saved")
    written["filter"] = f"({written['filter']}) AND price < 9"
    assert written.items() <= _slot(server)["options"].items()

    page.get_by_label("Condition", exact=True).first.fill("colour = 'red'")
    expect(region(page, "Preview").get_by_role("alert")).to_contain_text("colour")


def test_the_editor_warns_of_each_pin_that_cannot_take_its_place(page, server, visit):
    server.send("PUT", "/admin/v1/slots/beside", {"limit": 6})
    places = [("kettle", 1), ("tent", 1), ("mug", 1), ("stove", 1), ("55", 7), ("stvoe", 3)]
    pins = [{"kind": "pin", "shopid": "3", "itemid": item, "position": n} for item, n in places]
    server.send("POST", RULES, {"add": [pin | {"slot": "beside"} for pin in pins]})
    visit("slots?edit=beside&item=3:tent")
    warnings = region(page, "Preview").get_by_role("alert")
    expect(warnings).to_have_text(
        [
            "The pin of “Kettle” is not shown: it cannot be bought.",
            "The pin of “Tent” is not shown: it is the product on the page.",
            "The pin of “Camp stove” is at position 2, and not 1: another pin has that place.",
            "The pin of “Flask” is not shown: the list has no free place from its position on.",
            "The pin of “stvoe” will be a blank tile: the catalog has no title for it.",
        ]
    )
    for title in "Kettle", "Tent", "stvoe", "Camp stove":
        press(page, f"Unpin {title}")
    page.get_by_label("Position").last.fill("6")
    expect(warnings).to_have_text([re.compile("position 4, and not 6: the list is too short")])
    press(page, f"Pin {ODD} here")
    press(page, "Save the slot")
    expect(_toast(page)).to_contain_text("Saved")
    pinned = [(pin["itemid"], pin["position"]) for pin in _slot(server)["pins"]]
    assert pinned == [("mug", 1), ("55", 6), (ODD, 3)]


def test_a_form_overwrites_nothing_that_someone_else_has_done_meanwhile(page, server, visit):
    error = region(page, "Settings").get_by_role("alert")
    visit("slots?new=slot")
    page.get_by_label("Name").fill("beside")
    server.send("PUT", "/admin/v1/slots/beside", {"limit": 1})
    press(page, "Save the slot")
    expect(error).to_have_text("Nothing was saved: the name beside is taken.")
    page.get_by_label("Name").fill("other")
    expect(error).to_be_hidden()

    visit("slots?edit=beside")
    page.get_by_label("Products", exact=True).fill("2")
    server.send("PUT", "/admin/v1/slots/beside", {"limit": 3})
    press(page, "Save the slot")
    expect(error).to_contain_text("someone has changed the slot beside")
    assert _slot(server)["options"]["limit"] == 3
    press(page, "Open it as it is now")
    expect(page.get_by_label("Products", exact=True)).to_have_value("3")

    wait(page)
    server.send("DELETE", "/admin/v1/slots/beside")
    press(page, "Save the slot")
    expect(error).to_contain_text("someone has removed the slot beside")
    assert server.get("/admin/v1/slots")[1]["slots"] == []
