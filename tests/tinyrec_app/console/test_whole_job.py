"""From an empty server to a live, filtered slot and an experiment, with no command but `serve`."""

import csv
import gzip
import hmac
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.processes import SERVE_ANEW, eventually, serving
from tests.tinyrec_app.console.shop import site
from tests.tinyrec_app.console.visits import check_usable, confirm, pick, press, region, visit

RETAIL = Path(os.environ.get("PUBLIC_DATA", "public-data"), "online-retail")
DAYS = sorted(RETAIL.glob("2011-03-0*.csv.gz"))
LANTERN = "71053"

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not DAYS, reason="PUBLIC_DATA lacks online-retail"),
]


def _lowest_prices():
    """By title, from the files themselves."""
    prices = {}
    for day in DAYS:
        with gzip.open(day, "rt") as file:
            for row in csv.DictReader(file):
                prices.setdefault(row["Description"].strip(), []).append(float(row["UnitPrice"]))
    return {title: min(some) for title, some in prices.items()}


def test_a_merchandiser_does_the_whole_job_in_the_browser(page, tmp_path):
    def go(name):
        page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()

    def expect_done(step):
        expect(region(page, step).get_by_role("img", name="Done")).to_be_visible(timeout=120_000)

    def copied(what):
        press(page, f"Copy {what}")
        expect(page.locator("#toast")).to_contain_text("Copied.")
        press(page, "Close")
        return page.evaluate("navigator.clipboard.readText()")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    (pages := tmp_path / "site").mkdir()
    with site(pages) as origin, serving(tmp_path, "--deadline=20", command=SERVE_ANEW) as server:
        visit(page, server, "")
        for kind in "products", "orders":
            page.get_by_label(f"Choose files of {kind}").set_input_files(DAYS)
            page.get_by_role("button", name=f"Load these {kind}").click(timeout=120_000)
            expect_done(f"Upload your {kind}")
        press(page, "Build now")
        page.get_by_label("Your shop's address").fill(f"{origin}/products/lantern")
        press(page, "Allow this site")
        confirm(page, "Allow")
        expect_done("Allow your shop's site")
        tracker = copied("the tracker's snippet")
        expect_done("Build the lists")

        go("Slots")
        page.get_by_role("link", name="Make a slot").click()
        page.get_by_label("Name").fill("beside")
        page.get_by_label("Strategy").select_option("Bought together")
        page.get_by_label("Products", exact=True).fill("6")
        pick(page, "On the page of", "white metal lantern", LANTERN)
        press(page, "Add a condition")
        page.get_by_label("Value").fill("2")
        expect(page.get_by_role("list", name="Left out")).to_contain_text("filtered out")
        press(page, "Save the slot")
        expect(region(page, "Preview")).to_contain_text("as on your site")
        expect(region(page, "Preview")).to_contain_text("Also bought with WHITE METAL LANTERN")
        previewed = page.locator(".tiles .names a").all_inner_texts()
        html = f"<!doctype html>{tracker}{copied('the snippet of beside')}"
        (pages / "index.html").write_text(html)
        shop = page.context.new_page()
        shop.goto(origin)
        page.bring_to_front()
        go("Set-up")
        expect(region(page, "See the first event arrive")).to_contain_text("has a placeholder")
        expect(region(page, "Progress")).to_contain_text("5 of 7")

        server_key = server.send("POST", "/admin/v1/server-key")[1]["key"]
        token = hmac.new(server_key.encode(), b"ann", "sha256").hexdigest()
        signed_in = f'data-userid="ann" data-user-token="{token}" data-itemid='
        html = html.replace("PRODUCT_ID", LANTERN).replace("data-itemid=", signed_in, 1)
        (pages / "shop.html").write_text(html)
        shop.bring_to_front()
        shop.goto(f"{origin}/shop.html")
        tiles = shop.locator("[data-tinyrec-slot] li")
        expect(tiles).to_contain_text(previewed)
        prices = _lowest_prices()
        assert len(previewed) == 6
        assert all(prices[title] < 2 for title in previewed)
        page.bring_to_front()
        go("Set-up")
        expect(region(page, "Progress")).to_contain_text("Your shop is set up")

        go("Experiments")
        page.get_by_label("Name").fill("alike")
        variant = page.get_by_role("group", name="Variant 2")
        variant.get_by_label("Shows").select_option("Similar")
        press(page, "Start")
        expect(region(page, "alike")).to_contain_text("running")
        eventually(
            lambda: server.get("/admin/v1/trace?slot=beside&visitorid=1")[1]["tracking"]["variant"]
        )
        shop.reload()
        expect(shop.locator("[data-variant] li")).to_have_count(6)
        page.bring_to_front()
        people = region(page, "Verdict").locator(".figures div").filter(has_text="People")
        expect(people.locator("dd")).to_have_text("1")

        shop.bring_to_front()
        bought = tiles.first.get_attribute("data-itemid")
        tiles.first.click()
        page.bring_to_front()
        page.get_by_role("link", name="Upload your latest orders on Set-up").click()
        expect(step := region(page, "Upload your orders")).to_contain_text("No new order has")
        row = f"N1,{datetime.now(UTC):%F %R},{bought},2,1.25,ann"
        data = f"order_id,date,sku,quantity,price,customer\n{row}\n".encode()
        file = {"name": "new.csv", "mimeType": "text/csv", "buffer": data}
        page.get_by_label("Choose files of orders").set_input_files(file)
        expect(page.get_by_label("Count 1 recent order in Results")).to_be_checked()
        page.get_by_text("To have your shop's server send them").click()
        check_usable(page)
        press(page, "Load these orders")
        expect(step).to_contain_text("Results and experiments now count 1 recent order")
        expect(step).to_contain_text("New orders have arrived")

        request = copied("the request for an order").partition(" -d ")[2].strip("'")
        own = {"ORDER_ID": "N1", "CUSTOMER_ID": "ann", "VISITOR_ID": "", "PRODUCT_ID": bought}
        for placeholder, value in (own | {"AMOUNT": "2.50"}).items():
            request = request.replace(placeholder, value)
        key = {"X-API-Key": server_key}
        assert server.send("POST", "/api/v1/events", request.encode(), key)[0] == 202
        eventually(lambda: not server.get("/admin/v1/events")[1]["waiting"])

        def totals():
            variants = server.send("GET", "/api/v1/experiments/alike", None, key)[1]["variants"]
            names = "all_orders", "orders", "revenue"
            return [sum(one["figures"][name] for one in variants) for name in names]

        eventually(lambda: totals() == [1, 1, 2.5])
        go("Experiments")
        expect(region(page, "Verdict")).to_contain_text("about 25 have ordered")
        expect(region(page, "Verdict")).not_to_contain_text("No order has been counted")
