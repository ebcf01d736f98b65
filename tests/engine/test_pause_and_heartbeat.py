"""Pause, heartbeat, expiry and stop, on the moved clock."""

from datetime import datetime

import pytest

HOUR = 3600


def test_a_pause_stops_claims_and_lets_runs_go_on(server, puppets):
    running = server.create()
    run = puppets.next()
    assert server.post("runtime/pause")["state"] == "paused"
    waiting = server.create()
    server.comment(running)
    run.complete()
    assert server.ended(run.task)["status"] == "completed"
    assert "paused" in server.tasks(waiting)[0]["waiting_reason"]
    server.down()
    assert server.up().get("status")["state"] == "paused"
    server.post("runtime/resume")
    assert {puppets.next().issue, puppets.next().issue} == {running, waiting}


def test_a_heartbeat_is_recorded_only_while_tasks_are_active(server, puppets):
    server.advance(15)
    assert server.get("status")["heartbeat_at"] is None
    server.create()
    puppets.next()
    beats = []
    for _ in range(2):
        server.advance(15)
        beats.append(datetime.fromisoformat(server.get("status")["heartbeat_at"]))
    assert (beats[1] - beats[0]).total_seconds() >= 15


def test_a_task_expires_after_two_hours_paused_since_it_was_queued(server):
    server.post("runtime/pause")
    server.advance(5 * HOUR)
    issue = server.create()
    server.advance(2 * HOUR - 10)
    assert server.statuses(issue) == ["queued"]
    server.advance(10)
    assert [task["failure_reason"] for task in server.settled(issue)] == ["queued_expired"]
    assert server.get("inbox")["total"] == 1


def test_only_time_offline_counts_and_it_adds_up(stopped, puppets):
    server = stopped.up(max_concurrent_tasks="1", idle_watchdog="0")
    server.create()
    issue = server.create()
    for _ in range(2):
        server.advance(10 * HOUR)
        assert server.statuses(issue) == ["queued"]
        server.post("runtime/pause")
        server.advance(HOUR + 1)
        server.post("runtime/resume")
    assert server.tasks(issue)[0]["failure_reason"] == "queued_expired"


def test_a_wait_for_a_directory_or_an_earlier_run_never_expires(stopped, puppets, repo):
    server = stopped.up(idle_watchdog="0")
    holder, waiter = server.create(directory=repo), server.create(directory=repo)
    server.has_read(puppets.next(holder).begin())
    server.comment(holder)
    server.advance(100 * HOUR)
    assert server.statuses(holder) == ["running", "queued"]
    server.post("runtime/pause")
    server.advance(100 * HOUR)
    assert server.statuses(waiter) == ["waiting_local_directory"]
    assert server.statuses(holder) == ["running", "queued"]


def test_sleep_while_paused_does_not_count(server):
    server.post("runtime/pause")
    issue = server.create()
    server.suspend(8 * HOUR)
    server.advance(15)
    assert server.statuses(issue) == ["queued"]


@pytest.mark.parametrize(("hours", "reason"), [(1.9, None), (2.1, "queued_expired")])
def test_time_down_counts_but_an_interrupted_run_always_resumes(stopped, puppets, hours, reason):
    server = stopped.up(max_concurrent_tasks="1", idle_watchdog="0")
    interrupted, queued = server.create(), server.create()
    server.has_read(puppets.next().begin())
    server.advance(10 * HOUR)
    server.down()
    server.suspend(hours * HOUR)
    server.up()
    assert server.tasks(queued)[0]["failure_reason"] == reason
    assert puppets.next(interrupted).resumed == "session-of-T-1"


def test_a_stop_fails_the_run_and_its_retry_spends_no_attempt(server, puppets):
    issue = server.create()
    for _ in range(3):
        run = puppets.next()
        server.down()
        assert not run.alive
        server.up()
    puppets.next()
    assert [(task["attempt"], task["failure_reason"]) for task in server.tasks(issue)] == [
        *[(1, "runtime_offline")] * 3,
        (1, None),
    ]
    assert server.get("inbox")["total"] == 0


def test_a_tool_that_gave_its_result_before_a_stop_has_completed(server, puppets):
    issue = server.create()
    run = puppets.next()
    run.conclude("In time.")
    server.has_read(run)
    server.down()
    assert [task["output"] for task in server.up().tasks(issue)] == ["In time."]


def test_a_rerun_or_retry_is_refused_while_paused(server, puppets):
    issue = server.create()
    server.post("tasks/T-1/cancel")
    server.post("runtime/pause")
    for body in ({}, {"task_id": "T-1"}):
        assert "paused" in server.refusal(409, "POST", f"issues/{issue}/rerun", body)


def test_with_the_tool_missing_an_assignment_fails_and_a_rerun_is_refused(server):
    server.configure(agents={"a": {"provider": "claude"}})
    issue = server.create()
    (task,) = server.settled(issue)
    assert task["failure_reason"] == "agent_error.runtime_missing_executable"
    assert "npm install" in task["error"]
    for body in ({}, {"task_id": task["id"]}):
        assert "not on the server's PATH" in server.refusal(409, "POST", f"issues/{issue}/rerun", body)
    assert server.comment(issue)["woke"] == ["a"]


def test_a_missing_interpreter_is_a_missing_executable(server, tmp_path):
    (tmp_path / "tool").write_text("#!/no/such/interpreter\n")
    (tmp_path / "tool").chmod(0o755)
    server.configure(agents={"a": {"provider": "command", "command": [str(tmp_path / "tool")]}})
    (task,) = server.settled(server.create())
    assert (task["failure_reason"], "#!" in task["error"]) == ("agent_error.runtime_missing_executable", True)
