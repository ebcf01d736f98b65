"""Waiting work where two rules meet: closed issues, inherited predecessors, start times and several workspaces."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.store import tasks
from multica_local.work import issue_creation, retries
from multica_local.work.requests import NewIssue
from tests.support.played_engine import PlayedEngine


@pytest.fixture
def server(stopped, puppets):
    stopped.configure(
        runtime={"idle_watchdog": 0, "queued_timeout": 0},
        agents={name: puppets.agent() for name in "ab"},
        autopilots={"auto": {"assignee": "a", "prompt": "Do the rounds."}},
    )
    return stopped.up()


@pytest.fixture
def paused(server):
    server.post("runtime/pause")
    return server


@pytest.fixture
def later():
    return (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")


def field(server, issue, name):
    return server.get(f"issues/{issue}")[name]


def told(server):
    return sorted(item["issue_id"] for item in server.get("inbox")["items"] if item["kind"] == "dependency_blocked")


def pending(server):
    return [issue["id"] for issue in server.get("issues?waiting=true")["issues"]]


def finish(server, run):
    run.complete("Done.")
    server.ended(run.task)


def lose_network(server, run):
    run.lose_network()
    server.ended(run.task)


def test_cancelling_a_mention_keeps_the_start_time_of_an_assignee_that_waits_for_a_predecessor(server, later):
    first = server.create(None)
    issue = server.create(after=first, start_at=later)
    server.comment(issue, "@b have a look.")
    server.post("tasks/T-1/cancel")
    server.update(first, status="done")
    assert (server.statuses(issue), server.tasks(issue)[-1]["due_at"]) == (["cancelled", "deferred"], later)


def test_a_start_time_that_is_called_off_passes_over_a_closed_sub_issue(server, later):
    top = server.create(None, start_at=later)
    middle = server.create(None, parent=top, status="done")
    child = server.create(parent=middle)
    server.update(top, status="cancelled")
    assert [field(server, each, "start_at") for each in (top, middle, child)] == [None, None, later]
    assert server.statuses(child) == ["deferred"]


@pytest.mark.parametrize("status", ["done", "cancelled"])
def test_a_comment_on_a_closed_issue_is_answered_and_its_predecessor_holds_it_again_once_open(server, puppets, status):
    first = server.create(None)
    issue = server.create(after=first)
    server.update(issue, status=status)
    assert server.comment(issue)["woke"] == ["a"]
    finish(server, puppets.next(issue))
    assert server.update(issue, status="todo")["waiting_for"] == [first]


@pytest.mark.parametrize(("before", "after"), [("done", "todo"), ("cancelled", "in_progress"), ("backlog", "blocked")])
def test_the_item_about_an_answer_on_a_parked_issue_goes_with_that_status(server, puppets, before, after):
    issue = server.create(status=before, start=False)
    server.comment(issue)
    finish(server, puppets.next(issue))
    assert server.inbox() == ["review"]
    server.update(issue, status=after, start=False)
    assert server.inbox() == []


@pytest.mark.parametrize("way", ["after", "new sub-issue", "moved sub-issue"])
def test_a_sub_issue_starts_once_the_predecessor_that_it_inherits_comes_to_wait_for_it(paused, way):
    first = paused.create(None)
    child = paused.create(parent=paused.create(None, after=first))
    assert paused.statuses(child) == []
    match way:
        case "after":
            paused.update(first, after=child)
        case "new sub-issue":
            paused.create(None, parent=first, after=child)
        case "moved sub-issue":
            paused.update(paused.create(None, after=child), parent=first)
    assert paused.statuses(child) == ["queued"]


@pytest.mark.parametrize("way", ["after", "moved away", "deleted"])
def test_a_sub_issue_waits_again_once_the_predecessor_no_longer_waits_for_it(paused, way):
    first, parent = paused.create(None), paused.create(None)
    child = paused.create(parent=parent)
    link = paused.create(None, parent=first, after=child)
    paused.update(parent, after=first)
    assert paused.statuses(child) == ["queued"]
    if way == "deleted":
        paused.call("DELETE", f"issues/{link}")
    else:
        paused.update(link, **({"after": []} if way == "after" else {"parent": None}))
    assert (paused.statuses(child), pending(paused)) == (["cancelled"], [child])


@pytest.mark.parametrize("way", ["sub-issue of a closed parent", "reopened"])
def test_a_start_that_waits_for_a_cancelled_issue_reaches_the_inbox_once(paused, way):
    first = paused.create(None)
    closed = paused.create(after=first)
    issue = closed if way == "reopened" else paused.create(parent=closed)
    paused.update(closed, status="done")
    paused.update(first, status="cancelled")
    paused.update(issue, status="todo")
    paused.update(issue, priority="high")
    assert (told(paused), paused.get("inbox?archived=true")["items"]) == ([issue], [])


@pytest.mark.parametrize("parent_status", ["todo", "done"])
def test_deleting_a_predecessor_blocks_the_sub_issues_that_inherited_it(paused, parent_status):
    first = paused.create(None)
    parent = paused.create(after=first)
    child = paused.create(parent=parent)
    paused.update(parent, status=parent_status)
    paused.call("DELETE", f"issues/{first}")
    assert (paused.status(child), child in told(paused), pending(paused)) == ("blocked", True, [])
    assert (paused.statuses(parent), paused.statuses(child)) == ([], [])
    assert f"issue update {child} --after '' --start" in paused.comments(child)[-1][1]


def test_a_parent_whose_deleted_sub_issue_was_its_predecessor_is_blocked_and_not_left_waiting(paused):
    parent = paused.create(start=False)
    child = paused.create(None, parent=parent)
    paused.update(parent, after=child, start=True)
    paused.call("DELETE", f"issues/{child}")
    assert (paused.status(parent), told(paused), pending(paused), paused.statuses(parent)) == (
        "blocked",
        [parent],
        [],
        [],
    )


def test_a_run_that_fails_after_the_rerun_beside_it_has_ended_is_reported_and_ends_the_firing(server, puppets):
    issue = server.post("autopilots/auto/trigger")["issue_id"]
    first = puppets.next(issue)
    server.post(f"issues/{issue}/rerun")
    finish(server, puppets.next(issue))
    lose_network(server, first)
    assert (server.statuses(issue), server.inbox()) == (["failed", "completed"], ["task_failed"])
    assert server.runs()[0]["status"] == "failed"


def test_an_automatic_retry_does_not_take_a_follow_up_out_of_another_workspace(server, puppets):
    issue = server.create(start=False)
    server.comment(issue, "@b have a look.")
    first = puppets.next(issue)
    server.post(f"issues/{issue}/rerun")
    rerun = puppets.next(issue)
    server.comment(issue, "@b now look at the new one.")
    lose_network(server, first)
    assert puppets.next(issue).cwd == first.cwd
    finish(server, rerun)
    follow_up = puppets.next(issue)
    assert (follow_up.agent, follow_up.cwd) == ("b", rerun.cwd)


def test_a_persons_retry_cuts_short_the_delay_of_a_rerun_that_has_no_session_yet():
    with closing(PlayedEngine()) as engine:
        engine.up({"agents": {"a": {"provider": "scripted"}}}, lambda events: None)
        issue = engine.commit(issue_creation.create, NewIssue(title="x", assignee="a", start=False))
        engine.commit(retries.rerun, issue.id)
        for task_id in (1, 2):
            engine.end(task_id, Outcome(Reason.PROVIDER_NETWORK))
        assert tasks.get(engine.db, 3).status == "deferred"
        engine.commit(retries.retry, issue.id, 2)
        assert (tasks.get(engine.db, 3).status, tasks.get(engine.db, 3).fresh) == ("dispatched", True)
