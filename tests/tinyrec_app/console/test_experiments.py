"""An experiment from the console, through a shop's page, and back."""

import time

import pytest
from playwright.sync_api import expect

from mixer.sources import STRATEGIES
from tests.processes import eventually, run, serving
from tests.tinyrec.events.pipeline import EVENTS, lines_of
from tests.tinyrec.experiments.people import assigned, order
from tests.tinyrec_app.console.shop import MARKUP, site, stock
from tests.tinyrec_app.console.visits import check_usable, confirm, press, region, visit
from tinyrec.events.simulated import SIMULATED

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
        expect(page.get_by_text("simulated shoppers")).to_have_count(0)
        check_usable(page)

        page.get_by_role("button", name="Promote b").click()
        page.get_by_role("dialog").get_by_role("button", name="Promote").click()
        expect(page.get_by_role("region", name="x", exact=True)).to_contain_text("b promoted")
        assert server.get("/admin/v1/slots")[1]["slots"][0]["off"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    stock(folder)
    (folder / "prices.csv").write_text("shop,item,price,brand\n3,stove,5,Acme\n")
    run(folder, "items", "load", "prices.csv")
    with serving(folder, "--deadline=20") as server:
        yield server


class Slot:
    """A slot of one test's own. Its experiment has the same name."""

    def __init__(self, server, name, **options):
        self.server, self.name = server, name
        self.set(**options)

    def _send(self, method, route, body):
        status, reply = self.server.send(method, f"/admin/v1/{route}", body)
        assert status == 200, reply

    def _listed(self, kind):
        listed = self.server.get(f"/admin/v1/{kind}")[1][kind]
        return next(one for one in listed if one["name"] == self.name)

    def set(self, **options):
        self._send("PUT", f"slots/{self.name}", options)

    def start(self, name=None, **variants):
        variants = [{"name": name, "options": options} for name, options in variants.items()]
        design = {"name": name or self.name, "slot": self.name, "variants": variants}
        self._send("POST", "experiments", design)

    def stop(self, **body):
        self._send("POST", f"experiments/{self.name}/stop", body)

    @property
    def options(self):
        return self._listed("slots")

    @property
    def experiment(self):
        return self._listed("experiments")


def _promotions(page):
    return page.locator("main").get_by_role("button", name="Promote")


def _writes(page):
    """A list that gets the last word of the address of each POST."""
    posts = []
    page.on("request", lambda one: one.method == "POST" and posts.append(one.url.split("/")[-1]))
    return posts


def test_another_slot_keeps_what_was_typed_and_a_double_click_starts_once(page, server):
    Slot(server, "first", limit=4)
    second = Slot(server, "second", strategy="popular", limit=7, filter="price > 1")
    visit(page, server, "experiments?start=new")
    page.get_by_label("Slot").select_option("first")
    page.get_by_label("Name").fill("second")
    press(page, "Add a variant")
    cheap, third = (page.get_by_role("group", name=f"Variant {n}") for n in (2, 3))
    cheap.get_by_label("Variant").fill("cheap")
    cheap.get_by_label("Filter").fill("prize < 9")
    cheap.get_by_label("Products", exact=True).fill("3")
    third.get_by_label("Weight").fill("10")
    third.get_by_label("Shows").select_option("session")
    page.get_by_label("Slot").select_option("second")
    press(page, "Start")
    expect(page.locator("form .error")).to_contain_text("prize")
    check_usable(page)

    cheap.get_by_label("Filter").fill("price < 9")
    posts = _writes(page)
    page.get_by_role("button", name="Start", exact=True).dblclick()
    words = f"{STRATEGIES['popular'].title} · Products: 3 · Filter: price < 9"
    expect(region(page, "Verdict")).to_contain_text(words)
    assert posts == ["experiments"]
    assert [
        (one["name"], one["weight"], *map(one["options"].get, ("strategy", "limit", "filter")))
        for one in second.experiment["variants"]
    ] == [
        ("control", 50, "popular", 7, "price > 1"),
        ("cheap", 50, "popular", 3, "price < 9"),
        ("c", 10, "session", 7, "price > 1"),
    ]


def test_promote_is_offered_for_just_the_variants_that_would_change_the_slot(page, server):
    slot, by_brand = Slot(server, "edited", limit=6), f"brand = '{MARKUP}'"
    slot.start(control={"limit": 4}, same={}, branded={"filter": by_brand})
    visit(page, server, "experiments?name=edited")
    expect(_promotions(page)).to_have_text(["Promote control", "Promote branded"])
    expect(page.get_by_role("group", name="Promoting branded")).to_contain_text(by_brand)
    check_usable(page)
    posts, before = _writes(page), slot.options
    page.get_by_role("button", name="Promote control").dblclick()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["Products: 6 → 4"])
    page.get_by_role("dialog").get_by_role("button", name="Promote").dblclick()
    expect(_promotions(page)).to_have_text(["Promote same", "Promote branded"])
    assert (posts, slot.options) == (["stop"], before | {"limit": 4})

    slot.set(limit=4, min_degree=2)  # which was not tested, and so stays
    press(page, "Promote same")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["Products: 4 → 6"])
    confirm(page, "Promote")
    expect(_promotions(page)).to_have_text(["Promote control", "Promote branded"])
    assert slot.options == before | {"min_degree": 2}

    slot.start("later", a={}, b={})
    page.reload()
    expect(region(page, "edited")).to_contain_text("while later runs")
    expect(_promotions(page)).to_have_count(0)


def test_a_second_tab_sees_a_stop_and_does_only_what_its_question_said(page, server):
    slot = Slot(server, "shared", limit=6)
    slot.start(a={}, b={"limit": 4}, c={"limit": 2})
    page.clock.install()
    visit(page, server, "experiments?name=shared")
    posts = _writes(page)
    press(page, "Stop")
    expect(page.get_by_role("dialog")).to_contain_text("keeps its options")
    slot.stop(promote="b")
    page.clock.fast_forward(3000)
    expect(page.locator("[aria-label=shared]")).to_contain_text("b promoted")
    expect(page.locator("tr", has_text="shared")).to_contain_text("b promoted")
    confirm(page, "Stop")
    expect(page.locator("#toast")).to_contain_text("Nothing was done")
    press(page, "Close")

    press(page, "Promote c")
    expect(page.get_by_role("dialog")).to_contain_text("Products: 4 → 2")
    slot.set(limit=9)
    confirm(page, "Promote")
    expect(page.locator("#toast")).to_contain_text("Nothing was done")
    expect(page.get_by_role("group", name="Promoting c")).to_contain_text("9 → 2")
    assert (posts, slot.options["limit"]) == ([], 9)


def test_simulated_people_are_named_and_a_double_click_stops_once(page, server):
    slot = Slot(server, "made-up")
    slot.start(a={}, b={})
    people = [assigned(name, "a", time.time()) for name in (f"{SIMULATED}1", "real")]
    events = [one | {"experiment": "made-up"} for one in people]
    assert server.send("POST", EVENTS, lines_of(events))[0] == 202
    eventually(lambda: server.get("/api/v1/experiments/made-up")[1]["simulated"])
    visit(page, server, "experiments?name=made-up")
    expect(page.get_by_text("These figures include simulated shoppers.")).to_be_visible()
    posts = _writes(page)
    page.get_by_role("button", name="Stop").dblclick()
    page.get_by_role("dialog").get_by_role("button", name="Stop").dblclick()
    expect(region(page, "made-up")).to_contain_text("stopped")
    assert (posts, slot.experiment["promoted"]) == (["stop"], None)


def test_an_unknown_experiment_shows_a_message_and_the_form(page, server):
    Slot(server, "free")
    visit(page, server, "experiments?name=<b class=injected>")
    expect(page.get_by_text("There is no experiment “<b class=injected>”.")).to_be_visible()
    expect(page.get_by_role("button", name="Start", exact=True)).to_be_visible()


@pytest.mark.release
def test_a_shop_with_no_slot_is_led_to_slots(page, tmp_path):
    with serving(tmp_path, "mixer") as server:
        visit(page, server, "experiments")
        expect(page.get_by_role("link", name="Go to Slots")).to_have_attribute("href", "#/slots")
        assert "tinyrec" not in page.locator("main").inner_text()
