"""The snippets of docs/shop-setup.md, run by Liquid and PHP, and opened in a browser.

The platforms around them are stand-ins.
"""

import json
import shutil
import subprocess
import time
from datetime import UTC, datetime
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from tests.processes import eventually
from tests.tinyrec_app.demo.guide import Shopify, WooCommerce, blocks, commands
from tests.tinyrec_app.demo.storefront import hosted

pytestmark = [pytest.mark.browser, pytest.mark.release]

HTML = "text/html; charset=utf-8"
SOLD = "/api/v1/items/{}/sales"


def _output_of(program, script, given):
    assert shutil.which(program), f"{program} is missing; run scripts/setup-servers release"
    command = [program, Path(__file__).with_name(script)]
    done = subprocess.run(command, input=json.dumps(given).encode(), capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _filled_in(snippet, server):
    snippet = snippet.replace("https://recommend.shop.example", f"http://{server.address}")
    return snippet.replace("SERVER_KEY", server.server_key)


class ShopifyStore(Shopify):
    """One shopper's session. With `is_express`, the order has none of the cart's attributes."""

    server = signed_in = None
    is_express = False

    def __init__(self, folder):
        super().__init__(folder)
        self.lines, self.attributes = [], {}

    def _render(self, template, **objects):
        given = {"template": _filled_in(template, self.server), "objects": objects}
        return _output_of("ruby", "render_liquid.rb", given)

    def answer(self, path, _, body):
        head, slots, grid, _ = blocks("liquid")
        home, product, cart = slots.splitlines()
        objects = {"customer": self.signed_in and {"email": self.signed_in}}
        if path == "/cart/update.js":
            self.attributes |= json.loads(body)["attributes"]
            return 200, "application/json", b"{}"
        if path == "/cart/add":
            form = {name: value for name, [value] in parse_qs(body.decode()).items()}
            self.lines.append((form["id"], form["properties[_tinyrec]"]))
            objects["cart"] = {"items": [{"product": {"handle": one}} for one, _ in self.lines]}
            content = cart
        elif path.startswith("/products/"):
            objects["product"] = {"handle": path.removeprefix("/products/")}
            content = f"""<form method="post" action="/cart/add"><button>Add to cart</button>
                <input type="hidden" name="id" value="{{{{ product.handle }}}}"></form>{product}"""
        elif path == "/category":
            objects["collection"] = {"products": [{"handle": one} for one in self.together]}
            content = grid.replace("...", '<a href="/products/{{ product.handle }}">Open</a>')
        else:
            content = home
        platform = '<!doctype html><script>Shopify = {routes: {root: "/"}}</script>'
        return 200, HTML, self._render(platform + head + content, **objects)

    def check_out(self, _, number, when):
        def line(sku, product, attributes):
            paid = {"discountedTotalSet": {"shopMoney": {"amount": "10.0"}}, "quantity": 1}
            return {"sku": sku, "product": product, "customAttributes": pairs(attributes), **paid}

        def pairs(attributes):
            return [{"key": key, "value": value} for key, value in attributes.items()]

        lines = [line(None, None, {})]  # a tip
        for handle, visitorid in self.lines:
            properties = {"_tinyrec": visitorid} if self.is_express else {}
            lines.append(line(self.together[handle], {"handle": handle}, properties))
        order = {
            "name": f"#{1000 + number}",
            "email": self.signed_in,
            "createdAt": f"{datetime.fromtimestamp(when, UTC):%FT%TZ}",
            "customAttributes": pairs({} if self.is_express else self.attributes),
            "lineItems": lines,
        }
        body = self._render(blocks("liquid")[-1], order=order)
        for _ in range(2):  # Flow may send it again
            assert self.server.shop.send("POST", "/api/v1/events", body) == (202, {"accepted": 2})


class ExpressShopifyStore(ShopifyStore):
    is_express = True


class WooCommerceStore(WooCommerce):
    """One shopper's session."""

    server = signed_in = viewed = None

    def __init__(self, folder):
        super().__init__(folder)
        self.cart, self._ids = [], {row["SKU"]: row["ID"] for row in self.products}

    def _run(self, page, cookies=None, **more):
        [plugin] = blocks("php")
        (path := self.folder / "tinyrec.php").write_text(_filled_in(plugin, self.server))
        products = {row["ID"]: {"sku": row["SKU"], "children": []} for row in self.products}
        for row in (row for row in self.products if row["Parent"]):
            products[self._ids[row["Parent"]]]["children"].append(row["ID"])
        given = {"plugin": str(path), "page": page, "products": products, "cart": self.cart}
        given |= {"user": int(self.signed_in or 0), "cookies": cookies or {}, **more}
        return _output_of("php", "run_plugin.php", given)

    def answer(self, path, *_):
        if path.startswith("/?p="):
            self.viewed = path.removeprefix("/?p=")
            return 200, HTML, self._run("product", product=self.viewed)
        if path == "/add":
            [sku] = (sku for one, sku in self.together.items() if self._ids[one] == self.viewed)
            self.cart.append(self._ids[sku])
            return 200, HTML, self._run("cart")
        if path == "/category":
            return 200, HTML, self._run("category", listed=[self._ids[n] for n in self.together])
        return (200, HTML, self._run("home")) if path == "/" else (404, HTML, b"")

    def check_out(self, page, number, when):
        cookies = {"tinyrec": SimpleCookie(page.evaluate("document.cookie"))["tinyrec"].value}
        self._run("checkout", cookies, number=str(1000 + number), time=when)


def _listed(page, slot):
    tiles = page.locator(f"[data-tinyrec-list={slot}] > li")
    expect(tiles.first).to_be_visible()
    return tiles.evaluate_all("tiles => tiles.map(tile => tile.dataset.itemid)")


@pytest.mark.parametrize("is_signed_in", [False, True], ids=["guest", "customer"])
@pytest.mark.parametrize("kind", [ShopifyStore, ExpressShopifyStore, WooCommerceStore])
def test_a_visit_shows_four_slots_and_its_order_counts_once_in_the_test(
    page, tmp_path, kind, is_signed_in
):
    store = kind(tmp_path)
    store.signed_in = store.customer(1) if is_signed_in else None
    with_variants, plain, *others = store.together
    page.route("**/*", _only_this_machine)
    with hosted(store.answer) as origin, store.set_up(origin) as store.server:
        server = store.server
        store.run(*commands(blocks("sh")[-1], store)[0])
        grid = {"slot": "category", "visitorid": "v", "items": [plain]}
        eventually(lambda: server.send("POST", "/api/v1/rank", grid)[1]["tracking"].get("variant"))

        page.goto(origin)
        assert len(home := _listed(page, "home")) == 8
        # Only the right id with the right token leaves out what the export says that they bought.
        assert (plain in home) != is_signed_in
        page.goto(f"{origin}/category")
        assert sorted(_listed(page, "category")) == sorted(store.together)
        page.locator(f"li[data-itemid={with_variants}] a").click()
        assert set(_listed(page, "product")[:3]) == {plain, *others}
        page.get_by_role("button", name="Add to cart").click()
        assert set(_listed(page, "cart")[:3]) == {plain, *others}
        page.locator(f"li[data-itemid={plain}] a").click()
        expect(page).to_have_url(origin + store.link_of(plain))
        page.get_by_role("button", name="Add to cart").click()
        assert set(_listed(page, "cart")[:2]) == set(others)

        store.check_out(page, 99, when := int(time.time()) + 1)
        wanted = {"clicks": 1, "all_orders": 2, "all_revenue": 20}
        eventually(lambda: store.figures_of_test() == wanted)
        skus = [store.together[with_variants], store.together[plain]]
        store.export_order(99, store.signed_in or "", skus, when - 60)
        store.export_order(100, "", [other_sku := store.together[others[0]]], when - 60)
        store.load_orders_again()
        eventually(lambda: server.shop.get(SOLD.format(other_sku))[1]["week"] == 3 + 1)
        assert [server.shop.get(SOLD.format(sku))[1]["week"] for sku in skus] == [3 + 1, 3 + 1]
        rows = server.shop.get("/api/v1/reports?by=slot")[1]["rows"]
        earned = {row["slot"]: (row["carts"], row["revenue"]) for row in rows if row["clicks"]}
        assert earned == {"category": (1, 10), "cart": (1, 10)}


def _only_this_machine(route):
    """The exports' pictures are on other hosts."""
    is_local = route.request.url.startswith(("http://localhost:", "http://127.0.0.1:"))
    return route.continue_() if is_local else route.abort()
