"""The demo shop's four pages in real browsers, on another origin than tinyrec's."""

import json
import threading
import time
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.browsers import DESKTOP, PHONE, firefox_on_release
from tests.processes import eventually, run, serving
from tests.slow import on_release
from tests.tinyrec_app.demo.storefront import Storefront, hosted
from tinyrec_app.demo.slots import SLOTS, SLOTS_OF_PAGES

pytestmark = pytest.mark.browser

LONG_TITLE = f"<b>{'Unbreakable' * 8}</b> {'and on ' * 40}"
PAID = "Ordered and paid."
KINDS = {"mug": "Home > Cups", "tent": "Outdoors"}
CREDITED = ("clicks", "carts", "orders", "payments", "revenue")


def _stock(folder):
    """Each item is ordered with the others of its kind whose number ends alike."""
    items = ["shop,item,title,category,price,stock"]
    items += [f"3,{k}-{n},{k} {n},{path},10,5" for k, path in KINDS.items() for n in range(40)]
    items += [f"3,long,{LONG_TITLE},Odd,10,5", "3,gone,Gone,Odd,10,0"]
    orders = ["order,user,time,shop,item"]
    for kind in KINDS:
        for first in range(10):
            for pair in combinations(range(first, 40, 10), 2):
                order, then = f"{kind}{pair[0]}+{pair[1]}", int(time.time()) - 3600
                orders += [f"{order},{kind}{first},{then},3,{kind}-{n}" for n in pair]
    orders += [f"x,x,{then},3,{item}" for item in ("long", "uncatalogued")]
    for name, rows in ("items", items), ("orders", orders):
        (folder / f"{name}.csv").write_text("\n".join(rows) + "\n")
    run(folder, "sales", "load", "orders.csv")
    run(folder, "items", "load", "items.csv", "--currency=GBP")
    run(folder, "build")
    run(folder, "slots", "init")


@pytest.fixture(scope="module")
def running_shop(tmp_path_factory):
    _stock(folder := tmp_path_factory.mktemp("shop"))
    shop = Storefront()
    with hosted(shop.answer) as shop.origin:
        options = f"--allow-origin={shop.origin}", "--deadline=20", "--people-per-address=0"
        with serving(folder, "--demo-shop", *options) as shop.tinyrec:
            for name in SLOTS.keys() - SLOTS_OF_PAGES.keys():
                options = {"strategy": SLOTS[name].strategy, "limit": 4, "fill": True}
                assert shop.tinyrec.send("PUT", f"/admin/v1/slots/{name}", options)[0] == 200
            yield shop


@pytest.fixture
def shop(running_shop):
    running_shop.orders, running_shop.take_order = [], running_shop.pass_on
    return running_shop


def _open_product(page, shop, itemid):
    page.goto(f"{shop.origin}/shop/product?shopid=3&itemid={itemid}")


def _add_to_cart(page):
    page.get_by_role("button", name="Add to cart").click()
    expect(page.get_by_role("status")).to_contain_text("Added")


def _fill_cart(page, shop, *itemids):
    for itemid in itemids:
        _open_product(page, shop, itemid)
        _add_to_cart(page)
    page.get_by_role("link", name="Go to your cart").click()
    expect(page.locator("#lines li")).to_have_count(len(set(itemids)))


def _listed(page, slot):
    tiles = page.locator(f"[data-tinyrec-list={slot}] > li")
    expect(tiles.first).to_be_visible()
    return tiles.evaluate_all("tiles => tiles.map(tile => tile.dataset.itemid)")


def _check_page(page, name):
    """Return the items of its first slot."""
    expect(page.locator("body")).to_have_attribute("data-page", name)
    lists = [_listed(page, slot) for slot in SLOTS_OF_PAGES[name]]
    if name != "category":
        assert list(map(len, lists)) == [SLOTS[slot].limit for slot in SLOTS_OF_PAGES[name]]
    items = [item for one in lists for item in one]
    assert len(set(items)) == len(items)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return lists[0]


def _choose(page, slot, itemid):
    page.locator(f"[data-tinyrec-list={slot}] > [data-itemid={itemid}] a").click()
    expect(page.locator("h1")).to_have_text(itemid.replace("-", " "))
    _add_to_cart(page)


def _credit(shop):
    rows = shop.tinyrec.shop.get("/api/v1/reports?by=slot")[1]["rows"]
    return {(row["slot"], name): row[name] for row in rows for name in CREDITED}


def _order_lines(shop, page):
    """The items and quantities that tinyrec has as this browser's purchases."""
    visitorid = page.evaluate("tinyrec.visitorid")
    _, person = shop.tinyrec.shop.get(f"/api/v1/people/visitor:{visitorid}")
    return sorted((line["itemid"], line["quantity"]) for line in person.get("orders", []))


@pytest.mark.parametrize(
    ("any_browser", "size"),
    [
        pytest.param("chromium", DESKTOP, id="chromium-desktop"),
        on_release("chromium", PHONE, id="chromium-phone"),
        on_release("firefox", DESKTOP, id="firefox-desktop"),
        pytest.param("firefox", PHONE, id="firefox-phone"),
    ],
    indirect=["any_browser"],
)
def test_each_page_has_its_slots_and_each_slot_earns_what_it_sold(any_page, shop, size):
    page, before = any_page, _credit(shop)
    page.set_viewport_size(size)
    page.goto(f"{shop.origin}/shop")
    first = next(item for item in _check_page(page, "home") if "-" in item)
    kind, number = first.split("-")
    partners = {f"{kind}-{n}" for n in range(int(number) % 10, 40, 10)} - {first}
    _choose(page, "home", first)

    together = _check_page(page, "product")[:3]
    assert set(together) == partners
    _choose(page, "product", together[0])
    page.get_by_role("link", name="Go to your cart").click()
    rest = _check_page(page, "cart")[:2]
    assert set(rest) == set(together[1:])
    _choose(page, "cart", rest[0])

    page.get_by_role("navigation").get_by_role("link", name=KINDS[kind].split()[0]).click()
    ranked = _check_page(page, "category")
    category = page.url.partition("?")[2]
    own = shop.tinyrec.get(f"/shop-category.json?{category}")[1]["products"]
    assert ranked != [one["itemid"] for one in own]
    assert sorted(ranked) == sorted(one["itemid"] for one in own)
    assert rest[1] in ranked[:4]
    _choose(page, "category", rest[1])

    page.get_by_role("link", name="Go to your cart").click()
    page.get_by_role("button", name="Buy for £40.00").click()
    expect(page.get_by_role("status")).to_have_text(PAID)
    expect(page.locator("#cart-count")).to_have_text("0")

    def earned():
        gains = ((key, value - before.get(key, 0)) for key, value in _credit(shop).items())
        return {key: gain for key, gain in gains if gain}

    each = dict.fromkeys(CREDITED, 1) | {"revenue": 10}
    wanted = {(slot, name): gain for slot in SLOTS_OF_PAGES for name, gain in each.items()}
    eventually(lambda: len(earned()) >= len(wanted))
    assert earned() == wanted


@firefox_on_release
def test_a_double_click_adds_once_and_orders_once(any_page, shop):
    page, may_answer = any_page, threading.Event()
    shop.take_order = lambda body: may_answer.wait(30) and shop.pass_on(body)
    _open_product(page, shop, "mug-1")
    page.get_by_role("button", name="Add to cart").dblclick()
    page.get_by_role("link", name="Go to your cart").click()
    page.get_by_role("button", name="Buy for £10.00").dblclick()
    may_answer.set()
    expect(page.get_by_role("status")).to_have_text(PAID)
    assert eventually(lambda: _order_lines(shop, page)) == [("mug-1", 1)]
    assert len(shop.orders) == 1


FAULTS = {
    "refused": ((401, "application/json", b'{"error": {"message": "no key"}}'), "refused: no key"),
    "proxy error": ((502, "text/html", b"<h1>Bad gateway</h1>"), "not confirmed. It is safe"),
    "no answer": (None, "not confirmed. It is safe"),
}


@firefox_on_release
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_order_says_so_and_its_retry_counts_once(any_page, shop, fault):
    page, (reply, message) = any_page, FAULTS[fault]

    def fail(body):
        if fault != "refused":  # tinyrec has the order, and only its answer is lost
            shop.pass_on(body)
        return reply

    shop.take_order = fail
    _fill_cart(page, shop, "mug-2")
    page.locator("#buy").click()
    expect(page.get_by_role("status")).to_contain_text(message)
    shop.take_order = shop.pass_on
    page.reload()
    page.locator("#buy").click()
    expect(page.get_by_role("status")).to_have_text(PAID)
    assert fault == "refused" or len(set(shop.orders)) == 1 < len(shop.orders)
    # Events are counted in order, so every attempt has been by the time that this order is.
    _fill_cart(page, shop, "tent-2")
    page.locator("#buy").click()
    eventually(lambda: ("tent-2", 1) in _order_lines(shop, page))
    assert _order_lines(shop, page) == [("mug-2", 1), ("tent-2", 1)]


@pytest.mark.release
def test_an_order_that_hangs_is_given_up(page, shop):
    has_failed = threading.Event()
    shop.take_order = lambda _: has_failed.wait(30) and None
    _fill_cart(page, shop, "mug-3")
    page.locator("#buy").click()
    expect(page.get_by_role("status")).to_contain_text("not confirmed. It is safe")
    has_failed.set()
    expect(page.get_by_role("button", name="Try again")).to_be_enabled()
    expect(page.get_by_role("button", name="Remove")).to_be_disabled()


@firefox_on_release
def test_what_is_unknown_or_sold_out_cannot_be_bought(any_page, shop):
    page = any_page
    for itemid, words in ("nonesuch", "There is no such product"), ("gone", "It is sold out."):
        _open_product(page, shop, itemid)
        expect(page.get_by_text(words)).to_be_visible()
        expect(page.get_by_role("button")).to_have_count(0)

    # The build knows an item that the catalog lacks, as in a shop with no catalog at all.
    _fill_cart(page, shop, "uncatalogued")
    lines = [{"shopid": "3", "itemid": one, "quantity": 1} for one in ("nonesuch", "gone", "mug-4")]
    page.evaluate("cart => localStorage['tinyrec-demo-cart'] = cart", json.dumps({"lines": lines}))
    page.reload()
    expect(page.get_by_text("Not for sale")).to_have_count(2)
    page.get_by_role("button", name="Buy for £10.00").click()
    assert eventually(lambda: _order_lines(shop, page)) == [("mug-4", 1)]


@firefox_on_release
def test_the_buttons_stay_on_a_small_phones_screen(any_page, shop):
    page = any_page
    page.set_viewport_size({"width": 320, "height": 568})

    def check(name):
        box = page.get_by_role("button", name=name).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 320
        assert 0 <= box["y"] < box["y"] + box["height"] <= 568
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    _open_product(page, shop, "long")
    expect(page.locator("h1")).to_have_text(LONG_TITLE)
    check("Add to cart")
    _fill_cart(page, shop, "long", "mug-5")
    check("Buy")


def test_the_shop_has_only_its_own_pages_and_categories(shop):
    for target in "/shop/layout.html", "/shop/listings.py", "/shop-category.json?category=nonesuch":
        assert shop.tinyrec.get(target)[0] == 404
    odd = shop.tinyrec.get("/shop-category.json?category=Odd")[1]["products"]
    assert [product["itemid"] for product in odd] == ["long"]
