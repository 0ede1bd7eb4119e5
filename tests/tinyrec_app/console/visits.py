"""Steps that the console's browser tests share."""

from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.tinyrec_app.console.shop import has_no_markup

NARROWEST_PHONE = {"width": 320, "height": 640}

_CONTROLS = "main :is(a, button, input, select, textarea, summary):enabled, main :is(a, summary)"
_LIST_CONTROLS = """controls => {
    const shown = controls.filter(one => one.checkVisibility() && one.type !== 'hidden');
    const nameOf = one => one.ariaLabel ?? (one.labels?.[0] ?? one).innerText.trim();
    window.describe = one => `${one.tagName} ${nameOf(one)}`;
    window.unreached = new Set(shown.map(describe));
    document.addEventListener('focusin', ({target}) => unreached.delete(describe(target)));
    return [shown.length, shown.filter(one => !nameOf(one)).map(one => one.outerHTML)];
}"""


def visit(page, server, place, by_link=True):
    """Open the console afresh at `#/place`, signed in unless `by_link` is false."""
    page.goto("about:blank")
    page.goto(f"{server.sign_in_link if by_link else f'http://{server.address}/'}#/{place}")
    wait(page)


@contextmanager
def visiting(page, server):
    """Gives `visit` for a server that tests share, and afterwards clears its slots and rules."""
    yield partial(visit, page, server)
    assert has_no_markup(page)
    for slot in server.get("/admin/v1/slots")[1]["slots"]:
        server.send("DELETE", f"/admin/v1/slots/{slot['name']}")
    listing = server.get("/admin/v1/rules")[1]
    server.send("POST", "/admin/v1/rules", {"remove": listing["rules"]})
    for hidden in listing["lists"]:
        server.send("DELETE", f"/admin/v1/lists/{hidden['name']}")


def wait(page):
    """Until all of the page is drawn."""
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    press(page.get_by_role("dialog"), verb)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def titles(page, name):
    """Of the products that are listed in that region."""
    return region(page, name).locator("li .names a")


def picker(page, label):
    return page.get_by_role("combobox", name=label, exact=True)


def pick(page, label, text, option=None):
    """Type in a picker, and click the first suggestion that has `option`, or else that text."""
    picker(page, label).fill(text)
    page.get_by_role("listbox").get_by_role("option").filter(has_text=option or text).first.click()


def check_usable(page):
    """No markup got in, each control has a name and Tab reaches it, and it all fits a phone."""
    wait(page)
    page.evaluate("document.querySelectorAll('main details').forEach(one => one.open = true)")
    assert has_no_markup(page)
    count, nameless = page.locator(_CONTROLS).evaluate_all(_LIST_CONTROLS)
    assert not nameless
    page.locator("#skip").press("Enter")
    for _ in range(4):  # a date has a stop for each of its parts
        for _ in range(count):
            page.keyboard.press("Tab")
        if not (unreached := page.evaluate("[...unreached]")):
            break
    else:
        pytest.fail(f"Tab never reaches {unreached}")
    size = page.viewport_size
    page.set_viewport_size(NARROWEST_PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == NARROWEST_PHONE["width"]
    page.set_viewport_size(size)
