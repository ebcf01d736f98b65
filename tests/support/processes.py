"""Waits for processes that are not our children, so that no event tells of their start or their end."""

import time
from functools import partial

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


def wait_until_saved(folder, text):
    """For a tool that writes its session a moment after it has acted, so that a kill could come first."""
    files = partial(folder.rglob, "*.jsonl")
    _eventually(lambda: any(text.encode() in file.read_bytes() for file in files()), "No session has that text.")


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
