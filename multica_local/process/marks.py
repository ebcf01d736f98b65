"""Proof that a process belongs to a run. No other process is ever signalled.

Each run has a random mark, stored in its run lock before the spawn, which all its descendants inherit.
"""

import os
import resource
import secrets
import sys
import threading
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache, partial
from typing import Any

import psutil

from multica_local.process.spawn import (
    Command,
    Policy,
    Process,
    spawn,
)

MARK_VARIABLE = "_MULTICA_LOCAL_RUN"
RLIMIT_LOCKS = 10  # Linux has not enforced it since 2.4, and Python has no name for it
BRIEF, FEW = 0.05, 64  # seconds, in which ids cannot come full circle; ids


class Marks(ABC):
    def __init__(self, mark: int) -> None:
        self._mark = mark

    def spawn(self, command: Command, policy: Policy, **options: Any) -> Process:
        """Starts the command marked, and in a session of its own. The options are `Popen`'s."""
        marked = {**(command.environment or {}), MARK_VARIABLE: str(self._mark)}
        return spawn(command._replace(environment=marked), policy, start_new_session=True, **options)

    @abstractmethod
    def remember(self, leader: int) -> None:
        """Takes note of relatives that could no longer be traced once the leader is gone."""

    @abstractmethod
    def find(self) -> list[psutil.Process]: ...


class LimitMarks(Marks):
    """Linux: the mark is the value of an unused resource limit.

    Unlike a variable, a process group or a parent, that survives `env -i`, `setsid`, a double fork and our
    own crash, and one system call reads it.
    """

    def __init__(self, mark: int) -> None:
        super().__init__(mark)
        self._began: tuple[float, int] | None = None

    def spawn(self, command: Command, policy: Policy, **options: Any) -> Process:
        """Starts the command with the limit set around the spawn, since to set it in the child takes a full fork.

        But in a thread we are a guest, as in a test, and our host's processes must not inherit it meanwhile.
        """
        self._began = self._began or (time.monotonic(), _newest_pid())
        usual = resource.getrlimit(RLIMIT_LOCKS)
        set_mark = partial(resource.setrlimit, RLIMIT_LOCKS, (self._mark, usual[1]))
        if threading.current_thread() is not threading.main_thread():
            return super().spawn(command, policy, preexec_fn=set_mark, **options)
        set_mark()
        try:
            return super().spawn(command, policy, **options)
        finally:
            resource.setrlimit(RLIMIT_LOCKS, usual)

    def remember(self, leader: int) -> None:
        pass

    def find(self) -> list[psutil.Process]:
        if self._left_none():
            return []
        found = []
        seen = {str(os.getpid())}
        vanished = True
        while vanished:  # one that went while we looked may have forked first
            vanished = False
            for name in os.listdir("/proc"):
                if name.isdigit() and name not in seen:
                    seen.add(name)
                    try:
                        if self._is_marked(int(name)):
                            process = psutil.Process(int(name))
                            if is_alive(process) and self._is_marked(process.pid):
                                found.append(process)
                            else:
                                vanished = True
                    except (ProcessLookupError, psutil.NoSuchProcess):
                        vanished = True
                    except PermissionError:
                        pass
        return found

    def _left_none(self) -> bool:
        """Whether a brief command is known to have left nothing. Ids come in order, so only the newest can be its."""
        if self._began is None:
            return False
        began_at, before = self._began
        newest = _newest_pid()
        if not before < newest < before + FEW or time.monotonic() - began_at > BRIEF:
            return False
        for pid in range(before + 1, newest + 1):
            with suppress(ProcessLookupError, PermissionError):
                if self._is_marked(pid):
                    return False
        return _newest_pid() == newest

    def _is_marked(self, pid: int) -> bool:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0] == self._mark


class EnvironmentMarks(Marks):
    """Elsewhere: the mark is a variable, and the session and descendants of a marked process count too."""

    def __init__(self, mark: int) -> None:
        super().__init__(mark)
        self._known: set[psutil.Process] = set()

    def remember(self, leader: int) -> None:
        for process in psutil.process_iter():
            with suppress(OSError):
                if os.getsid(process.pid) == leader:
                    self._known.add(process)
        self.find()

    def find(self) -> list[psutil.Process]:
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(MARK_VARIABLE) == str(self._mark):
                    self._known.add(process)
        for process in list(self._known):
            with suppress(psutil.Error):
                self._known.update(process.children(recursive=True))
        self._known = {process for process in self._known if is_alive(process) and process.pid != os.getpid()}
        return list(self._known)


def _newest_pid() -> int:
    return int(os.pread(_load_file(), 100, 0).split()[-1])


@cache
def _load_file() -> int:
    return os.open("/proc/loadavg", os.O_RDONLY)


def is_alive(process: psutil.Process) -> bool:
    try:
        # A main thread that has exited shows as a zombie while the others still work.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


def marks_for(mark: int) -> Marks:
    if sys.platform == "linux" and resource.getrlimit(RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY:
        return LimitMarks(mark)
    return EnvironmentMarks(mark)


def new_mark() -> int:
    return 1 << 61 | secrets.randbits(61)
