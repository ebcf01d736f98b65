"""A person takes over a task's session."""

import os
import pty
import subprocess
from contextlib import contextmanager

import pytest

from multica_local.providers.launch.private_home import root_of
from tests.support.servers import CLI


@contextmanager
def at_a_terminal(user_repo, task):
    """Gives the command's process and the tool that it opened."""
    ours, theirs = pty.openpty()
    # The puppet reports a run's variables, and reads its input to the end.
    names = {"MULTICA_TASK_ID": task, "MULTICA_AGENT_NAME": "a", "MULTICA_TOKEN": ""}
    user_repo.server.configure(agents={"a": user_repo.puppets.agent(env=names)})
    argv = [*CLI, "task", "takeover", task, "--home", user_repo.server.home.root]
    with subprocess.Popen(argv, env=user_repo.server.environ, stdin=theirs, stdout=theirs) as process:
        os.write(ours, b"\x04")
        try:
            yield process, user_repo.puppets.next()
        finally:
            process.kill()
            os.close(ours), os.close(theirs)


@pytest.fixture
def user_repo(crashable):
    crashable.server.up()
    return crashable


def test_a_takeover_stops_the_run_and_holds_its_directory_until_the_person_leaves(user_repo):
    run = user_repo.puppets.next(user_repo.create()).begin()
    user_repo.server.until(lambda: user_repo.server.task("T-1")["session_id"])
    user_repo.create()
    assert f"--resume {run.session}" in user_repo.server.cli("task", "takeover", "T-1").stdout and run.alive
    with at_a_terminal(user_repo, "T-1") as (process, tool):
        assert (tool.argv, tool.cwd, run.alive) == (["--resume", run.session], user_repo.repo, False)
        task = user_repo.server.task("T-1")
        assert (task["status"], task["taken_over"]) == ("cancelled", True)
        assert "held by your takeover of T-1" in user_repo.server.task("T-2")["waiting_reason"]
        assert "Leave that session" in user_repo.refused("tasks/T-1/takeover")
        tool.exit(7)
        assert process.wait() == 7
    assert user_repo.puppets.next().task == "T-2" and not user_repo.server.task("T-1")["taken_over"]


def test_it_lasts_as_long_as_the_tool_whatever_else_is_killed(user_repo):
    user_repo.run(":")
    with at_a_terminal(user_repo, "T-1") as (process, tool):
        process.kill()
        process.wait()
        user_repo.server.crash()
        user_repo.server.up()
        assert user_repo.is_kept_waiting() and tool.responds()
        tool.exit(0)
        assert user_repo.puppets.next().task == "T-2"


def test_one_from_the_api_lasts_until_it_is_released(user_repo):
    user_repo.run(":")
    assert user_repo.server.post("tasks/T-1/takeover")["command"][1:] == ["--resume", "session-of-T-1"]
    assert user_repo.is_kept_waiting()
    user_repo.server.cli_json("task", "takeover", "T-1", "--release")
    assert user_repo.puppets.next().task == "T-2"


def test_without_a_session_to_open_nothing_is_stopped(user_repo):
    run = user_repo.puppets.next(user_repo.create())
    assert "has no claude session" in user_repo.refused("tasks/T-1/takeover") and run.responds()
    user_repo.server.configure(agents={"a": {"provider": "command", "command": ["true"]}})
    assert "no terminal interface" in user_repo.refused("tasks/T-1/takeover")


def test_it_is_opened_the_paths_of_its_issues_project_and_not_of_another_in_that_directory(user_repo, tmp_path):
    server, projects = user_repo.server, {}
    for name in ("first", "second"):
        (tmp_path / f"{name}-cache").mkdir()
        projects[name] = {"path": str(user_repo.repo), "writable": [str(tmp_path / f"{name}-cache")]}
    server.configure(agents={"a": user_repo.puppets.agent("pi")}, projects=projects)
    user_repo.puppets.next(server.create(project="second")).emit(type="session", id="s")
    server.until(lambda: server.task("T-1")["session_id"])
    server.configure(agents={"a": user_repo.puppets.agent("pi", permissions="workspace")}, projects=projects)
    root_of(server.home.tools / "pi/MUL-1-a").mkdir(parents=True)  # as a confined run leaves it
    command = " ".join(server.get("tasks/T-1/takeover")["command"])
    assert ("first-cache" in command, "second-cache" in command) == (False, True), command
