"""Issues that start only after others."""

import pytest


def test_an_issue_starts_when_all_its_predecessors_are_ready_and_loses_no_comment(server, puppets):
    first, second = server.create(), server.create(None)
    last = server.cli_json("issue", "create", "--title", "x", "--assignee", "b", "--after", first, "--after", second)
    assert last["waiting_for"] == [first, second]
    assert server.comment(last["id"], "Mind the gap.")["woke"] == []
    assert "waits for" in server.refusal(409, "POST", f"issues/{last['id']}/rerun")
    puppets.next(first).complete()
    server.settled(first)
    assert server.tasks(last["id"]) == []
    server.update(second, status="done")
    assert "Mind the gap." in puppets.next(last["id"]).prompt


def test_a_failed_predecessor_keeps_it_waiting_until_a_retry_completes(server, puppets):
    first = server.create()
    second = server.create(after=first)
    puppets.next().fail("Invalid API key", api_error_status=401)
    server.settled(first)
    server.down()
    assert server.up().tasks(second) == []
    server.post("tasks/T-1/retry")
    puppets.next(first).complete()
    assert puppets.next().issue == second


def test_a_long_line_is_not_cut_by_the_cap_on_chains(server):
    server.configure(runtime={"max_chain_runs": 2}, agents={"a": {"provider": "command", "command": ["true"]}})
    text = "".join(f"- [ ] Step {number}\n" for number in range(6))
    *_, last = server.post("issues/import", text=text, assignee="a", in_order=True)
    server.until(lambda: server.status(last["id"]) == "in_review")
    assert [task["issue_id"] for task in server.get("tasks")["tasks"]] == [f"MUL-{n}" for n in range(6, 0, -1)]


@pytest.mark.parametrize("loss", ["cancelled", "deleted", "cancelled before"])
def test_a_lost_predecessor_blocks_it_and_says_how_to_go_on(server, puppets, loss):
    first = server.create(None, status="cancelled" if "before" in loss else "todo")
    second = server.create(after=[first])
    if loss == "deleted":
        server.call("DELETE", f"issues/{first}")
    else:
        server.update(first, status="cancelled")
    assert (server.status(second), server.inbox(), server.tasks(second)) == ("blocked", ["dependency_blocked"], [])
    assert "--after '' --start" in server.comments(second)[0][1]
    server.cli_json("issue", "update", second, "--after", "", "--start")
    assert puppets.next().issue == second
    assert (len(server.tasks(second)), server.inbox()) == (1, [])


def test_a_predecessor_added_later_holds_a_queued_task_back(server, puppets):
    server.post("runtime/pause")
    first, second = server.create(None), server.create()
    server.update(second, after=first)
    server.post("runtime/resume")
    assert server.holders() == []
    server.update(first, status="in_review")
    assert puppets.next().issue == second


def test_a_dependant_keeps_its_start_time_and_stays_in_the_backlog(server):
    first = server.create(None)
    timed, parked = server.create(after=first, start_at="2100-01-01T00:00:00Z"), server.create(after=first)
    server.update(parked, status="backlog")
    server.update(first, status="done")
    assert (server.statuses(timed), server.statuses(parked)) == (["deferred"], [])


def test_a_cycle_is_refused_through_parents_too(server):
    top = server.create(None)
    child = server.create(None, parent=top)
    later = server.create(None, after=top)
    for issue, change in [
        (top, {"after": top}),
        (top, {"after": later}),
        (child, {"after": later}),
        (later, {"parent": child}),
    ]:
        assert "cycle" in server.refusal(400, "PUT", f"issues/{issue}", change)
    assert "cycle" in server.refusal(400, "POST", "issues", {"title": "x", "parent": top, "after": top})
    assert (server.get("issues")["total"], server.update(top, after=child)["after"]) == (3, [child])


@pytest.mark.parametrize("status", ["cancelled", "todo"])
def test_a_predecessor_that_is_no_longer_ready_takes_the_task_out_of_the_queue(server, puppets, status):
    server.post("runtime/pause")
    first = server.create(None, status="in_review")
    second = server.create(after=first)
    server.update(first, status=status)
    server.post("runtime/resume")
    assert server.statuses(second) == ["cancelled"]
    server.update(first, status="done")
    assert puppets.next().issue == second
