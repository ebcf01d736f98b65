"""`up` and `run`, as a user types them, with a real tool in its default sandbox and a scripted model."""

import subprocess

import pytest

from multica_local.model.script import Step
from multica_local.process.relatives import is_alive
from multica_local.testing.model_server import ModelServer
from multica_local.testing.model_server.wire_format import REPLY_USAGE
from tests.support.processes import descendants_once_running, wait_until_claude_saved
from tests.test_docs import DOCS

FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\n\nassert add(2, 2) == 4\nprint('The test passes.')\n",
    "CLAUDE.md": "Be kind.\n",
    "AGENTS.md": "Be brief.\n",
}
FIX = Step(write="calc.py", content="def add(a, b):\n    return a + b\n")
TEST = Step(run="python3 -B test_calc.py")
ANSWER = Step(say="add() subtracted. It adds now.")


@pytest.fixture
def project(tools, tmp_path):
    path = tmp_path / "project"
    path.mkdir()
    for name, text in FILES.items():
        (path / name).write_text(text)
    subprocess.run(
        "git init -q && git add -A && git commit -qm Start", shell=True, cwd=path, env=tools.environment, check=True
    )
    return path


def changes(project, tools):
    return subprocess.check_output(
        ["git", "status", "--porcelain", "--ignored"], cwd=project, env=tools.environment, text=True
    )


def test_a_tool_fixes_a_failing_test_and_answers_a_comment_in_the_same_session(up, project, tools, provider):
    script = [[Step(think="First see it fail."), TEST, FIX, TEST, ANSWER], [Step(say="You are welcome.")]]
    with ModelServer(script) as model:
        server = up(model)
        done = server.cli("run", "fix the failing test", cwd=project)
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout.startswith(f"Agent {provider} ({provider}) in {project}, with workspace permissions\n")
        assert (
            done.stdout.index("AssertionError") < done.stdout.index("The test passes.") < done.stdout.index(ANSWER.say)
        )
        assert (server.status("MUL-1"), server.comments("MUL-1")) == ("in_review", [(provider, ANSWER.say)])
        assert changes(project, tools) == " M calc.py\n"
        assert {message["type"] for message in server.messages("T-1")} >= {
            "thinking",
            "tool_use",
            "tool_result",
            "text",
        }

        server.comment("MUL-1", "Thank you.")
        first, second = server.settled("MUL-1")
        assert (second["output"], second["session_id"]) == ("You are welcome.", first["session_id"])
        for run, task in enumerate((first, second)):
            for key in ("input_tokens", "output_tokens", "cache_read_tokens"):
                assert task["usage"][key] == getattr(REPLY_USAGE, key) * len(model.turns(run))


def test_after_a_sigkill_in_a_tool_call_nothing_survives_and_the_session_goes_on(up, project, tools, provider):
    slow = Step(run="setsid sleep 601 & sleep 602")
    with ModelServer([[Step(say="First words."), FIX, slow], [TEST, ANSWER]]) as model:
        server = up(model)
        with server.start_cli("run", "fix the failing test", cwd=project) as cli:
            server.until(lambda: server.get("tasks")["total"] and "sleep 602" in str(server.messages("T-1")))
            old = descendants_once_running(server.process.pid, ["sleep", "602"])
            assert changes(project, tools) == " M calc.py\n"
            if provider == "claude":
                wait_until_claude_saved(tools.home, "sleep 602")
            server.crash()
            assert cli.wait() == 3
        assert any(map(is_alive, old))
        assert changes(project, tools) == " M calc.py\n"
        server.up()
        assert [process for process in old if is_alive(process)] == []
        first, second = server.settled("MUL-1")
    assert (first["failure_reason"], second["status"], second["attempt"]) == ("runtime_recovery", "completed", 2)
    assert (second["session_id"], server.status("MUL-1")) == (first["session_id"], "in_review")
    history = model.turns(1)[0]
    assert "fix the failing test" in "".join(history.texts("user"))
    assert "First words." in history.texts("assistant")
    assert any("sleep 602" in call for call in history.texts("call"))
    assert "The test passes." in model.turns(1)[-1].texts("result")[-1]
    assert changes(project, tools) == " M calc.py\n"
    assert {path.name for path in project.iterdir()} == {".git", *FILES}


def test_a_tool_calls_back_from_inside_its_sandbox(up, project, provider):
    script = [
        Step(tool="mcp__multica__add_comment", arguments={"content": "Looking."}),
        Step(tool="mcp__multica__create_issue", arguments={"title": "A part"}),
        Step(tool="mcp__multica__set_status", arguments={"status": "blocked"}),
        Step(tool="mcp__multica__get_issue"),
        Step(say="Which database?"),
    ]
    with ModelServer(script) as model:
        server = up(model)
        (task,) = server.settled(server.create(provider, directory=project))
    assert (task["failure_reason"], server.get("issues/MUL-2")["parent"]) == ("agent_blocked", "MUL-1")
    assert server.comments("MUL-1")[:2] == [(provider, "Looking."), (provider, "Which database?")]
    assert "Looking." in model.turns(0)[-1].texts("result")[-1]


def test_the_cli_calls_back_from_inside_the_sandbox(up, project, provider):
    with ModelServer(
        [Step(run="python3 -B -m multica_local issue comment add $MULTICA_ISSUE_ID Hello."), ANSWER]
    ) as model:
        server = up(model)
        server.settled(server.create(provider, directory=project))
    assert server.comments("MUL-1") == [(provider, "Hello."), (provider, ANSWER.say)], model.turns(0)[-1].texts(
        "result"
    )


def test_the_owners_set_up_works_and_gives_a_run_nothing(up, project, tools, provider):
    (tools.bin / "multica-local").write_text('#!/bin/sh\nexec python3 -m multica_local "$@"\n')
    (tools.bin / "multica-local").chmod(0o755)
    (line,) = (line for line in (DOCS / "runs.md").read_text().splitlines() if line.startswith(f"{provider} mcp add"))
    subprocess.run(line, shell=True, env=tools.environment, check=True, capture_output=True)
    tool = f"mcp__multica{'-' if provider == 'claude' else '_'}local__set_status"
    with ModelServer([Step(tool=tool, arguments={"issue": "MUL-1", "status": "done"}), ANSWER]) as model:
        server = up(model)
        (task,) = server.settled(server.create(provider, directory=project))
    assert (len(task["denied"]), server.status("MUL-1")) == (1, "in_review"), model.turns(0)[-1].texts("result")
