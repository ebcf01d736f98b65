"""The limits on requests to the API."""

import sqlite3
from contextlib import closing

from multica_local.cli import user_input
from multica_local.model import attachments, imports, labels
from multica_local.server import routing
from multica_local.server.api.inbox import Choice
from multica_local.server.api.issues import MOST_COUNTED, Search
from multica_local.server.pages import markdown
from multica_local.store import events, search
from multica_local.work.requests import (
    MOST_CANDIDATES,
    MOST_CHANGED_AT_ONCE,
    NewIssue,
    NewQuestion,
    NewReview,
    NewVerdict,
)
from tests.input.limits.harness import LimitTable, longest, passes

limit, of_pages = PARTS = LimitTable("Requests"), LimitTable("Pages")


@limit("A body", routing.MAX_BODY)
def _(server, size):
    body = b'{"title": "x", "assignee": "a", "description": "'.ljust(size - 2, b"`") + b'"}'
    return server.start().takes("2 MiB", "POST", "issues", body, status=413) and bool(server.settled("MUL-1"))


@limit("Text that the CLI reads from a file or stdin", user_input.LONGEST_TEXT)
def _(server, size):
    (server.folder / "text").write_bytes(b"x" * size)
    with (server.folder / "text").open("rb") as file:
        return passes("2 MiB", user_input.text_from, None, file, False)


@limit("An attachment", attachments.LARGEST)
def _(server, size):
    return server.start().takes("25 MiB", "POST", "attachments?name=x", bytes(size), status=413)


@limit("The attachments of one request", attachments.MOST_AT_ONCE)
def _(server, size):
    ids = [server.start().upload("x", b""), *(server.upload("x", b"") for _ in range(size - 1))]
    return server.takes("length <= 20", "POST", "issues", {"title": "x", "attachments": ids})


@limit("The attachments of an issue or chat, with its comments'", attachments.MOST_ON_ISSUE)
def _(server, size):
    issue, body = server.start().create(None), {"attachments": [server.upload("x", b"")]}
    return all(server.takes("over 200", "POST", f"issues/{issue}/comments", body) for _ in range(size))


@limit("A label", labels.LONGEST)
def _(server, size):
    return server.start().takes("over 50", "POST", "issues", {"title": "x", "labels": "x" * size})


@limit("An issue's labels", labels.MOST)
def _(server, size):
    body = {"title": "x", "labels": ",".join(map(str, range(size)))}
    return server.start().takes("at most 100", "POST", "issues", body)


@limit("An issue's candidates", MOST_CANDIDATES)
def _(server, size):
    body = {"title": "x", "candidates": ["a"] * size, "start": False}
    return server.start().takes("from 2 to 8", "POST", "issues", body)


@limit("The issues changed at once", MOST_CHANGED_AT_ONCE)
def _(server, size):
    return server.start().takes("500", "POST", "issues/update", {"ids": [server.create(None)] * size})


@limit("A title", longest(NewIssue, "title"))
def _(server, size):
    return server.start().takes("length <= 500", "POST", "issues", {"title": "🙂" * size})


@limit("A name or id", longest(NewIssue, "assignee"))
def _(server, size):
    return server.start().takes("length <= 200", "POST", "issues", {"title": "x", "assignee": "a".ljust(size)})


@limit("A path", longest(NewIssue, "directory"))
def _(server, size):
    """No system has a path so long, so the one that fits gets as far as being looked for."""
    error = server.start().refusal(
        400, "POST", "issues", {"title": "x", "directory": f"{server.folder}/".ljust(size, "x")}
    )
    assert "does not exist" in error or "length <= 4096" in error
    return "does not exist" in error


@limit("An issue's predecessors", longest(NewIssue, "after"))
def _(server, size):
    after = [issue["id"] for issue in server.start().post("issues/import", text="- [ ] x\n" * size)]
    return server.takes("length <= 100", "POST", "issues", {"title": "x", "after": after})


@limit("The issues of an import", imports.MOST_ISSUES)
def _(server, size):
    """In their worst shapes: each after the one before, and each inside it."""
    line, nested = "- [ ] x\n" * size, "".join(" " * depth + "- [ ] x\n" for depth in range(size))
    server.start().post("runtime/pause")
    bodies = ({"text": text, "assignee": "a", "in_order": True} for text in (line, nested))
    return any([server.takes("1,000", "POST", "issues/import", body) for body in bodies])  # noqa: C419


@limit("A search", longest(Search, "q"))
def _(server, size):
    return server.start().takes("length <= 1000", "GET", "issues/search?q=" + ("x-" * size)[:size])


@limit("The words of a search", search.MOST_TERMS)
def _(server, size):
    server.start().create(None, "word")
    return server.get(f"issues/search?q={'word+' * (size - 1)}absent")["total"] == 0


@limit("The matches that a search counts", MOST_COUNTED)
def _(server, size):
    server.start().post("issues/import", text="- [ ] word\n" * size)
    total = server.get("issues/search?q=word&limit=10")["total"]
    assert total == MOST_COUNTED
    return total == size


@limit("The comments of a review", longest(NewReview, "comments"))
def _(server, size):
    comments = [{"path": "a", "line": 1, "text": "Why?", "code": "`" * 4000}] * size
    return server.takes("length <= 500", "POST", f"issues/{server.start().create(None)}/review", {"comments": comments})


def _is_asked(server, most, route="ask", **body):
    """Only a run may ask or give a verdict, so a body within the limits gets as far as that refusal."""
    status, answer = server.start().request("POST", f"issues/{server.create(None)}/{route}", body)
    assert status == 403 or f"length <= {most}" in answer["error"]
    return status == 403


@limit("A question", longest(NewQuestion, "question"))
def _(server, size):
    return _is_asked(server, 4000, question="?" * size)


@limit("A question's options", longest(NewQuestion, "options"))
def _(server, size):
    return _is_asked(server, 10, question="Which?", options=["This"] * size)


@limit("A verdict's summary", longest(NewVerdict, "summary"))
def _(server, size):
    return _is_asked(server, 20_000, "verdict", verdict="approve", summary="!" * size)


@limit("A verdict's findings", longest(NewVerdict, "comments"))
def _(server, size):
    return _is_asked(server, 100, "verdict", verdict="approve", comments=[{"path": "a", "line": 1, "text": "?"}] * size)


@limit("The inbox items named at once", longest(Choice, "ids"))
def _(server, size):
    server.settled(server.start().create())
    return server.takes("length <= 10000", "POST", "inbox/read", {"ids": [1] * size})


@limit("The events kept for a stream to resume from", events.KEPT)
def _(server, size):
    server.start().down()
    with closing(sqlite3.connect(server.home.database)) as db, db:
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()
        rows = [(server.clock.now(), '{"type": "config"}')] * size
        db.executemany("INSERT INTO events (at, data) VALUES (?, ?)", rows)
    with server.up().events(f"events?after={last}") as stream:
        return next(stream)["type"] != "reset"


@of_pages("A text shown as Markdown", markdown.LONGEST)
def _(server, size):
    return not markdown.markdown(("*[`<" * size)[:size]).startswith('<pre class="long">')
