"""Fixtures that drive real Chromium and real Firefox through Playwright.

In a folder's conftest.py, write `from tests.browsers import *  # noqa: F403`. Mark each test
`browser`, and have it take one of these:

- `page` is a page in Chromium, and `browser` is Chromium itself.
- `any_page` and `any_browser` run the test in Chromium and again in Firefox. With the decorator
  `@firefox_on_release`, only scripts/test-release runs it in Firefox.

A page is 1280 by 800, and `page.set_viewport_size(PHONE)` makes it a phone's. A script that fails
or is blocked, or that opens a dialog, fails the test. `is_firefox(page)` tells the two apart.

Firefox is the system's own, driven over WebDriver BiDi. It takes about 3 s to start, once a module.
It cannot emulate a colour scheme, and Playwright does not see the bodies of its requests.
"""

import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.slow import on_release

__all__ = ["any_browser", "any_page", "browser", "firefox", "full_chromium", "page", "playwright"]

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 667}
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
# Playwright switches off updates, telemetry and safe browsing. These are the rest.
_QUIET_FIREFOX = {
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.dns.disabled": True,  # localhost and numeric addresses need no look-up
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
# A request that fails is no fault of the script. The last is in Firefox's words.
_NOT_FAULTS = ("Failed to load resource", "CORS policy", "The Same Origin Policy disallows")

expect.set_options(timeout=30_000)

firefox_on_release = pytest.mark.parametrize(
    "any_browser", ["chromium", on_release("firefox")], indirect=True
)


def is_firefox(page):
    return "Firefox" in page.evaluate("navigator.userAgent")


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"{names[0]} is not on PATH. scripts/setup-servers installs it"
    return found


@pytest.fixture(scope="module")
def playwright():
    """Not for longer than a module, since Playwright keeps an event loop running."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            preload = Path(__file__).with_name("browsers_driver.cjs")
            patch.setenv("NODE_OPTIONS", f'--require "{preload}"')
            driver = stack.enter_context(sync_playwright())
        yield driver


@pytest.fixture(scope="module")
def browser(playwright):
    """Chromium's headless shell. It has no window to draw, so a test takes half the CPU."""
    program = _program("chromium-headless-shell")
    return playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)


@pytest.fixture(scope="module")
def full_chromium(playwright):
    """Chromium as shoppers have it, for a test in which the headless shell behaves otherwise."""
    return playwright.chromium.launch(executable_path=_program("chromium"), args=QUIET_CHROMIUM)


@pytest.fixture(scope="module")
def firefox(playwright):
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=_program("firefox-esr", "firefox"),
        # No cache of whole pages, as in Chromium: go_back() would wait for a load that never comes.
        firefox_user_prefs=_QUIET_FIREFOX | {"browser.sessionhistory.max_total_viewers": 0},
    )


@pytest.fixture(params=["chromium", "firefox"])
def any_browser(request):
    return request.getfixturevalue("browser" if request.param == "chromium" else request.param)


@contextmanager
def checked_page(browser):
    """A page in a context of its own, which must end with no failed script and no dialog."""
    faults = []

    def note(text):
        if not any(words in text for words in _NOT_FAULTS):
            faults.append(text)

    with browser.new_context(viewport=DESKTOP, locale="en-US") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: note(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and note(message.text))
        yield page
    assert not faults, faults


@pytest.fixture
def page(browser):
    with checked_page(browser) as page:
        yield page


@pytest.fixture
def any_page(any_browser):
    with checked_page(any_browser) as page:
        yield page
