"""The system's Chromium, signed in to a server."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# The same engine without the browser's own window, which takes a second of CPU to build for each new context.
WINDOWLESS = shutil.which("chromium-headless-shell") or CHROMIUM


@contextmanager
def chromium(*flags, program=CHROMIUM):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


def signed_in(browser, link, **options):
    """A first tab, on the board."""
    origin = link.partition("/sign-in")[0]
    page = browser.new_context(base_url=origin, **{"viewport": {"width": 1440, "height": 860}, **options}).new_page()
    page.goto(link)
    page.wait_for_url("/")
    return page


def press(scope, name):
    """In a dialog it also waits for the answer, since an event may redraw the page behind before the dialog closes."""
    (button := scope.get_by_role("button", name=name, exact=True)).click()
    button.page.locator("dialog[open] form[aria-busy]").wait_for(state="detached")


def confirm(page, name):
    press(page.locator("#confirm"), name)


def field(scope, name):
    return scope.locator(f'[name="{name}"]:visible')


def loaded(page):
    """Waits for the parts that come after the page."""
    page.get_by_text(re.compile("Checking its tool|Reading the changes")).first.wait_for(state="detached")
