"""The limits on what a run is given and what it prints."""

import json
import sys

from multica_local.model import redaction
from multica_local.model.redaction import Redactor
from multica_local.process import child
from multica_local.providers.tools import command
from multica_local.runtime.run import recorder, tool_process, transcript
from multica_local.workspaces import project_commands
from tests.input.limits.harness import LimitTable

(limit,) = PARTS = (LimitTable("Runs"),)


def run_python(server, code):
    server.start({"provider": "command", "command": [sys.executable, "-c", code]})
    return server.settled(server.create())[0]


def run_claude(server, *events, before="", **result):
    """A stand-in prints these as Claude Code would, after the shell command `before`."""
    start = {"type": "system", "subtype": "init", "session_id": "s"}
    end = {"type": "result", "subtype": "success", "is_error": False, "result": "Done.", **result}
    (server.folder / "output").write_text("".join(json.dumps(event) + "\n" for event in (start, *events, end)))
    (server.folder / "tool").write_text(
        f"#!/bin/sh\n[ $1 = --version ] && exit\n{before}\ncat '{server.folder}/output'\n"
    )
    (server.folder / "tool").chmod(0o755)
    server.start({"provider": "claude", "permissions": "full", "executable": str(server.folder / "tool")})
    return server.settled(server.create())[0]


@limit("A line of a tool's output", child.LONGEST_LINE, slack=8 * child.CHUNK)
def _(server, size):
    run_python(server, f"print('x' * {size}); print('Next.')")
    line, *_, following = (message["content"] for message in server.messages("T-1"))
    assert following == "Next."
    return f"[clipped {size - transcript.MESSAGE_CHARACTERS:,} characters]" in line


@limit("A stored message", transcript.MESSAGE_CHARACTERS)
def _(server, size):
    run_python(server, f"print('é' * {size})")
    (message,) = server.messages("T-1")
    assert message["clipped"] == (message["content"] != "é" * size)
    return not message["clipped"]


@limit("The nesting of a tool call's input", redaction.DEEPEST)
def _(server, size):
    given = json.loads('{"a":' * size + "{}" + "}" * size)
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": given}
    run_claude(server, {"type": "assistant", "message": {"content": [call]}})
    return server.messages("T-1")[0]["input"] == given


@limit("A transcript", transcript.TRANSCRIPT_CHARACTERS, slack=1_000_000)
def _(server, size):
    lines = size // 50_000
    assert run_python(server, f"for _ in range({lines}): print('x' * 50_000)")["status"] == "completed"
    last = server.get(f"tasks/T-1/messages?since={lines - 50}")[-1]
    assert last["seq"] == lines or "the transcript is full" in last["content"]
    return last["seq"] == lines


@limit("All that a tool prints", tool_process.MOST_OUTPUT, slack=5_000_000)
def _(server, size):
    line = json.dumps({"type": "unknown", "text": "x" * 100_000})
    task = run_claude(server, before=f"yes '{line}' | head -n {size // len(line)}")
    assert task["status"] == "completed" or "passed the limit" in task["error"]
    return task["status"] == "completed"


@limit("An answer", recorder.ANSWER_CHARACTERS)
def _(server, size):
    return run_claude(server, result=("@a `" * size)[: size - 1] + ".")["output"].count("[clipped") == 0


@limit("A `command` agent's answer", command.ANSWER_CHARACTERS)
def _(server, size):
    return run_python(server, f"print('First.'); print('x' * {size - 8})")["output"].startswith("First.")


@limit("The output of a `setup`, `check`, `dev` or `test`", project_commands.HEAD + project_commands.TAIL)
def _(server, size):
    output = project_commands.Output(Redactor([]))
    output.add(["x" * (size - 1)])
    return "[clipped" not in str(output)


@limit("An error", recorder.ERROR_CHARACTERS)
def _(server, size):
    error = run_claude(server, is_error=True, result="x" * size)["error"]
    assert error == "x" * size or "[clipped" in error
    return error == "x" * size


@limit("The denied calls listed on a task", recorder.MOST_DENIALS)
def _(server, size):
    denials = [{"tool_name": "Bash", "tool_use_id": str(n), "tool_input": {"command": "rm"}} for n in range(size)]
    listed = len(run_claude(server, permission_denials=denials)["denied"])
    assert listed == recorder.MOST_DENIALS
    return listed == size
