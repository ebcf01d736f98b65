"""The guard, bad input, paging and the description."""

import json
import re
import sqlite3
import stat
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

TASK_FIELDS = (
    "id issue_id agent trigger status attempt max_attempts parent_task_id failure_reason error output session_id "
    "work_dir waiting_reason resets_at usage created_at dispatched_at started_at completed_at"
)


def test_every_route_needs_a_token(server):
    for path, operations in server.get("openapi.json")["paths"].items():
        for method in operations if path.startswith("/api/") else ():
            server.refusal(401, method.upper(), re.sub(r"{\w+}", "1", path), token="wrong")
    server.refusal(401, "POST", "/mcp", headers={"Authorization": ""})
    server.refusal(401, "GET", "/", headers={"Authorization": "Bearer é"})


def test_the_home_and_token_are_private(server):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (server.home.root, server.home.token)]
    assert (modes, server.url.rpartition(":")[0]) == ([0o700, 0o600], "http://127.0.0.1")


@pytest.mark.parametrize("name", ["other.example", "127.0.0.1.other.example", "localhost@other.example"])
def test_a_foreign_host_or_origin_is_refused(server, name):
    both = {"Host": name, "Origin": f"http://{name}"}
    for path in ("issues", "events", "/nowhere"):
        server.refusal(403, "GET", path, headers=both)
    for origin in (f"http://{name}", "null", "http://127.0.0.1:1"):
        server.refusal(403, "POST", "issues", {"title": "x"}, headers={"Origin": origin})
    assert server.get("issues")["total"] == 0
    assert server.call("POST", "issues", {"title": "x"}, headers={"Origin": server.url})


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"{", "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        (b'{"title": "\\ud83d"}', "not valid JSON"),
        (b'{"title": 1e999}', "title|JSON"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(b'{"title": ' + b"[" * 600 + b"]" * 600 + b"}", "title: expected text", id="deep value"),
        (b"[]", "expected a table"),
        (b"", "'title' is missing"),
        ({"title": "  "}, "title: it is empty"),
        ({"title": "x" * 501}, "title: expected text of length <= 500"),
        ({"title": 5}, "title: expected text, not 5"),
        ({"title": "x", "asignee": "a"}, "Did you mean 'assignee'"),
        ({"title": "x", "assignee": "nobody"}, "no agent 'nobody'. Use one of: a, b"),
        ({"title": "x", "priority": "hihg"}, "Did you mean 'high'"),
        ({"title": "x", "project": "p"}, "no project 'p'"),
        ({"title": "x", "parent": "MUL-9"}, "parent: There is no issue MUL-9"),
        ({"title": "x", "start_at": "2027-01-01T10:00:00"}, "start_at: expected an RFC 3339 time"),
        ({"title": "x", "start_at": "9999-12-31T23:59:59-23:00"}, "out of range"),
        ({"title": "x", "directory": "/" + "x" * 4000}, "does not exist"),
    ],
)
def test_a_wrong_body_is_explained_and_changes_nothing(server, body, complaint):
    assert re.search(complaint, server.refusal(400, "POST", "issues", body))
    assert (server.get("issues")["total"], server.create(None)) == (0, "MUL-1")


def test_a_refused_change_is_not_half_made(server):
    issue = server.create(None)
    before = server.get(f"issues/{issue}")
    server.refusal(400, "PUT", f"issues/{issue}", {"title": "New", "status": "done", "assignee": "nobody"})
    assert server.get(f"issues/{issue}") == before


def test_a_body_may_have_two_mib_and_a_byte_order_mark(server):
    assert server.call("POST", "issues", b'\xef\xbb\xbf{"title": "x", "description": "%s"}' % (b"y" * 2_000_000))
    assert "2 MiB" in server.refusal(413, "POST", "issues", b" " * (5 << 20), headers={"Connection": "close"})


@pytest.mark.parametrize(
    ("status", "method", "path"),
    [
        (404, "GET", "issues/MUL-9"),
        (404, "GET", "issues/MUL-9/comments"),
        (404, "GET", "issues/%00/task-runs"),
        (404, "GET", "issues/" + "9" * 30),
        (404, "POST", "tasks/T-9/cancel"),
        (404, "GET", "tasks/MUL-1/messages"),
        (404, "GET", "agents/nobody"),
        (404, "GET", "nothing"),
        (405, "PATCH", "issues"),
        (400, "GET", "issues?limit=0"),
        (400, "GET", "issues?offset=" + "9" * 30),
        (400, "GET", "issues?state=todo"),
        (400, "GET", "tasks?status=sleeping"),
    ],
)
def test_a_wrong_address_is_refused_in_the_same_format(server, status, method, path):
    server.refusal(status, method, path)


def test_names_are_read_as_people_type_them(server):
    issue = server.post("issues", title=" Two\n lines ", assignee="@A", priority="HIGH", status="Backlog")
    assert [issue[key] for key in ("title", "assignee", "priority", "status")] == ["Two lines", "a", "high", "backlog"]
    assert server.get("issues/mul-1") == server.get("issues/1") == issue


def test_text_stays_text(server):
    text = "'); DROP TABLE issues; -- \0 <b> 🙂"
    issue = server.create(None, description=text)
    assert (server.get(f"issues/{issue}")["description"], server.comment(issue, text)["content"]) == (text, text)


def test_lists_filter_and_page(server):
    server.post("runtime/pause")
    for number in range(5):
        server.create("ab"[number % 2])
    page = server.get("issues?assignee=a&limit=2&offset=1")
    assert ([issue["id"] for issue in page["issues"]], page["total"]) == (["MUL-3", "MUL-1"], 3)
    page = server.get("tasks?agent=b&status=queued&limit=1")
    assert ([task["id"] for task in page["tasks"]], page["total"]) == (["T-4"], 2)
    assert page["tasks"][0].keys() >= set(TASK_FIELDS.split())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", page["tasks"][0]["created_at"])


def test_a_reply_names_a_comment_of_the_same_issue(server):
    one, other = server.create(None), server.create(None)
    first = server.comment(one)["id"]
    assert server.post(f"issues/{one}/comments", content="Yes.", parent_id=first)["parent_id"] == first
    server.refusal(400, "POST", f"issues/{other}/comments", {"content": "Yes.", "parent_id": first})


def test_a_transcript_is_given_whole_or_in_part(server):
    server.configure(agents={"a": {"provider": "command", "command": ["seq", "1200"]}})
    server.settled(server.create())
    assert [message["content"] for message in server.messages("T-1")] == [str(n) for n in range(1, 1201)]
    assert [message["seq"] for message in server.get("tasks/T-1/messages?since=998&limit=2")] == [999, 1000]
    assert server.get("tasks/T-1/messages?since=5000") == []


def test_the_description_refers_only_to_what_it_defines(server):
    description = server.get("openapi.json")
    assert set(re.findall(r"schemas/([\w.]+)", str(description))) <= description["components"]["schemas"].keys()
    assert "201" in description["paths"]["/api/issues"]["post"]["responses"]


PILOT = {"name": "p", "assignee": "a", "prompt": "Go."}
SCRIPTED = {"name": "c.d", "provider": "scripted"}
FAULTS = [
    ("issues", {}, "title"),
    ("issues", {"title": " "}, "title"),
    ("issues", {"title": "T", "priority": "soon"}, "priority"),
    ("issues", {"title": "T", "assignee": "nobody"}, "assignee"),
    ("issues", {"title": "T", "directory": "/no/such"}, "directory"),
    ("issues", {"title": "T", "project": "none"}, "project"),
    ("issues", {"title": "T", "after": ["MUL-9"]}, "after"),
    ("issues", {"title": "T", "after": [1]}, "after[0]"),
    ("issues", {"title": "T", "colour": "red"}, None),
    ("agents", SCRIPTED | {"name": "no name"}, "name"),
    ("agents", SCRIPTED | {"name": "a"}, "name"),
    ("agents", SCRIPTED | {"name": "A"}, "name"),
    ("agents", SCRIPTED | {"budget": {"runs_per_day": 0}}, "budget.runs_per_day"),
    ("agents", SCRIPTED | {"env": {"A=B": "c"}}, "env"),
    ("agents", SCRIPTED | {"model": "big"}, "model"),
    ("agents", SCRIPTED | {"provider": "command"}, "command"),
    ("squads", {"name": "s", "leader": "nobody"}, "leader"),
    ("projects", {"name": "p", "path": "/no/such"}, "path"),
    ("autopilots", PILOT | {"cron": "daily"}, "cron"),
    ("autopilots", PILOT | {"cron": "@daily", "timezone": "Paris"}, "timezone"),
    ("autopilots", PILOT | {"watch": ["*.md"]}, "watch"),
    ("skills", {"source": "/no/such"}, "source"),
]


def test_an_error_names_the_field_at_fault(server):
    answers = [server.request("POST", path, body) for path, body, _ in FAULTS]
    assert [(status // 100, answer.get("field")) for status, answer in answers] == [(4, field) for *_, field in FAULTS]


@pytest.mark.parametrize(("path", "key"), [("issues/MUL-1", "description"), ("agents/a", "instructions")])
def test_of_two_changes_to_one_version_that_wait_for_the_database_one_is_refused(server, path, key):
    server.create(None)
    seen = {"If-Match": f'"{server.get(path)["version"]}"'}
    with closing(sqlite3.connect(server.home.database)) as db, ExitStack() as stack:
        db.execute("BEGIN IMMEDIATE")
        sent = [stack.enter_context(closing(HTTPConnection(server.url.removeprefix("http://")))) for _ in "12"]
        for text, connection in zip(("Mine.", "Theirs."), sent, strict=True):
            headers = {"Authorization": f"Bearer {server.home.token.read_text()}", **seen}
            connection.request("PUT", f"/api/{path}", json.dumps({key: text}), headers)
        server.get(path)  # by its answer, both have been read
        db.rollback()
        assert sorted(stack.enter_context(each.getresponse()).status for each in sent) == [200, 409]
