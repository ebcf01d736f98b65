"""A run leaves nothing behind, whichever way it ends."""

import os
import select
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from multica_local.process import marks, tree
from multica_local.process.marks import EnvironmentMarks
from multica_local.process.relatives import is_alive
from multica_local.runtime import pipeline
from tests.support.servers import PATIENCE

LEFT_BEHIND = {
    "holding stdout": "echo $$ >&3; exec sleep 600",
    "not holding stdout": "exec >/dev/null 2>&1; echo $$ >&3; exec sleep 600",
    "in its own session": "setsid sh -c 'echo $$ >&3; exec sleep 600' &",
    "with no environment": "env -i PATH=$PATH sh -c 'echo $$ >&3; exec sleep 600' &",
}
UNTRACEABLE = "(env -i PATH=$PATH setsid sh -c 'echo $$ >&3; exec sleep 600' &)"
linux_only = pytest.mark.skipif(not psutil.LINUX, reason="Only Linux can trace such a process.")


@pytest.fixture(params=["native", "portable"])
def either_way(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(tree, "marks_for", EnvironmentMarks)
        monkeypatch.delattr(os, "pidfd_open", raising=False)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("ending", ["completes", "is cancelled"])
def test_children_are_gone_before_the_directory_is_free(server, puppets, repo, ending):
    server.create(directory=repo)
    server.create(directory=repo)
    run = puppets.next()
    children = {kind: run.spawn(command) for kind, command in LEFT_BEHIND.items()}
    Path(run.env["TMPDIR"], "litter").touch()
    if ending == "completes":
        run.complete()
    else:
        server.post(f"tasks/{run.task}/cancel")
    puppets.next()
    assert [kind for kind, child in children.items() if is_alive(child)] == []
    assert not os.path.exists(run.env["TMPDIR"])


@linux_only
def test_an_orphan_with_no_environment_or_session_is_ended_by_its_own_run_only(server, puppets):
    first, second = (puppets.next(issue) for issue in (server.create(), server.create()))
    orphans = first.spawn(UNTRACEABLE), second.spawn(UNTRACEABLE)
    first.complete()
    server.ended(first.task)
    assert [is_alive(orphan) for orphan in orphans] == [False, True]
    second.complete()
    server.ended(second.task)
    assert not is_alive(orphans[1])


@pytest.mark.usefixtures("either_way")
def test_a_child_that_ignores_sigterm_keeps_the_lock_until_it_is_killed(server, puppets, repo):
    server.configure(runtime={"kill_grace": "1h"}, agents={"a": puppets.agent()})
    server.create(directory=repo)
    waiter = server.create(directory=repo)
    run = puppets.next()
    stubborn = run.spawn("trap '' TERM; echo $$ >&3; exec sleep 600")
    server.post(f"tasks/{run.task}/cancel")
    server.advance(3000)
    assert (is_alive(stubborn), server.statuses(waiter)) == (True, ["waiting_local_directory"])
    server.advance(600)
    puppets.next()
    assert not is_alive(stubborn)


def test_the_tool_is_asked_first_and_its_last_words_are_kept(server):
    script = "trap 'echo Tidied up.; exit' TERM; echo Ready.; while :; do sleep 0.05; done"
    server.configure(agents={"a": {"provider": "command", "command": ["sh", "-c", script]}})
    server.create()
    server.until(lambda: server.messages("T-1"))
    server.post("tasks/T-1/cancel")
    server.ended("T-1")
    assert "Tidied up." in [message["content"] for message in server.messages("T-1")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "down"])
def test_every_way_to_stop_the_server_ends_its_tools(process, puppets, number):
    issue = process.up().create()
    run = puppets.next()
    child = run.spawn(LEFT_BEHIND["in its own session"])
    if number == "down":
        assert process.cli("down").returncode == 0
    else:
        process.process.send_signal(number)
    assert process.wait()[0] == 0
    assert (run.alive, is_alive(child), process.home.server.exists()) == (False, False, False)
    assert process.up().tasks(issue)[0]["failure_reason"] == "runtime_offline"


def test_under_nohup_the_server_outlives_its_terminal(process, puppets):
    process.prefix = ("nohup",)
    process.up().process.send_signal(signal.SIGHUP)
    issue = process.create()
    puppets.next().complete()
    assert [task["status"] for task in process.settled(issue)] == ["completed"]


def test_a_drain_lets_runs_finish_and_starts_no_more(process, puppets):
    first = process.up().create()
    run = puppets.next()
    with process.start_cli("down", "--drain") as down:
        assert first in down.stderr.readline()
        second = process.create()
        assert "stopping" in process.tasks(second)[0]["waiting_reason"]
        run.complete()
        assert down.wait() == 0
    process.wait()
    assert process.up().statuses(first) == ["completed"]
    assert puppets.next().issue == second


@linux_only
def test_after_a_crash_survivors_are_ended_before_the_retry_and_strangers_are_not(process, puppets):
    issue = process.up().create()
    run = puppets.next().begin()
    process.has_read(run)
    orphan = run.spawn(UNTRACEABLE)
    process.crash()
    assert run.responds()
    lookalike = {name: value for name, value in run.env.items() if name.startswith("MULTICA_") or name == "PATH"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=run.cwd, env=lookalike) as stranger:
        process.up()
        retry = puppets.next()
        assert (run.alive, is_alive(orphan), stranger.poll()) == (False, False, None)
    assert (retry.resumed, os.path.exists(run.env["TMPDIR"])) == (run.session, False)
    process.refusal(401, "GET", f"issues/{issue}", token=run.token)
    process.crash()
    tasks = process.up().tasks(issue)
    assert [(task["attempt"], task["failure_reason"]) for task in tasks] == [(n, "runtime_recovery") for n in (1, 2)]
    assert process.status(issue) == "todo"


def test_a_crash_just_after_the_spawn_leaves_no_second_copy(process, puppets):
    script = f"[ -e crashed ] || {{ touch crashed; kill -9 $PPID; }}; exec {puppets.program}"
    process.configure(agents={"a": {"provider": "command", "command": ["sh", "-c", script]}})
    process.up().post_and_maybe_crash("issues", title="An issue", assignee="a")
    first = puppets.next()
    process.wait()
    process.up()
    assert (puppets.next().task, first.alive) == ("T-2", False)


def test_a_cancelled_tasks_hold_lasts_across_a_crash(process, puppets, repo):
    process.configure(runtime={"kill_grace": "1h"}, agents={"a": puppets.agent()})
    cancelled, waiter = process.up().create(directory=repo), process.create(directory=repo)
    run = puppets.next()
    run.ignore_sigterm()
    process.post(f"tasks/{run.task}/cancel")
    process.crash()
    assert run.responds()
    process.configure(runtime={"kill_grace": "50ms"}, agents={"a": puppets.agent()})
    process.up()
    assert (puppets.next().issue, run.alive, process.statuses(cancelled)) == (waiter, False, ["cancelled"])


def test_a_locked_database_delays_outcomes_and_does_not_stop_a_stop(server, puppets):
    ending, stopping = (puppets.next(issue) for issue in (server.create(), server.create()))
    with closing(sqlite3.connect(server.home.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        ending.complete("Kept.")
        stopping.say("This line waits too.")
        with server.start_cli("task", "cancel", stopping.task) as cancel:
            with pytest.raises((OSError, ValueError)):
                stopping.do("import signal; signal.pause()")
            server.advance(60)
            assert "database is locked" in cancel.stderr.read()
        assert server.task(ending.task)["status"] == "running"
    assert [server.ended(run.task)["status"] for run in (ending, stopping)] == ["completed", "cancelled"]
    assert server.comments(ending.issue) == [("a", "Kept.")]


def test_a_tool_that_floods_a_locked_database_is_made_to_wait_and_loses_nothing(server, puppets):
    server.configure(agents={"a": {"provider": "command", "command": [str(puppets.program)]}})
    server.create()
    run = puppets.next()
    flood = (
        "import select; result = 0\n"
        "while result < 50_000 and select.select([], [1], [], 1)[1]: os.write(1, b'x' * 999 + b'\\n'); result += 1"
    )
    with closing(sqlite3.connect(server.home.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        written = run.do(flood)
    run.exit(0)
    server.ended(run.task)
    assert len(server.messages(run.task)) == written < 5000


def test_a_report_that_cannot_be_stored_still_frees_the_slot(server, puppets, caplog):
    with closing(sqlite3.connect(server.home.database, isolation_level=None)) as other:
        other.execute("CREATE TRIGGER t BEFORE UPDATE OF input_tokens ON tasks BEGIN SELECT RAISE(ABORT, ''); END")
    server.create()
    with suppress(OSError, ValueError):  # it may be ended before it can confirm
        puppets.next().complete(usage={"input_tokens": 10, "output_tokens": 1})
    assert server.ended("T-1")["failure_reason"] == "agent_error.unknown"
    caplog.clear()


def test_a_fault_in_clearing_up_still_ends_the_task(server, puppets, repo, monkeypatch, caplog):
    def broken(temp_dir):
        raise OSError("The disk is gone.")

    server.create(directory=repo)
    run = puppets.next()
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "remove_folder", broken)
        run.complete()
        assert (server.ended(run.task)["status"], server.holders()) == ("completed", [])
    assert f"The stage `clear_up` of {run.task} met a fault" in caplog.text
    caplog.clear()


@linux_only
def test_an_engine_in_a_thread_leaves_no_mark_on_its_hosts_processes(server, puppets, monkeypatch):
    popen, bystanders = subprocess.Popen, []

    def at_the_same_moment(*args, **options):
        bystanders.append(popen(["cat"], stdin=subprocess.PIPE))
        return popen(*args, **options)

    monkeypatch.setattr(marks, "threading", threading)  # as it is without `quick_spawns`
    monkeypatch.setattr(subprocess, "Popen", at_the_same_moment)
    server.create()
    puppets.next().complete()
    server.ended("T-1")
    codes = [bystander.poll() for bystander in bystanders]
    for bystander in bystanders:
        bystander.communicate()
    assert set(codes) == {None}


@linux_only
def test_a_server_with_no_descriptor_left_keeps_the_result_and_ends_the_strays_later(process, puppets):
    process.up().create()
    run, server = puppets.next(), psutil.Process(process.process.pid)
    stray = run.spawn(UNTRACEABLE)
    process.has_read(run)
    usual = server.rlimit(psutil.RLIMIT_NOFILE)
    server.rlimit(psutil.RLIMIT_NOFILE, (3, usual[1]))
    run.complete()
    complained = select.select([process.process.stderr], [], [], PATIENCE)[0]
    server.rlimit(psutil.RLIMIT_NOFILE, usual)
    assert complained and "will try again" in process.process.stderr.readline()
    assert (process.ended(run.task)["status"], is_alive(stray)) == ("completed", False)
