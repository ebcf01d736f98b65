"""Waits for processes that are not our children, so that no event tells of their start or their end."""

import json
import time

import psutil

from multica_local.process.relatives import is_alive
from tests.support.servers import PATIENCE


def descendants_once_running(pid, command):
    """The tool itself comes first."""

    def look():
        found = psutil.Process(pid).children(recursive=True)
        return any(_is(process, cmdline=command) for process in found) and found

    return _eventually(look)


def working_in(directory, command):
    return _eventually(lambda: [p for p in psutil.process_iter() if _is(p, cmdline=command, cwd=str(directory))])


def wait_until_gone(processes):
    _eventually(lambda: not any(map(is_alive, processes)), "A process is still there.")


def wait_until_claude_saved(home, text):
    """Waits until a session of Claude Code has a reply with this text, which it writes a moment after it has acted.

    It notes a call's start sooner, in a line of another type, but cannot resume from that.
    """

    def look():
        sessions = (home / ".claude/projects").rglob("*.jsonl")
        lines = (line for file in sessions for line in file.read_bytes().splitlines(keepends=True))
        whole = (json.loads(line) for line in lines if text.encode() in line and line.endswith(b"\n"))
        return any(entry.get("type") == "assistant" for entry in whole)

    _eventually(look, "No session has that reply.")


def _is(process, **wanted):
    try:
        return is_alive(process) and process.as_dict(list(wanted)) == wanted
    except psutil.NoSuchProcess:
        return False


def _eventually(look, complaint="The command did not start."):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, complaint
        time.sleep(0.1)
    return found
