"""A shop's own page, on another origin, with nothing behind it but a file server."""

import pytest
from playwright.sync_api import expect

from tests.processes import run, serving
from tests.tinyrec_app.console.shop import DOT, MARKUP, ODD, has_no_markup, site, stock

pytestmark = pytest.mark.browser

PAGE = """<!doctype html>
<script async src="http://{mixer}/slot.js" data-key="{key}"></script>
<div id="one" data-tinyrec-slot="beside" data-shopid="3" data-itemid="tent"><h2>Also</h2></div>
<div id="empty" data-tinyrec-slot="beside" data-shopid="3" data-itemid="new"><h2>Also</h2></div>
<div id="unknown" data-tinyrec-slot="none"><h2>Also</h2></div>
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("shop"))
    run(folder, "slots", "set", "beside")
    (folder / "site").mkdir()
    return folder


@pytest.mark.parametrize("key", ["", "public"])
def test_a_page_of_an_allowed_origin_shows_a_slot_and_another_does_not(page, folder, key):
    with site(folder / "site") as allowed, site(folder / "site") as other:
        options = [f"--allow-origin={allowed}", *([f"--api-key={key}"] if key else [])]
        with serving(folder, *options, "--deadline=20") as server:
            (folder / "site/index.html").write_text(PAGE.format(mixer=server.address, key=key))
            page.goto(allowed)
            expect(page.locator("#one li")).to_have_text([MARKUP, "Camp stove", ODD])
            expect(page.locator("#one a")).to_have_attribute("href", "https://shop.example/stove")
            expect(page.locator("#one img[src]")).to_have_attribute("src", DOT)
            assert has_no_markup(page)
            expect(page.locator("#empty")).to_be_hidden()
            expect(page.locator("#unknown")).to_be_hidden()

            added = """<p id=late data-tinyrec-slot=beside data-shopid=3 data-itemid=mug
                data-exclude='["3:stove"]'></p>"""
            page.locator("#one").evaluate("slot => slot.remove()")  # which frees its items
            page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", added)
            expect(page.locator("#late li")).to_have_text(["Tent", ODD])

            page.goto(other)
            expect(page.locator("#one")).to_be_hidden()


def test_even_an_allowed_origin_cannot_change_a_rule(page, folder):
    with site(folder / "site") as address, serving(folder, "mixer", "--allow-origin=*") as server:
        page.goto(f"{address}/nothing")
        write = """url => fetch(url, {method: "POST", mode: "no-cors",
            body: '{"add": [{"kind": "hide_shop", "shopid": "3"}]}'})"""
        page.evaluate(write, f"http://{server.address}/admin/v1/rules")
        assert server.metric("tinyrec_http_request_seconds_count", status="403") == 1
        assert server.get("/admin/v1/rules")[1]["rules"] == []


def test_prices_are_in_the_shop_s_currency_and_the_page_s_language(page, tmp_path):
    (tmp_path / "items.csv").write_text(
        "item,title,price,old_price,added\n"
        "a,Mug,1234.5,2000,2025-03-03\nb,Cup,0,,2025-03-02\nc,Pot,,,2025-03-01\n"
        "d,Jug,9,,2025-02-01\n"
    )
    run(tmp_path, "items", "load", "items.csv", "--currency=EUR")
    run(tmp_path, "slots", "set", "new", "--strategy=new")
    with site(tmp_path) as origin, serving(tmp_path, f"--allow-origin={origin}") as server:
        (tmp_path / "index.html").write_text(
            f"""<!doctype html><script async src="http://{server.address}/slot.js"></script>
            <div id=cart data-tinyrec-slot=new data-cart='["a", "b"]' data-limit=1></div>
            <div id=cheap lang=en_GB data-tinyrec-slot=new data-filter="price < 5"></div>
            <div id=de lang=de data-tinyrec-slot=new></div>"""
        )
        page.goto(origin)
        expect(page.locator("#de .tinyrec-price")).to_have_text(["1.234,50 € 2.000,00 €", "9,00 €"])
        expect(page.locator("#de s")).to_have_text("2.000,00 €")
        expect(page.locator("#cheap li")).to_have_text(["Cup€0.00"])
        expect(page.locator("#cart li")).to_have_text(["Pot"])
