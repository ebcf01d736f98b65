"""The `scripted` provider's child process. It imports little, so that it starts quickly."""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable

TYPE_CHECKING = False  # `typing` would add a tenth to each start
if TYPE_CHECKING:
    from typing import Any

DRIVER_PORT_VARIABLE = "SCRIPTED_DRIVER_PORT"
TEMP_ROOT_VARIABLE = "SCRIPTED_TEMP_ROOT"  # the folder of a test or a demo, outside which no script may act
OUTSIDE_TEMP_ROOT = "Not done: in a test or a demo, scripts work only in its temporary folders."
Actions = Iterable["dict[str, Any]"]
Pause = Callable[[float], object]


def play(script_path: str, session_id: str = "") -> None:
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    _emit(session=session_id or f"scripted-{os.urandom(8).hex()}")
    actions, pause = _from_driver(prompt) if DRIVER_PORT_VARIABLE in os.environ else (_read(script_path), _sleep)
    for number, action in enumerate(actions):
        match action:
            case {"tool": tool, "input": arguments}:
                _emit(call=str(number), tool=tool, input=arguments)
                if action.get("takes"):
                    pause(action["takes"])
                if action.get("denied"):
                    _emit(denied=tool, input=arguments)
                output, failed = _perform_call(action)
                _emit(call=str(number), output=output, failed=failed)
            case {"wait": seconds}:
                pause(seconds)
            case {"hang": True}:
                pause(float("inf"))
            case {"fail": _}:
                _emit(**action)
                sys.exit(1)
            case _:
                _emit(**action)


def _read(script_path: str) -> Actions:
    with open(script_path, "rb") as file:
        return list(json.load(file))


def _sleep(seconds: float) -> None:
    signal.pause() if seconds == float("inf") else time.sleep(seconds)


def _from_driver(prompt: str) -> tuple[Actions, Pause]:
    """Connects to a test's script driver, which hands out each step and times each pause on the moved clock."""
    import socket

    connection = socket.socket()
    connection.connect(("127.0.0.1", int(os.environ[DRIVER_PORT_VARIABLE])))
    channel = connection.makefile("rw")
    channel.write(json.dumps([os.environ["MULTICA_TASK_ID"], prompt]) + "\n")

    def ask(seconds: float | None = None) -> "Any":
        print(json.dumps(seconds), file=channel, flush=True)
        return json.loads(channel.readline())

    return iter(ask, None), ask


def _emit(**event: object) -> None:
    print(json.dumps(event), flush=True)


def _perform_call(call: "dict[str, Any]") -> tuple[str, bool]:
    """Carries out a tool call, and returns its output and whether it failed."""
    match call:
        case {"output": output}:
            return str(output), bool(call.get("denied"))
        case {"callback": tool}:
            return _call_back(tool, call["input"])
        case _ if not os.getcwd().startswith(os.environ.get(TEMP_ROOT_VARIABLE, "") + "/"):
            return OUTSIDE_TEMP_ROOT, True
        case {"input": {"command": command}}:
            return _run_in_copy(command) if call.get("in_copy") else _run(command)
    return _write(**call["input"])


def _call_back(tool: str, arguments: object) -> tuple[str, bool]:
    from http.client import HTTPConnection

    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    server = HTTPConnection(os.environ["MULTICA_SERVER_URL"].removeprefix("http://"))
    server.request("POST", "/mcp", json.dumps(request), {"Authorization": f"Bearer {os.environ['MULTICA_TOKEN']}"})
    match json.load(server.getresponse()):
        case {"result": {"content": [{"text": text}], "isError": failed}}:
            return str(text), bool(failed)
        case {"error": {"message": text}} | {"error": text}:
            return str(text), True
    return "", True


def _run_in_copy(command: str) -> tuple[str, bool]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        return _run(command, shutil.copytree(".", os.path.join(folder, "copy"), symlinks=True))


def _run(command: str, directory: str = ".") -> tuple[str, bool]:
    import tempfile

    from multica_local.process.spawn import UNCONFINED, Command, spawn

    # A file and not a pipe, which a command's background child would hold open.
    with tempfile.TemporaryFile() as output:
        code = spawn(Command(["/bin/sh", "-c", command], directory), UNCONFINED, stdout=output, stderr=output).wait()
        output.seek(0)
        return output.read().decode(errors="replace") + (f"[exit code {code}]" if code else ""), code != 0


def _write(path: str, content: str) -> tuple[str, bool]:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(content.encode())
    except OSError as error:
        return f"Could not write {path}: {error.strerror}", True
    return f"Wrote {path}", False
