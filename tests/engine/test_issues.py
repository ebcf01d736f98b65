"""What starts a task, and what a task does to its issue."""

import sqlite3
from contextlib import closing

import pytest


def test_a_run_carries_its_issue_to_review_and_posts_the_answer(server, puppets):
    issue = server.create()
    run = puppets.next()
    assert (issue, server.status(issue), server.statuses(issue)) == ("MUL-1", "in_progress", ["running"])
    run.complete("Fixed it.", usage={"input_tokens": 7, "output_tokens": 3, "cache_read_input_tokens": 5})
    task = server.ended(run.task)
    assert (task["status"], task["output"], task["trigger"]) == ("completed", "Fixed it.", "assignment")
    assert [step["status"] for step in task["history"]] == ["queued", "dispatched", "running", "completed"]
    stamps = [task[key] for key in ("created_at", "dispatched_at", "started_at", "completed_at")]
    assert [step["at"] for step in task["history"]] == stamps
    assert task["usage"].items() >= {"input_tokens": 7, "output_tokens": 3, "cache_read_tokens": 5}.items()
    assert (server.status(issue), server.comments(issue)) == ("in_review", [("a", "Fixed it.")])


@pytest.mark.parametrize("fields", [{"status": "backlog"}, {"start": False}, {"assignee": None}])
def test_creating_queues_nothing_in_backlog_or_when_told_not_to(server, fields):
    assert server.tasks(server.create(**fields)) == []


def test_assigning_queues_a_task_unless_in_backlog_or_told_not_to(server):
    plain, parked, held = server.create(None), server.create(None, status="backlog"), server.create(None)
    server.update(plain, assignee="a")
    server.update(parked, assignee="a")
    server.update(held, assignee="a", start=False)
    assert [len(server.tasks(issue)) for issue in (plain, parked, held)] == [1, 0, 0]
    server.update(held, assignee="a", title="Saved from a form")
    assert server.tasks(held) == []
    server.update(held, assignee="a", start=True)
    assert len(server.tasks(held)) == 1


@pytest.mark.parametrize(
    ("status", "queued"),
    [("todo", 1), ("in_progress", 1), ("in_review", 1), ("blocked", 1), ("done", 0), ("cancelled", 0)],
)
def test_leaving_backlog_queues_a_task_unless_the_issue_closes(server, status, queued):
    issue = server.create(status="backlog")
    server.update(issue, status=status)
    assert len(server.tasks(issue)) == queued


@pytest.mark.parametrize("change", [{"assignee": "b"}, {"assignee": None}, {"status": "cancelled"}])
def test_reassigning_or_changing_status_stops_no_run(server, puppets, change):
    issue = server.create()
    run = puppets.next()
    server.update(issue, **change)
    run.complete()
    assert server.ended(run.task)["status"] == "completed"


def test_a_status_that_a_person_set_during_the_run_stays(server, puppets):
    issue = server.create()
    run = puppets.next()
    server.update(issue, status="done")
    run.complete()
    server.ended(run.task)
    assert server.status(issue) == "done"


def test_deleting_an_issue_cancels_its_tasks_and_keeps_their_record(server, puppets):
    issue = server.create()
    run = puppets.next().begin()
    server.comment(issue)
    server.call("DELETE", f"issues/{issue}")
    assert [server.ended(task)["status"] for task in ("T-1", "T-2")] == ["cancelled", "cancelled"]
    assert not run.alive
    server.refusal(404, "GET", f"issues/{issue}")
    assert server.create(None) == "MUL-2"


def test_removing_an_agent_cancels_its_tasks_alone(server, puppets):
    mine, theirs = server.create("a"), server.create("b")
    run = puppets.next(mine)
    server.comment(mine)
    server.call("DELETE", "agents/a")
    server.ended(run.task)
    assert (server.statuses(mine), server.statuses(theirs)) == (["cancelled", "cancelled"], ["running"])


def test_an_agent_missing_from_the_file_leaves_its_tasks_waiting(server, puppets):
    server.post("runtime/pause")
    issue = server.create("a")
    server.configure(agents={"b": puppets.agent()})
    server.post("runtime/resume")
    server.advance(5 * 3600)
    (task,) = server.tasks(issue)
    assert task["status"] == "queued"
    assert "a is missing from" in task["waiting_reason"]
    server.configure(agents={"a": puppets.agent()})
    server.advance(15)
    assert puppets.next().issue == issue


def test_every_kind_of_unstarted_task_can_be_cancelled(server, puppets, repo):
    holder = server.create(directory=repo)
    server.comment(holder)
    server.create(directory=repo)
    server.create(start_at="2100-01-01T00:00:00Z")
    tasks = ("T-2", "T-3", "T-4")
    assert [server.task(task)["status"] for task in tasks] == ["queued", "waiting_local_directory", "deferred"]
    for task in tasks:
        cancelled = server.post(f"tasks/{task}/cancel")
        assert (cancelled["status"], cancelled["failure_reason"]) == ("cancelled", "cancelled")
    assert server.status(holder) == "in_progress"


def test_a_cancel_is_immediate_but_the_hold_lasts_until_the_processes_are_gone(server, puppets, repo):
    first, second = server.create(directory=repo), server.create(directory=repo)
    run = puppets.next()
    run.ignore_sigterm()
    assert server.post(f"tasks/{run.task}/cancel")["status"] == "cancelled"
    assert (server.status(first), server.statuses(second)) == ("todo", ["waiting_local_directory"])
    run.conclude("Too late.", usage={"input_tokens": 9, "output_tokens": 1})
    server.advance(5)
    assert puppets.next().issue == second
    assert not run.alive
    task = server.task(run.task)
    assert (task["status"], task["output"], task["usage"]["input_tokens"]) == ("cancelled", None, 9)
    assert (server.comments(first), server.get("inbox")["total"], len(server.tasks(first))) == ([], 0, 1)


def test_a_finished_outcome_never_changes(server, puppets):
    server.create()
    puppets.next().complete()
    task = server.ended("T-1")
    assert server.post("tasks/T-1/cancel") == task
    with closing(sqlite3.connect(server.home.database)) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute("UPDATE tasks SET output = 'changed'")


@pytest.mark.parametrize(
    ("before", "during"), [("blocked", "in_progress"), ("in_review", "in_progress"), ("done", "done")]
)
def test_a_starting_run_moves_an_open_issue_to_in_progress(server, puppets, before, during):
    issue = server.create(status=before, start=False)
    server.comment(issue)
    puppets.next()
    assert server.status(issue) == during


def test_a_run_of_another_agent_than_the_assignee_does_not_start_the_issue(server, puppets):
    server.post("runtime/pause")
    issue = server.create("b", start=False)
    server.comment(issue, "@a have a look.")
    server.post("runtime/resume")
    assert puppets.next().env["MULTICA_AGENT_NAME"] == "a"
    assert server.status(issue) == "todo"


def test_review_waits_for_the_last_active_task(server, puppets):
    issue = server.create()
    first = puppets.next()
    server.comment(issue)
    first.complete()
    second = puppets.next()
    assert server.status(issue) == "in_progress"
    second.complete()
    server.settled(issue)
    assert server.status(issue) == "in_review"


def test_review_waits_for_sub_issues_whose_end_wakes_the_parent(server, puppets):
    parent = server.create()
    first = puppets.next()
    child = server.call("POST", "issues", {"title": "Part", "assignee": "b"}, token=first.token)["id"]
    first.complete()
    part = puppets.next(child)
    assert (server.status(parent), part.cwd) == ("in_progress", first.cwd)
    part.complete()
    second = puppets.next(parent)
    assert f"{child} (Part) is now in_review" in second.prompt
    second.complete()
    server.settled(parent)
    assert server.status(parent) == "in_review"


def test_runs_that_create_sub_issues_stop_at_the_cap(server, puppets):
    server.configure(runtime={"max_chain_runs": 3}, agents={"a": puppets.agent()})
    server.create()
    run = puppets.next()
    children = [server.call("POST", "issues", {"title": "Part", "assignee": "a"}, token=run.token) for _ in range(3)]
    assert [len(server.tasks(child["id"])) for child in children] == [1, 1, 0]
    assert [item["kind"] for item in server.get("inbox")["items"]] == ["chain_limit"]


def test_a_parent_cannot_be_its_own_descendant(server):
    top = server.create(None)
    bottom = server.create(None, parent=server.create(None, parent=top))
    assert "cycle" in server.refusal(400, "PUT", f"issues/{top}", {"parent": bottom})


def test_a_final_failure_tells_the_person_and_queues_nothing(server, puppets):
    issue = server.create(title="Port it")
    puppets.next().fail("Invalid API key", api_error_status=401)
    (task,) = server.settled(issue)
    assert (task["failure_reason"], task["error"]) == ("agent_error.provider_auth_or_access", "Invalid API key")
    ((author, content),), (item,) = server.comments(issue), server.get("inbox")["items"]
    assert (author, item["issue_id"], item["task_id"], item["body"]) == ("system", issue, task["id"], content)
    assert all(part in content for part in (task["failure_reason"], task["advice"], task["error"]))
    assert server.status(issue) == "todo"


def test_an_answer_that_the_run_already_posted_is_not_repeated(server, puppets):
    issue = server.create()
    run = puppets.next()
    server.call("POST", f"issues/{issue}/comments", {"content": "All  done.\n"}, token=run.token)
    run.complete("All done.")
    assert len(server.settled(issue)) == len(server.comments(issue)) == 1


def test_a_run_that_blocks_its_issue_fails_and_the_issue_stays_blocked(server, puppets):
    issue = server.create()
    run = puppets.next()
    server.call("PUT", f"issues/{issue}", {"status": "blocked"}, token=run.token)
    run.complete("Which database?")
    assert [task["failure_reason"] for task in server.settled(issue)] == ["agent_blocked"]
    assert (server.status(issue), server.comments(issue)[0]) == ("blocked", ("a", "Which database?"))
    assert server.get("inbox")["items"][0]["kind"] == "agent_blocked"


def test_a_note_wakes_nobody(server):
    issue = server.create(start=False)
    assert server.comment(issue, "/note for myself")["woke"] == []
    assert server.tasks(issue) == []
    assert server.comment(issue, "/notes is the folder")["woke"] == ["a"]
