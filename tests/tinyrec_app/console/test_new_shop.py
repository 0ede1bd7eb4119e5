"""A shop that has only a catalog and the tracker, and never runs a build."""

import hmac

import pytest
from playwright.sync_api import expect

from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, lines_of, served
from tests.tinyrec_app.console.shop import site

pytestmark = pytest.mark.browser

ITEMS = ["tent", "stove", "mug", "lamp", "book", "pen"]
PAGE = """<!doctype html>
<script defer src="http://{mixer}/tracker.js" data-itemid="{item}" {options}></script>
<script defer src="http://{mixer}/slot.js"></script>
<button onclick="tinyrec.cart({{itemid: '{item}'}})">Add</button>
<div id=next data-tinyrec-slot=next></div>
<div id=seen data-tinyrec-slot=seen {about}></div>
"""


def test_lists_appear_by_themselves_and_follow_each_person(browser, page, tmp_path):
    rows = (f"{item},{item.title()},/{item}.html\n" for item in ITEMS)
    (tmp_path / "items.csv").write_text("item,title,link\n" + "".join(rows))
    run(tmp_path, "items", "load", "items.csv")
    run(tmp_path, "slots", "set", "next", "--strategy=session", "--limit=1")
    run(tmp_path, "slots", "set", "seen", "--strategy=recently_viewed")
    run(tmp_path, "rules", "drop-clicked")
    with (
        site(tmp_path) as origin,
        serving(
            tmp_path, f"--allow-origin={origin}", "--rebuild-every=2s", "--deadline=20"
        ) as server,
    ):
        token = hmac.new(server.server_key.encode(), b"ann", "sha256").hexdigest()
        kinds = {
            "": "",
            "-ann": f"data-userid=ann data-user-token={token}",
            "-private": "data-consent=wait",
        }
        for kind, options in kinds.items():
            for item in [*ITEMS, ""]:
                about = item and f"data-itemid={item}"
                text = PAGE.format(mixer=server.address, item=item, options=options, about=about)
                (tmp_path / f"{item or 'home'}{kind}.html").write_text(text)

        def visitor_of(tab):
            return tab.evaluate("tinyrec.visitorid")

        def look(tab, item, kind=""):
            """It goes on once the view is counted, which `bench.people` times."""
            tab.goto(f"{origin}/{item}{kind}.html")
            who = {"userid": "ann"} if kind else {"visitorid": visitor_of(tab)}
            eventually(
                lambda: (
                    [
                        one["itemid"]
                        for one in server.shop.recommend(strategy="recently_viewed", **who)[
                            "items"
                        ][:1]
                    ]
                    == [item]
                )
            )
            tab.wait_for_timeout(150)

        for trail in ["tent", "stove"], ["book", "pen"]:
            with browser.new_context() as context:
                for item in trail:
                    look(tab := context.new_page(), item)
        order = {"type": "order", "order_id": "1", "items": [{"itemid": "mug"}, {"itemid": "lamp"}]}
        assert server.shop.send("POST", EVENTS, lines_of([order]))[0] == 202
        eventually(
            lambda: server.ask(strategy="session", recent="mug", exclude="mug")[1].get("items"), 90
        )

        for item, following in ("mug", "Lamp"), ("book", "Pen"), ("tent", "Stove"):
            look(page, item)
            page.goto(f"{origin}/home.html")
            expect(page.locator("#next li")).to_have_text([following])
        page.get_by_text("Stove").click()
        page.get_by_role("button").click()
        eventually(lambda: served(server.shop, ["slot"]).get(("next",), {}).get("carts") == 1)

        look(page, "pen", "-ann")
        with browser.new_context() as context:
            other = context.new_page()
            other.goto(f"{origin}/home.html")
            expect(other.locator("#seen")).to_be_hidden()
            other.evaluate("token => tinyrec.identify('ann', token)", token)
            expect(other.locator("#seen li")).to_have_text(["Pen", "Stove", "Tent", "Book", "Mug"])
            other.evaluate("tinyrec.identify()")
            expect(other.locator("#seen li")).to_have_count(0)
        page.goto(f"{origin}/home.html")
        for slot in "#seen", "#next":
            expect(page.locator(slot)).to_have_js_property("hidden", True)

        with browser.new_context() as context:
            sent, tab = [], context.new_page()
            tab.on("request", lambda request: sent.append(request.url))
            tab.goto(f"{origin}/tent-private.html")
            tab.get_by_role("button").click()
            tab.wait_for_timeout(1200)
            assert [url for url in sent if "events" in url or "visitorid" in url] == []
