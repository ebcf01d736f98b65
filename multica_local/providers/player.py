"""The `scripted` provider's child process. It imports little, so that it starts quickly."""

import json
import os
import signal
import sys
import time
from typing import Any


def play(script_path: str, session_id: str = "") -> None:
    sys.stdin.buffer.read()
    _emit(session=session_id or f"scripted-{os.urandom(8).hex()}")
    with open(script_path, "rb") as file:
        steps = json.load(file)
    for number, step in enumerate(steps):
        match step:
            case {"run": command}:
                _emit(call=str(number), tool="shell", input={"command": command})
                _emit(call=str(number), output=_run(command))
            case {"write": path}:
                _emit(call=str(number), tool="write", input={"path": path, "content": step.get("content", "")})
                _emit(call=str(number), output=_write(path, step.get("content", "")))
            case {"wait": seconds}:
                time.sleep(seconds)
            case {"hang": True}:
                signal.pause()
            case {"fail": reason}:
                _emit(fail=reason)
                sys.exit(1)
            case _:
                _emit(**step)


def _emit(**event: Any) -> None:
    print(json.dumps(event), flush=True)


def _run(command: str) -> str:
    import subprocess
    import tempfile

    # A file and not a pipe, which a command's background child would hold open.
    with tempfile.TemporaryFile() as output:
        code = subprocess.call(["/bin/sh", "-c", command], stdout=output, stderr=output)
        output.seek(0)
        return output.read().decode(errors="replace") + (f"[exit code {code}]" if code else "")


def _write(path: str, content: str) -> str:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(content.encode())
    except OSError as error:
        return f"Could not write {path}: {error.strerror}"
    return f"Wrote {path}"
