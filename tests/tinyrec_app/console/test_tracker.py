"""tracker.js on a shop's page of another origin."""

import hmac
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browsers import checked_page
from tests.processes import eventually, serving
from tests.tinyrec.events.pipeline import raw_events
from tests.tinyrec_app.console.shop import site

pytestmark = pytest.mark.browser

PAGE = """<!doctype html>
<meta charset="utf-8">
<script src="http://{mixer}/tracker.js" data-shopid="3" data-itemid="tent" {options}></script>
<ul data-tinyrec-list="top" data-strategy="own">
  <li data-shopid="3" data-itemid="A"><a href="bare.html"><b>A</b></a></li>
  <li data-itemid="B">B <button data-tinyrec-ignore>♥</button></li>
</ul>
<ul data-tinyrec-list="hidden" hidden><li data-itemid="H">H</li></ul>
<ul data-tinyrec-list="passed" style="margin: 200vh 0"><li data-itemid="P">P</li></ul>
<ul data-tinyrec-list="tall" style="height: 400vh"><li data-itemid="T">T</li></ul>
"""


class Shop:
    def __init__(self, folder, address, server):
        self._folder, self._address, self.server, self._before = folder, address, server, 0

    def open(self, page, options=""):
        self._page, self._before = page, len(self._all())
        name = f"{time.monotonic_ns()}.html"  # a new one, which no cache has
        (self._folder / name).write_text(PAGE.format(mixer=self.server.address, options=options))
        page.goto(f"{self._address}/{name}")

    def events(self, count):
        """Those since the page was opened, once there are so many."""
        deadline = time.monotonic() + 30
        while len(found := self._all()[self._before :]) < count:
            assert time.monotonic() < deadline, found
            self._page.wait_for_timeout(100)
        return sorted(found, key=lambda event: event["time"])

    def token(self, userid):
        return hmac.new(self.server.server_key.encode(), userid.encode(), "sha256").hexdigest()

    def _all(self):
        return raw_events(f"sqlite:///{self._folder}/tinyrec-data/state.db")


def _brief(events):
    return [(e["type"], e.get("slot"), *(i["itemid"] for i in e.get("items", ()))) for e in events]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("tracked")).joinpath("bare.html").write_text("Bare")
    with (
        site(folder) as address,
        serving(folder, "mixer", f"--allow-origin={address}", "--api-key=k") as server,
    ):
        assert server.send("POST", "/api/v1/events", {"type": "view"})[0] == 202
        eventually(lambda: server.shop.get("/api/v1/reports")[1]["rows"][0]["views"])
        yield Shop(folder, address, server)


def test_only_a_list_that_stays_in_sight_is_an_impression_and_only_once(page, shop):
    shop.open(page)
    assert _brief(shop.events(2)) == [("view", None, "tent"), ("impression", "top", "A", "B")]
    page.evaluate("""async () => {
        for (const name of ["passed", "top", "tall"]) {
            document.querySelector(`[data-tinyrec-list=${name}]`).scrollIntoView();
            await new Promise((done) => setTimeout(done, name === "top" ? 1200 : 50));
        }
    }""")
    assert _brief(shop.events(3)[2:]) == [("impression", "tall", "T")]
    page.evaluate("document.querySelector('[data-itemid=T]').dataset.itemid = 'U'")
    assert _brief(shop.events(4)[3:]) == [("impression", "tall", "U")]


def test_a_click_and_what_is_unsent_survive_leaving_the_page(page, shop):
    shop.open(page, f'data-platform="ios" data-userid="7" data-user-token="{shop.token("7")}"')
    page.get_by_role("link").click()
    expect(page.locator("body")).to_have_text("Bare")
    events = shop.events(3)
    [click] = (event for event in events if event["type"] == "click")
    assert {event["type"] for event in events} == {"view", "impression", "click"}
    assert click | {"id": 0, "time": 0} == {
        "id": 0,
        "time": 0,
        "type": "click",
        "userid": "7",
        "visitorid": events[0]["visitorid"],
        "platform": "ios",
        "slot": "top",
        "strategy": "own",
        "items": [{"itemid": "A", "shopid": "3"}],
        "via_http": True,
    }
    shop.open(page, 'data-view="manual"')
    page.evaluate("token => tinyrec.identify('8', token)", shop.token("8"))
    page.evaluate("tinyrec.view({itemid: 'Z'}); location = 'bare.html'")
    [view] = (event for event in shop.events(2) if event["type"] == "view")
    assert (view["userid"], view["visitorid"]) == ("8", click["visitorid"])


@pytest.mark.release
def test_nothing_is_lost_when_firefox_stops_a_leaving_pages_script(firefox, shop):
    with checked_page(firefox) as page:
        shop.open(page)
        shop.events(2)
        page.evaluate("window.setTimeout = () => 0; tinyrec.cart({itemid: 'Z'})")  # so it waits
        page.evaluate((Path(__file__).parents[2] / "clients/slow_fetch.js").read_text())
        page.goto("about:blank")
        assert _brief(shop.events(3)[2:]) == [("cart", None, "Z")]


def test_nothing_is_sent_or_kept_before_consent_or_after_it_is_withdrawn(page, shop):
    sent, kept = [], "localStorage.length + sessionStorage.length + document.cookie.length"
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    shop.open(page, 'data-consent="wait"')
    page.evaluate("tinyrec.consent(false); tinyrec.consent('false')")
    page.get_by_text("B").click()
    page.wait_for_timeout(1500)
    assert (sent, page.evaluate(kept)) == ([], 0)
    page.evaluate("tinyrec.consent(true)")
    assert {event["visitorid"] for event in shop.events(3)} == {page.evaluate("tinyrec.visitorid")}
    page.evaluate("tinyrec.consent(false)")
    sent.clear()
    page.get_by_text("B").click()
    page.wait_for_timeout(1500)
    assert (sent, page.evaluate(kept)) == ([], 0)


def test_a_bad_event_costs_no_other_and_a_login_is_sent(page, shop):
    shop.open(page, 'data-view="manual"')
    page.get_by_role("button").click()
    page.evaluate("tinyrec.view({itemid: 'x'.repeat(200)})")
    page.evaluate("token => tinyrec.identify(42, token)", shop.token("42"))
    found = {event["type"]: event for event in shop.events(2)}
    assert found.keys() == {"login", "impression"}
    assert found["login"]["userid"] == "42"
    assert found["login"]["visitorid"] == found["impression"]["visitorid"]


def test_what_could_not_be_sent_goes_from_the_next_page_with_a_true_time(page, shop):
    page.clock.set_system_time(1_000_000_000)
    page.route("**/api/v1/events*", lambda route: route.abort())
    started = time.time()
    shop.open(page)
    with page.expect_event("requestfailed"):
        page.get_by_text("B").click()
    page.evaluate("void (window.fetch = () => Promise.reject())")  # even as it closes
    page.unroute("**/api/v1/events*")
    shop.open(page, 'data-view="manual"')
    events = shop.events(3)
    assert {event["type"] for event in events} == {"view", "impression", "click"}
    assert all(abs(event["time"] - started) < 120 for event in events)
