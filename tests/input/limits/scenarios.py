"""The limits on scenario files."""

import tomlkit

from multica_local.testing.scenarios import from_recording
from multica_local.testing.trials import idle
from tests.input.limits.harness import LimitTable
from tests.input.limits.runs import run_claude

(limit,) = PARTS = (LimitTable("Scenarios"),)


def write_scenario(folder, command, runs):
    """It expects the command to fail, and to be tried that often."""
    agent = {"provider": "command", "command": ["sh", "-c", command]}
    config = {"agents": {"a": agent}, "runtime": {"attempts": {"process_failure": runs}}}
    expect = {"runs": [{"agent": "a", "reason": "process_failure"}] * runs}
    scenario = {"own_commands": ["command"], "events": [{"issue": {"title": "x"}}], "expect": expect}
    (folder / "multica.toml").write_text(tomlkit.dumps(config))
    (folder / "it.scenario.toml").write_text(tomlkit.dumps(scenario))
    return folder / "it.scenario.toml"


@limit("The runs with no rest between them", idle.MOST_RUNS)
def _(server, size):
    done = server.cli("test", write_scenario(server.folder, "exit 1", size))
    assert done.returncode == ("do not come to rest" in done.stdout), done.stdout + done.stderr
    return done.returncode == 0


@limit("A call's output in `task export --scenario`", from_recording.LONGEST_OUTPUT)
def _(server, size):
    output = ("word " * size)[: size - 1] + "."
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "true"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": output}
    run_claude(
        server,
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [result]}},
    )
    kept = server.cli_json("task", "export", "T-1", "--scenario")["scripts"]["a"][0][0]["output"]
    assert kept == output or "[clipped" in kept
    return kept == output
