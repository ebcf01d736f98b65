"""The inbox, and the `notify` command."""

import json


def test_items_are_read_archived_and_retried(server, puppets, repo):
    issues = [server.create(), server.create(), server.create(directory=repo), server.create()]
    for issue in issues[:3]:
        puppets.next(issue).fail("Invalid API key", api_error_status=401)
        server.settled(issue)
    puppets.next().complete("Have a look.")
    server.settled(issues[3])
    assert server.inbox() == [*["task_failed"] * 3, "review"]
    assert "Have a look." in server.cli("inbox", "read", 4).stdout
    server.cli_json("inbox", "archive", 1)
    assert (server.get("status")["unread"], server.cli_json("inbox", "list", "--archived")["total"]) == (2, 1)
    server.refusal(404, "POST", "inbox/archive", {"ids": [2, 99]})
    repo.rename(repo.with_name("moved"))
    done = server.cli("inbox", "retry-all")
    assert (done.returncode, done.stdout, "T-3: " in done.stderr) == (1, "Queued T-5.\n", True)
    assert puppets.next().issue == issues[1]
    server.update(issues[3], status="done")
    assert [item["id"] for item in server.get("inbox")["items"]] == [3]


def test_limits_and_spent_budgets_are_told_once(server, puppets):
    server.configure(
        agents={"a": puppets.agent(on_limit="wait"), "b": puppets.agent("codex", budget={"runs_per_day": 2})}
    )
    issues = server.create("a"), server.create("b"), server.create("b")
    puppets.next(issues[0]).fail("You've hit your usage limit. Try again in 2 hours.")
    server.ended("T-1")
    for issue in issues[1:]:
        server.post(f"tasks/{puppets.next(issue).task}/cancel")
    assert server.inbox() == ["usage_limit", "budget"]


def test_notify_gets_each_item_and_a_stuck_one_holds_up_nothing(server, puppets):
    notify = f"MULTICA_TASK_ID= MULTICA_TOKEN= MULTICA_AGENT_NAME= exec {puppets.program}"
    server.configure(agents={"a": {"provider": "command", "command": ["true"]}}, inbox={"notify": notify})
    calls = []
    for title in ("$(touch x)", "Second"):
        server.settled(server.create(title=title))
        calls.append(puppets.next())
    assert [json.loads(call.prompt) for call in calls] == server.get("inbox")["items"][::-1]
    server.advance(60)
    assert not any(call.responds() for call in calls)


def test_a_broken_notify_is_logged_and_a_crash_leaves_none_running(process, puppets):
    agents = {"a": {"provider": "command", "command": ["true"]}}
    process.configure(agents=agents, inbox={"notify": ["no-such-program"]})
    process.settled(process.up().create())
    assert "could not start" in process.process.stderr.readline()
    process.configure(
        agents=agents, inbox={"notify": f"MULTICA_TASK_ID= MULTICA_TOKEN= MULTICA_AGENT_NAME= exec {puppets.program}"}
    )
    process.create()
    call = puppets.next()
    process.crash()
    assert call.responds()
    process.up()
    assert not call.alive
