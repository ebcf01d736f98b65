"""Labels, and one change to several issues."""

import json


def ids(found):
    return [issue["id"] for issue in found["issues"]]


def test_labels_are_set_changed_and_filtered_by(server):
    create = ("issue", "create", "--no-dir", "--title", "Mend it")
    first = server.cli_json(*create, "--label", "Größe", "--label", " needs  care,bug,BUG")
    second = server.cli_json(*create, "--label", "GRÖSSE")
    assert (first["labels"], second["labels"]) == (["bug", "Größe", "needs care"], ["Größe"])
    assert ids(server.cli_json("issue", "list", "--label", "grösse")) == ["MUL-2", "MUL-1"]
    assert ids(server.cli_json("issue", "list", "--label", "Größe", "--label", "bug")) == ["MUL-1"]
    for words, found in (("mend", ["MUL-1"]), ("1", ["MUL-1"]), ("#1", ["MUL-1"]), ("2", [])):
        assert ids(server.cli_json("issue", "search", words, "--label", "bug")) == found
    assert "bug, Größe, needs care" in server.cli("issue", "get", "MUL-1").stdout
    assert ["Größe", "2"] in map(str.split, server.cli("issue", "labels").stdout.splitlines())

    def update(*options):
        return server.cli_json("issue", "update", "MUL-1", *options)["labels"]

    assert update("--add-label", "ui", "--remove-label", "NEEDS CARE") == ["bug", "Größe", "ui"]
    assert update("--priority", "low") == ["bug", "Größe", "ui"]
    assert update("--label", "Bug") == ["Bug"]
    assert update("--label", "") == []
    server.call("DELETE", "issues/MUL-2")
    assert server.get("labels") == []


def test_a_bad_label_is_refused(server):
    for bad in ("x" * 51, "red\x1b[31m", ",".join(map(str, range(101)))):
        server.refusal(400, "POST", "issues", {"title": "x", "labels": bad})
    assert server.get("issues")["total"] == 0


def test_labels_come_from_an_import_and_mcp_and_go_into_an_export(server):
    text = json.dumps([{"title": "One", "labels": [{"id": "x", "name": "area: a, b", "color": "fff"}]}])
    server.post("issues/import", text=text, labels=["tonight"])
    arguments = {"title": "Two", "labels": ["bug"]}
    call = {"name": "create_issue", "arguments": arguments}
    server.call("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    exported = json.loads(server.cli("export").stdout)["issues"]
    assert [issue["labels"] for issue in exported] == [["area: a b", "tonight"], ["bug"]]


def test_a_run_cannot_relabel_or_change_several(server, puppets):
    run = puppets.next(issue := server.create())
    server.refusal(403, "PUT", f"issues/{issue}", {"add_labels": ["mine"]}, token=run.token)
    server.refusal(403, "POST", "issues/update", {"ids": [issue], "status": "todo"}, token=run.token)


def test_several_issues_are_changed_wholly_or_not_at_all(server):
    first, second = server.create(None), server.create(None)
    server.refusal(400, "POST", "issues/update", {"ids": [first, second], "parent": second, "priority": "high"})
    server.refusal(404, "POST", "issues/update", {"ids": [first, "MUL-9"], "priority": "high"})
    assert server.get("issues?priority=high")["total"] == 0
    assert ids(server.cli_json("issue", "update", second, first, "1", "--priority", "high")) == [first, second]
    assert server.get("issues?priority=high")["total"] == 2


def test_a_preview_tells_what_the_change_then_does(server):
    server.post("runtime/pause")
    first = server.create()
    second, third = server.create("b", after=first), server.create("b", after=first)
    change = {"ids": [first, second], "status": "done"}
    preview = server.post("issues/update/preview", **change)
    told = {(effect["kind"], effect["issue_id"], effect["agent"]) for effect in preview["effects"]}
    assert told == {("calls_off", first, "a"), ("queues", third, "b")}
    assert (server.statuses(first), server.statuses(third)) == (["queued"], [])
    assert server.post("issues/update", **change)["effects"] == preview["effects"]
    assert (server.statuses(first), server.statuses(third)) == (["cancelled"], ["queued"])
    assert "MUL-9" in server.post("issues/preview", title="x", after="MUL-9")["refusal"]
