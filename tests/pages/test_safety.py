"""Signing in, and what a page may load or run."""

import hmac
import os
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from multica_local.server.pages.markdown import markdown
from tests.pages.browser_helpers import signed_in

HOSTILE = """<img src=x onerror="document.title=1"><script>document.title=1</script>"'><b id=planted>{{ 7*7 }}"""


def fetch(server, path, method="GET", **headers):
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request(method, path.removeprefix(server.url), headers={"Accept": "text/html", **headers})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def test_a_link_works_once_and_leaves_nothing_in_the_address_or_history(server, browser):
    link = server.cli("open", "--no-open").stdout.strip()
    assert server.home.token.read_text() not in link
    page = signed_in(browser, link)
    with page.context:
        history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
        assert [entry["url"] for entry in history] == ["about:blank", f"{server.url}/"]
        assert list(page.evaluate("document.cookie.match(/\\w+(?==)/g)")) == ["multica_zone"]
    status, headers, text = fetch(server, link)
    assert (status, headers["set-cookie"]) == (401, None)
    assert "multica-local open" in text


def test_a_link_expires_and_leads_only_to_our_pages(server):
    link = server.post("sign-in-links")["url"]
    assert fetch(server, f"{link}&to=//other.example")[0] == 400
    server.advance(15 * 60)
    assert fetch(server, link)[0] == 401
    assert server.cli_json("open", "t1")["url"].endswith("&to=/tasks/T-1")


def test_pages_need_the_key_and_the_cookie_of_0_1_0_opens_nothing(server, puppets):
    _, headers, text = fetch(server, server.post("sign-in-links")["url"])
    assert headers["set-cookie"] is None
    key = "Bearer " + re.search(r'data-key="(\w+)"', text)[1]
    name, value = (
        hmac.new(server.home.token.read_text().strip().encode(), purpose, "sha256").hexdigest()
        for purpose in (b"browser name", b"browser cookie")
    )
    for refused in ({}, {"Cookie": f"multica_{name[:8]}={value}"}, {"Authorization": f"Bearer {value}"}):
        assert fetch(server, "/", **refused)[0] == fetch(server, "/api/issues", **refused)[0] == 401
    status, headers, _ = fetch(server, "/", Authorization=key)
    assert status == 200
    assert {"default-src 'none'", "frame-ancestors 'none'"} < set(headers["content-security-policy"].split("; "))
    assert fetch(server, "/", Authorization=key, Host="other.example")[0] == 403
    as_run = {"Authorization": f"Bearer {puppets.next(server.create()).token}"}
    assert fetch(server, "/queue", **as_run)[0] == fetch(server, "/api/sign-in-links", "POST", **as_run)[0] == 403


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_up_opens_the_browser_signed_in(process, tmp_path, flags):
    os.mkfifo(opened := tmp_path / "opened")
    with process.start_cli("up", "--port", 0, *flags, env={"BROWSER": f"sh -c 'echo $0 > {opened}'"}) as up:
        link = opened.read_text().strip()
        assert fetch(process, link)[0] == 200
        process.cli("down")
        assert link not in "".join(up.communicate())


def test_text_stays_text_on_every_page(server, page, puppets, tmp_path):
    (folder := tmp_path / HOSTILE.replace("/", "")).mkdir()
    issue = server.create(title=HOSTILE, description=HOSTILE, directory=folder)
    run = puppets.next()
    run.say(HOSTILE)
    run.emit(type="assistant", message={"content": [{"type": "thinking", "thinking": HOSTILE}]})
    call = {"type": "tool_use", "id": HOSTILE, "name": HOSTILE, "input": {HOSTILE: HOSTILE}}
    run.emit(type="assistant", message={"content": [call]})
    run.close_call(HOSTILE, HOSTILE)
    run.fail(HOSTILE, permission_denials=[{"tool_name": HOSTILE, "tool_input": HOSTILE}])
    server.settled(issue)
    server.comment(issue, f"/note {HOSTILE}")
    server.create(title=HOSTILE)
    server.post("autopilots", name="auto", assignee="a", prompt=HOSTILE, title=HOSTILE[:80])
    paths = f"/ /issues /issues/{issue} /tasks/T-1 /tasks/T-1/prompt /queue /inbox /usage /autopilots/auto"
    for path in paths.split():
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<b id=planted>{{ 7*7 }}")
        expect(page.locator("#planted, main img, main script")).to_have_count(0)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("![a](http://127.0.0.1:9/x.png)", '<a href="http://127.0.0.1:9/x.png" {rel}>Image: a</a>'),
        ("[a](javascript:alert(1))", "[a](javascript:alert(1))"),
        ("[a](/api/doctor) [b](//other.example)", "<a {rel}>a</a> <a {rel}>b</a>"),
        ("See MUL-1, `MUL-2` and UTF-8.", 'See <a href="/issues/MUL-1" {rel}>MUL-1</a>, <code>MUL-2</code> and UTF-8.'),
        ('"http://a.example/?b&c".', '"<a href="http://a.example/?b&amp;c" {rel}>http://a.example/?b&amp;c</a>".'),
        ("[MUL-1](http://a.example)", '<a href="http://a.example" {rel}>MUL-1</a>'),
    ],
)
def test_markdown_runs_and_loads_nothing(text, html):
    assert markdown(text) == f"<p>{html}</p>\n".format(rel='rel="noopener noreferrer"')
