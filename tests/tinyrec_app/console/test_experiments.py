"""An experiment from the console, through a shop's page, and back."""

import time

import pytest
from playwright.sync_api import expect

from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, lines_of
from tests.tinyrec.experiments.people import assigned, order
from tests.tinyrec_app.console.shop import site, stock

pytestmark = pytest.mark.browser

PAGE = """<!doctype html>
<script defer src="http://{mixer}/tracker.js"></script>
<script defer src="http://{mixer}/slot.js"></script>
<div data-tinyrec-slot="beside" data-shopid="3" data-itemid="tent"><h2>Also</h2></div>
"""


def test_start_a_holdout_see_it_counted_and_promote_it(page, tmp_path):
    stock(tmp_path)
    run(tmp_path, "slots", "set", "beside")
    with (
        site(tmp_path) as address,
        serving(tmp_path, f"--allow-origin={address}", "--deadline=20") as server,
    ):
        server.key = server.server_key
        page.goto(console := f"{server.sign_in_link}#/experiments")
        page.get_by_label("Name").fill("x")
        page.get_by_role("button", name="Add a variant").click()
        page.get_by_role("button", name="Remove the last").click()
        page.get_by_role("group", name="Variant 2").get_by_label("Shows").select_option("nothing")
        page.get_by_role("button", name="Start").click()
        verdict = page.get_by_role("region", name="Verdict")
        expect(verdict).to_contain_text("Nobody has been counted yet.")

        def variant_of(visitorid):
            return server.recommend(slot="beside", visitorid=visitorid)["tracking"]["variant"]

        def users():
            return [one["users"] for one in server.get("/api/v1/experiments/x")[1]["variants"]]

        visitorid = next(one for n in range(99) if variant_of(one := f"{n:032x}") == "b")
        (tmp_path / "index.html").write_text(PAGE.format(mixer=server.address))
        page.goto(f"{address}/nothing")
        page.evaluate("id => localStorage.setItem('tinyrec-visitor', id)", visitorid)
        page.goto(address)
        expect(page.locator("[data-variant=b]")).to_be_attached()
        expect(page.get_by_text("Also")).to_be_hidden()
        eventually(lambda: users() == [0, 1])

        events, now = [], time.time()
        for person in range(1000):
            events.append(
                assigned(person, ("control", "b")[person % 2], then := now + 300 * person)
            )
            if person % 10 in (0, 1, 3, 5, 7):
                events += order(person, then, visitorid=str(person))
        for first in range(0, len(events), 500):
            assert server.send("POST", EVENTS, lines_of(events[first : first + 500]))[0] == 202
        page.goto(console)
        expect(verdict).to_contain_text("b wins: in all orders per person, it is 299.2% above")
        expect(page.get_by_role("img", name="b against control")).to_be_visible()
        page.set_viewport_size({"width": 320, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        page.get_by_role("button", name="Promote b").click()
        page.get_by_role("dialog").get_by_role("button", name="Promote").click()
        expect(page.get_by_role("region", name="x", exact=True)).to_contain_text("b promoted")
        assert server.get("/admin/v1/slots")[1]["slots"][0]["off"]
