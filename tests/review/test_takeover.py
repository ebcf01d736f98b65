import os
import pty
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.servers import CLI


@contextmanager
def at_a_terminal(scene, task):
    """Gives the command's process and the tool that it opened."""
    ours, theirs = pty.openpty()
    # The puppet reports a run's variables, and reads its input to the end.
    names = {"MULTICA_TASK_ID": task, "MULTICA_AGENT_NAME": "a", "MULTICA_TOKEN": ""}
    scene.server.configure(agents={"a": scene.puppets.agent(env=names)})
    argv = [*CLI, "task", "takeover", task, "--home", scene.server.home.root]
    with subprocess.Popen(argv, env=scene.server.environ, stdin=theirs, stdout=theirs) as process:
        os.write(ours, b"\x04")
        try:
            yield process, scene.puppets.next()
        finally:
            process.kill()
            os.close(ours), os.close(theirs)


@pytest.fixture
def scene(crashable):
    crashable.server.up()
    return crashable


def test_a_takeover_stops_the_run_and_holds_its_directory_until_the_person_leaves(scene):
    run = scene.puppets.next(scene.create()).begin()
    scene.server.until(lambda: scene.server.task("T-1")["session_id"])
    scene.create()
    assert f"--resume {run.session}" in scene.server.cli("task", "takeover", "T-1").stdout and run.alive
    with at_a_terminal(scene, "T-1") as (process, tool):
        assert (tool.argv, tool.cwd, run.alive) == (["--resume", run.session], scene.repo, False)
        task = scene.server.task("T-1")
        assert (task["status"], task["taken_over"]) == ("cancelled", True)
        assert "held by your takeover of T-1" in scene.server.task("T-2")["waiting_reason"]
        assert "Leave that session" in scene.refused("tasks/T-1/takeover")
        tool.exit(7)
        assert process.wait() == 7
    assert scene.puppets.next().task == "T-2" and not scene.server.task("T-1")["taken_over"]


def test_it_lasts_as_long_as_the_tool_whatever_else_is_killed(scene):
    scene.run(":")
    with at_a_terminal(scene, "T-1") as (process, tool):
        process.kill()
        process.wait()
        scene.server.crash()
        scene.server.up()
        assert scene.is_kept_waiting() and tool.responds()
        tool.exit(0)
        assert scene.puppets.next().task == "T-2"


def test_one_from_the_api_lasts_until_it_is_released(scene):
    scene.run(":")
    assert scene.server.post("tasks/T-1/takeover")["command"][1:] == ["--resume", "session-of-T-1"]
    assert scene.is_kept_waiting()
    scene.server.cli_json("task", "takeover", "T-1", "--release")
    assert scene.puppets.next().task == "T-2"


def test_without_a_session_to_open_nothing_is_stopped(scene):
    run = scene.puppets.next(scene.create())
    assert "has no claude session" in scene.refused("tasks/T-1/takeover") and run.responds()
    scene.server.configure(agents={"a": {"provider": "command", "command": ["true"]}})
    assert "no terminal interface" in scene.refused("tasks/T-1/takeover")
