"""tracker.js and slot.js through consent, other tabs, Back, prerendering and an older browser."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.browsers import QUIET_CHROMIUM
from tests.processes import eventually, run, serving
from tests.slow import on_release
from tests.tinyrec.events.pipeline import raw_events
from tests.tinyrec_app.console.shop import site, stock

pytestmark = pytest.mark.browser

AGENT = "--user-agent=Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36"
PAGE = """<!doctype html>{head}
<script nonce="n" src="http://{mixer}/tracker.js" data-shopid="3" data-itemid="tent"
    {tracker}></script>
<div data-tinyrec-slot="{slot}" data-shopid="3" data-itemid="tent" {place}></div>
<script nonce="n" src="http://{mixer}/slot.js"></script>{body}
"""
OWN_LIST = """<ul data-tinyrec-list="own" data-experiment="y" data-variant="b" data-request-id="r">
<li data-itemid="A">Own</li></ul>"""
CLICK = "document.querySelector('.tinyrec-item').click()"
_NUMBERS = count()


class Shop:
    """Its events are those from after it was made."""

    def __init__(self, folder, address, server):
        self.folder, self.address, self.server = folder, address, server
        self._made_at = time.time()

    def file(self, html):
        (self.folder / (name := f"{next(_NUMBERS)}.html")).write_text(html)
        return f"{self.address}/{name}"

    def page(self, slot="tested", **parts):
        parts = dict.fromkeys(["head", "tracker", "place", "body"], "") | parts
        mixer = self.server.address
        return self.file(PAGE.format(mixer=mixer, slot=slot, **parts))

    def events(self, *kinds):
        """All so far, once they include these."""

        def found():
            events = raw_events(f"sqlite:///{self.folder}/tinyrec-data/state.db")
            own = [event for event in events if event["time"] > self._made_at]
            types = [event["type"] for event in own]
            return all(types.count(kind) >= kinds.count(kind) for kind in kinds) and [own]

        return eventually(found)[0]

    def variant_of(self, visitorid):
        reply = self.server.recommend(slot="tested", shopid=3, itemid="tent", visitorid=visitorid)
        return reply["tracking"]["variant"]


class Traffic:
    """What the pages of a context send."""

    def __init__(self, context):
        self.events, self.asks = [], []
        context.on("request", self._note)

    def _note(self, request):
        if "/api/v1/events" in request.url:
            self.events += json.loads(request.post_data)
        elif request.url.endswith("/api/v1/page"):
            self.asks += json.loads(request.post_data)["slots"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    stock(folder := tmp_path_factory.mktemp("lifecycle"))
    for slot in ("tested", "plain"):
        run(folder, "slots", "set", slot)
    run(folder, "experiments", "start", "x", "--slot=tested", "--variant=a", "--variant=b:limit=2")
    with (
        site(folder) as address,
        serving(folder, f"--allow-origin={address}", "--deadline=20") as server,
    ):
        assert server.send("POST", "/api/v1/events", {"type": "view"})[0] == 202
        yield folder, address, server


@pytest.fixture
def shop(servers):
    return Shop(*servers)


@pytest.fixture
def cached_page(browser):
    """With the back/forward cache, which Playwright turns off."""
    own = browser.browser_type.launch(
        executable_path=shutil.which("chromium"),
        args=[*QUIET_CHROMIUM, AGENT],
        ignore_default_args=["--disable-back-forward-cache"],
    )
    yield own.new_context().new_page()
    own.close()


def shown(page, url):
    page.goto(url)
    expect(page.locator(".tinyrec-item").first).to_be_visible()
    return page.evaluate("tinyrec.visitorid")


def come_back(page, shop, script=""):
    """Leave for another page, and return to this very one."""
    page.evaluate("window.isTheSame = true")
    page.goto(shop.page(tracker='data-view="manual"', slot="none"))
    page.evaluate(script)
    page.evaluate("history.back()")
    deadline = time.monotonic() + 30
    while (
        not page.context.new_cdp_session(page)
        .send("Runtime.evaluate", {"expression": "window.isTheSame"})["result"]
        .get("value")
    ):
        assert time.monotonic() < deadline, "the page did not come from the cache"
        time.sleep(0.1)
    session = page.context.new_cdp_session(page)

    def evaluate(expression):
        """Playwright loses track of a page that comes from the cache."""
        reply = session.send("Runtime.evaluate", {"expression": expression, "awaitPromise": True})
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    return evaluate


SPY = """window.sent = []; { const real = fetch;
    window.fetch = (url, options) => (sent.push(url + (options.body ?? "")), real(url, options))
    } void 0"""
ADD_SLOT = """document.body.insertAdjacentHTML("beforeend",
    '<p data-tinyrec-slot=plain data-shopid=3 data-itemid=mug></p>')"""
WAIT = "new Promise((done) => setTimeout(done, 1500))"


def test_a_page_restored_by_back_is_viewed_and_seen_again(cached_page, shop):
    shown(cached_page, shop.page())
    shop.events("view", "assignment", "impression")
    evaluate = come_back(cached_page, shop)
    evaluate(CLICK)
    events = shop.events("view", "view", "impression", "impression", "click")
    assert len(events) == 6
    assert {event["items"][0]["itemid"] for event in events if event["type"] == "view"} == {"tent"}


def test_a_page_restored_after_consent_was_withdrawn_sends_no_erased_id(cached_page, shop):
    erased = shown(cached_page, shop.page())
    shop.events("view", "assignment", "impression")
    cached_page.evaluate(SPY)
    evaluate = come_back(cached_page, shop, "tinyrec.consent(false)")
    evaluate(f"{CLICK}; {ADD_SLOT}; {WAIT}")
    sent = evaluate("sent.join()")
    assert ('"plain"' in sent, erased in sent, '"click"' in sent) == (True, False, False)
    assert evaluate("localStorage.length + sessionStorage.length") == 0
    assert evaluate("tinyrec.visitorid") is None


def test_another_tab_stops_when_consent_is_withdrawn(page, shop):
    erased = shown(page, shop.page())
    shown(other := page.context.new_page(), shop.page())
    other.evaluate("tinyrec.consent(false)")
    page.wait_for_function("!localStorage.length")
    page.evaluate(SPY)
    page.evaluate(f"{CLICK}; {ADD_SLOT}; {WAIT}")
    sent = page.evaluate("sent.join()")
    assert ('"plain"' in sent, erased in sent, '"click"' in sent) == (True, False, False)
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_what_a_tab_could_not_send_is_dropped_with_its_id(page, shop):
    page.route("**/api/v1/events*", lambda route: route.abort())
    erased = shown(page, shop.page())
    page.evaluate("void (window.fetch = () => Promise.reject())")
    page.goto(shop.file("Untracked"))
    shown(other := page.context.new_page(), shop.page(slot="plain", tracker='data-view="manual"'))
    other.evaluate("tinyrec.consent(false)")
    page.wait_for_function("!localStorage.length")
    page.unroute("**/api/v1/events*")
    traffic = Traffic(page)
    new = shown(page, shop.page())
    page.evaluate(WAIT)
    assert {event["visitorid"] for event in traffic.events} == {new} != {erased}


def test_each_event_of_an_experiment_echoes_a_reply_to_its_own_visitor_id(page, shop):
    traffic, askers = Traffic(page), {}

    def note(response):
        if response.url.endswith("/api/v1/page"):
            [asked] = json.loads(response.request.post_data)["slots"]
            [reply] = response.json()["slots"].values()
            askers[reply["tracking"]["request_id"]] = asked.get("visitorid")

    page.on("response", note)
    shown(page, shop.page(tracker='data-consent="wait"', body=OWN_LIST))
    page.evaluate(CLICK)
    visitors = []
    for _ in range(2):
        # The first click is on the list that was there before.
        page.evaluate(f"tinyrec.consent(false); tinyrec.consent(true); {CLICK}")
        visitors.append(page.evaluate("tinyrec.visitorid"))
        page.evaluate(WAIT)
        page.get_by_text("Own").click()
        page.evaluate(f"{CLICK}; {WAIT}")
    marked = [event for event in traffic.events if event.get("experiment") == "x"]
    assert {(e["visitorid"], e["type"], e["variant"], askers[e["request_id"]]) for e in marked} == {
        (visitor, kind, shop.variant_of(visitor), visitor)
        for visitor in visitors
        for kind in ("assignment", "impression", "click")
    }
    own = [event for event in traffic.events if event.get("slot") == "own"]
    assert {(e["visitorid"], e.get("experiment"), e.get("request_id")) for e in own} == {
        (visitors[0], "y", "r"),
        (visitors[1], None, None),
    }


def test_late_consent_counts_a_list_that_is_in_no_experiment_once(page, shop):
    traffic = Traffic(page)
    shown(page, shop.page(slot="plain", tracker='data-consent="wait"'))
    page.evaluate(CLICK)
    page.evaluate(f"tinyrec.consent(true); {WAIT}")
    page.evaluate(f"{CLICK}; {WAIT}")
    kinds = sorted(event["type"] for event in traffic.events)
    assert kinds == ["click", "click", "impression", "view"]


def test_a_user_s_token_goes_wherever_the_userid_does(page, shop):
    traffic, user = Traffic(page), 'data-userid="1" data-user-token="one"'
    shown(page, shop.page(slot="plain", tracker=user, place=user))
    assert [(ask["userid"], ask.get("user_token")) for ask in traffic.asks] == [("1", "one")]
    page.evaluate(f"""tinyrec.identify("2", "two"); tinyrec.identify("3");
        tinyrec.identify(null, "x"); tinyrec.view(); {WAIT}""")
    events = [event for event in traffic.events if event["type"] != "impression"]
    assert [(event.get("userid"), event.get("user_token")) for event in events] == [
        *[("1", "one"), ("2", "two"), ("3", None), (None, None)]
    ]


@pytest.mark.parametrize("is_old_safari", [False, True])
def test_a_slot_is_styled_under_a_strict_policy(page, shop, is_old_safari):
    if is_old_safari:
        page.add_init_script("""delete Document.prototype.adoptedStyleSheets;
            window.CSSStyleSheet = function () { throw new TypeError("Illegal constructor") }""")
    styles = "'nonce-n'" if is_old_safari else "'none'"
    policy = f"script-src 'nonce-n'; style-src {styles}; require-trusted-types-for 'script'"
    shown(page, shop.page(head=f'<meta http-equiv="Content-Security-Policy" content="{policy}">'))
    expect(page.locator(".tinyrec-items")).to_have_css("display", "grid")


@contextmanager
def plain_chromium(url, profile):
    """Chromium prerenders nothing while Playwright is attached."""
    options = ["--headless", "--no-sandbox", f"--user-data-dir={profile}", *QUIET_CHROMIUM, AGENT]
    with subprocess.Popen(["chromium", *options, url], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


# It waits for longer than a batch does, and then leaves word of what it has stored.
PRERENDERED = """<script>addEventListener("tinyrec:shown", () => setTimeout(() => {
    if (document.prerendering) localStorage.word = localStorage.length + sessionStorage.length;
}, 1500))</script>"""
OPENER = """<!doctype html><script>{before}</script>
<script type="speculationrules">{{"prerender": [{{"urls": ["{url}"]}}]}}</script>
<script>const waiting = setInterval(() => {{
    if (!localStorage.word) return;
    clearInterval(waiting);
    localStorage.openedAt = Date.now() / 1000 + 2;
    {meanwhile};
    setTimeout(() => (location = "{url}"), 2000); // storage reaches another process with a delay
}}, 100)</script>"""
REPORT = """<script>document.addEventListener("prerenderingchange", () => tinyrec.view({
    shopid: localStorage.word, itemid: `at ${localStorage.openedAt}`}))</script>"""
KNOWN = "localStorage['tinyrec-visitor'] = 'known'"


@pytest.mark.parametrize(
    ("before", "meanwhile"), [("", ""), on_release(KNOWN, ""), on_release("", KNOWN)]
)
def test_a_prerendered_page_counts_only_once_it_is_opened(shop, tmp_path, before, meanwhile):
    url = shop.page(head=PRERENDERED, body=REPORT)
    opener = shop.file(OPENER.format(url=url, before=before, meanwhile=meanwhile))
    with plain_chromium(opener, tmp_path):
        events = shop.events("view", "view", "assignment", "impression")
    [report] = (i for e in events for i in e.get("items", ()) if i["itemid"].startswith("at "))
    assert report["shopid"] == ("1" if before else "0")
    assert min(event["time"] for event in events) > float(report["itemid"][3:]) - 0.01
    [visitor] = {event["visitorid"] for event in events}
    assert (visitor == "known") == bool(before or meanwhile)
    assignments = [event["variant"] for event in events if event["type"] == "assignment"]
    assert assignments == [shop.variant_of(visitor)]
