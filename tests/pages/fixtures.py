"""A browser for any test."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from tests.pages.browser_helpers import WINDOWLESS, chromium, signed_in

PATIENCE = 30_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")  # Playwright keeps an event loop running in this thread
def browser():
    if WINDOWLESS is None:
        pytest.skip("Chromium is not on the PATH. Install it, such as with `apt-get install chromium`.")
    with chromium(program=WINDOWLESS) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Signs a new browser in to a server. An error in any tab's console fails the test, unless it is expected."""
    contexts, errors = [], []

    def visit(server, expected=(), **options):
        def note(message):
            if message.type == "error" and not any(text in message.text for text in expected):
                errors.append(message.text)

        page = signed_in(browser, server.post("sign-in-links")["url"], **options)
        contexts.append(page.context)
        page.context.on("console", note)
        page.context.on("weberror", lambda failure: errors.append(failure.error))
        page.reload()
        return page

    yield visit
    for context in contexts:
        for page in context.pages:  # Chromium can hang if it is closed while a page is on its way to another
            with suppress(Error):
                page.goto("about:blank")
        context.close()
    assert errors == []
