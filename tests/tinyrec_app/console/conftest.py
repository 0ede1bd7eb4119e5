import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """Not for longer than a module, since Playwright keeps an event loop running."""
    program = shutil.which("chromium")
    assert program, "Chromium is not on PATH. scripts/setup-servers installs it"
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A script that fails or is blocked, or that opens a dialog, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console",
            lambda message: (
                message.type == "error"
                and "Failed to load resource" not in message.text
                and "CORS policy" not in message.text
                and faults.append(message.text)
            ),
        )
        yield page
    assert not faults
