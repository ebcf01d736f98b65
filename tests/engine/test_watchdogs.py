"""Each clock that can end a run, at its default limit."""

import pytest

from tests.support.programs import program

MINUTE, HOUR = 60, 3600


def survives(server, run, seconds):
    server.has_read(run)
    server.advance(seconds)
    return run.responds()


def reason_after(server, run, seconds):
    server.advance(seconds)
    return server.ended(run.task)["failure_reason"]


def test_silence_ends_a_run_after_thirty_minutes_and_is_not_retried(server, puppets):
    issue = server.create()
    run = puppets.next().begin()
    assert survives(server, run, 29 * MINUTE)
    assert reason_after(server, run, MINUTE) == "idle_watchdog"
    assert (run.alive, len(server.tasks(issue))) == (False, 1)


def test_an_active_run_has_no_cap(server, puppets):
    server.create()
    run = puppets.next()
    for _ in range(20):
        run.say("Still at it.")
        assert survives(server, run, 29 * MINUTE)


def test_an_open_tool_call_has_two_hours(server, puppets):
    server.create()
    run = puppets.next()
    run.open_call()
    assert survives(server, run, 119 * MINUTE)
    assert reason_after(server, run, MINUTE) == "idle_watchdog"


def test_the_short_limit_is_back_when_the_call_closes(server, puppets):
    server.create()
    run = puppets.next()
    run.open_call()
    assert survives(server, run, HOUR)
    run.close_call()
    assert survives(server, run, 29 * MINUTE)
    assert reason_after(server, run, MINUTE) == "idle_watchdog"


def test_keep_alives_are_not_activity(server, puppets):
    server.create()
    run = puppets.next().begin()
    assert survives(server, run, 20 * MINUTE)
    run.emit(type="system", subtype="api_retry", attempt=1, error_status=500)
    run.emit(type="tool_progress")
    assert survives(server, run, 9 * MINUTE)
    assert reason_after(server, run, MINUTE) == "idle_watchdog"


def test_sleep_counts_toward_no_clock(stopped, puppets):
    server = stopped.up(agent_timeout="1h")
    issue = server.create()
    run = puppets.next().begin()
    server.suspend(5 * HOUR)
    assert survives(server, run, MINUTE)
    assert server.call("GET", f"issues/{issue}", token=run.token)["status"] == "in_progress"


def test_a_whole_run_limit_ends_an_active_run_which_resumes_once(stopped, puppets):
    stopped.environ["MULTICA_AGENT_TIMEOUT"] = "20m"
    server = stopped.up()
    issue = server.create()
    for resumed in (None, "session-of-T-1"):
        run = puppets.next()
        assert run.resumed == resumed
        assert survives(server, run, 19 * MINUTE)
        run.say("Busy.")
        server.has_read(run)
        assert reason_after(server, run, MINUTE) == "timeout"
    assert len(server.settled(issue)) == 2


@pytest.mark.parametrize("variable", ["MULTICA_AGENT_IDLE_WATCHDOG", "MULTICA_AGENT_TOOL_WATCHDOG"])
def test_zero_turns_a_clock_off(stopped, puppets, variable):
    stopped.environ[variable] = "0"
    server = stopped.up()
    server.create()
    run = puppets.next().begin()
    if "TOOL" in variable:
        run.open_call()
    assert survives(server, run, 100 * HOUR)


def test_codex_that_only_reconnects_is_retried_in_a_new_session(server, puppets):
    server.configure(agents={"a": puppets.agent("codex")})
    server.create()
    run = puppets.next()
    run.emit(type="thread.started", thread_id="thread-1")
    assert survives(server, run, 9 * MINUTE)
    run.emit(type="error", message="Reconnecting... waiting for network")
    server.has_read(run)
    assert reason_after(server, run, MINUTE) == "codex_semantic_inactivity"
    retry = puppets.next()
    assert (retry.resumed, retry.cwd) == (None, run.cwd)
    retry.emit(type="item.started", item={"id": "1", "type": "command_execution", "command": "make"})
    assert survives(server, retry, HOUR)


def test_readying_a_run_has_five_minutes(server, puppets, tmp_path):
    program(tmp_path / "bin/bwrap", f'exec "{puppets.program}" "$@"')
    server.configure(agents={"a": puppets.agent(permissions="workspace")})
    issue = server.create()
    for _ in range(2):
        probe = puppets.next()
        server.advance(4 * MINUTE, stalled=True)
        assert server.statuses(issue)[-1] == "dispatched"
        server.advance(MINUTE, stalled=True)
        assert server.ended(probe.task)["failure_reason"] == "timeout"
        assert not probe.alive


def test_a_dispatched_task_can_be_cancelled(server, puppets, tmp_path):
    program(tmp_path / "bin/bwrap", f'exec "{puppets.program}" "$@"')
    server.configure(agents={"a": puppets.agent(permissions="workspace")})
    server.create()
    probe = puppets.next()
    server.post("tasks/T-1/cancel")
    assert (server.ended("T-1")["started_at"], probe.alive) == (None, False)


def test_a_tool_that_gives_its_result_and_stays_has_completed(server, puppets):
    issue = server.create()
    run = puppets.next()
    run.conclude("Kept.")
    server.has_read(run)
    assert reason_after(server, run, 3) is None
    assert (run.alive, server.comments(issue)) == (False, [("a", "Kept.")])


def test_a_quiet_command_lives_while_it_works_and_no_longer(server, puppets):
    server.configure(agents={"a": {"provider": "command", "command": [str(puppets.program)]}})
    server.create()
    run = puppets.next()
    for _ in range(8):
        run.do("open('out', 'w').write('x'); sum(range(2_000_000))")
        server.advance(10 * MINUTE)
    assert run.responds()
    run.process.suspend()
    for _ in range(6):
        server.advance(10 * MINUTE)
    assert reason_after(server, run, 5) == "idle_watchdog"
