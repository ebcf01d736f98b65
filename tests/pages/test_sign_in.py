"""A signed-in browser opens our pages, and gives no other local server the means to."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import expect

from multica_local.process.ports import free_port
from tests.pages.test_safety import fetch


@contextmanager
def recording_server(port=0):
    """Yields the address of a stand-in for a dev server, and the path and headers of each request to it."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, dict(self.headers)))
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Dev server</h1>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_nothing_that_another_port_is_sent_opens_our_server(server, visit):
    page = visit(server, expected=["CORS", "ERR_"])
    key = page.evaluate("localStorage.getItem('key')")
    with recording_server() as (other, requests):
        issue = server.create(None, description=f"See {other}/preview")
        paths = ["/", f"/issues/{issue}", "/api/issues", "/api/events"]
        page.goto(paths[1])
        page.get_by_role("link", name=f"{other}/preview").click()
        expect(page.get_by_role("heading")).to_have_text("Dev server")
        page.go_back()
        page.evaluate("url => { location.href = url }", f"{other}/without-noreferrer")
        expect(page.get_by_role("heading")).to_have_text("Dev server")
        for path in paths:
            page.goto(other + path)
        assert page.evaluate("async () => [localStorage.length, await caches.keys(), window.name]") == [0, [], ""]
        read = "url => fetch(url, {credentials: 'include'}).then(answer => answer.status, () => 'refused')"
        assert page.evaluate(read, f"{server.url}/api/issues") == "refused"
    assert {"/preview", "/without-noreferrer", *paths} <= {path for path, _ in requests}
    assert key not in str(requests)
    for _, headers in requests:
        assert headers["Cookie"].startswith("multica_zone=")  # so the browser does share cookies between ports
        assert "Referer" not in headers or headers["Referer"].startswith(other)
        replayed = {name: value for name, value in headers.items() if name != "Host"}
        assert {fetch(server, path, **replayed)[0] for path in paths} == {401}
    assert page.goto(paths[1]).status == 200


def test_a_program_that_has_our_port_later_is_not_sent_the_key(process, visit):
    page = visit(process.up("--port", port := free_port()), expected=["ERR_"])
    key = page.evaluate("localStorage.getItem('key')")
    page.goto("about:blank")
    process.crash()
    with recording_server(port) as (_, requests):
        page.goto("/")
        expect(page.get_by_role("heading")).to_have_text("Dev server")
    assert key not in str(requests)


def test_a_forced_reload_and_a_browser_with_only_the_key_reach_the_page(server, visit):
    issue = server.create(None, "Found")
    page = visit(server, expected=["401"])
    page.goto(f"/issues/{issue}")
    with page.expect_response(lambda response: response.status == 401):
        page.context.new_cdp_session(page).send("Page.reload", {"ignoreCache": True})
    expect(page.get_by_role("heading", level=1)).to_have_text("Found")
    page.evaluate("async () => { await (await navigator.serviceWorker.ready).unregister(); caches.delete('sign-in') }")
    tab = page.context.new_page()
    page.close()
    tab.goto("/issues?q=found")
    expect(tab.get_by_role("link", name="Found")).to_be_visible()


def test_after_a_new_token_a_page_says_that_it_is_signed_out_and_catches_up(process, visit):
    page = visit(process.up("--port", port := free_port()), expected=["ERR_", "401"])
    process.crash()
    process.home.token.unlink()
    process.up("--port", port).create(None, "Made meanwhile")
    expect(page.locator("#signed-out")).to_be_visible()
    expect(page.locator("#offline")).to_be_hidden()
    tab = page.context.new_page()
    assert tab.goto("/").status == 401
    tab.goto(process.post("sign-in-links")["url"])
    tab.wait_for_url("/")
    tab.close()
    expect(page.get_by_role("link", name="Made meanwhile")).to_be_visible()
    expect(page.locator("#signed-out")).to_be_hidden()


def test_a_window_without_service_workers_says_so(server, browser):
    with browser.new_context() as context:
        context.add_init_script("delete Navigator.prototype.serviceWorker")
        page = context.new_page()
        page.goto(server.post("sign-in-links")["url"])
        expect(page.get_by_role("alert")).to_contain_text("service workers")
