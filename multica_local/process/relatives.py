"""Traces the processes that belong with some that are known to be ours: their descendants, and their sessions."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import psutil

# On macOS psutil also raises the last two, when the kernel refuses a question about a process and gives no reason.
UNREADABLE = (psutil.Error, OSError, SystemError, RuntimeError)


def other_processes() -> Iterator[psutil.Process]:
    """Every process but this one. `psutil.process_iter` would answer from a cache, where a reused id is stale."""
    for pid in psutil.pids():
        if pid not in (0, os.getpid()):
            try:
                yield psutil.Process(pid)
            except (psutil.Error, SystemError, RuntimeError):
                continue


def in_session(leader: int) -> Iterator[psutil.Process]:
    return (process for process, _, session in _process_table() if session == leader)


def with_relatives(known: Iterable[psutil.Process], started: Collection[int]) -> set[psutil.Process]:
    """Those of the processes and their relatives that are alive, and that we may signal.

    A session counts if one of ours leads it, or if one of ours is in it and its id is among those that we `started`.
    An id alone proves nothing, since it is given out again once its session is empty.
    """
    ours = set(filter(is_alive, known))
    table, count = list(_process_table()) if ours else [], 0
    while count < len(ours):
        count = len(ours)
        ids = {process.pid for process, _, _ in table if process in ours}
        sessions = ids | {session for process, _, session in table if process in ours and session in started}
        ours |= {process for process, parent, session in table if parent in ids or session in sessions}
    return {process for process in ours if is_alive(process) and _may_signal(process)}


def is_alive(process: psutil.Process) -> bool:
    try:
        # A main thread that has exited shows as a zombie while the others still work.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except (psutil.Error, SystemError, RuntimeError):
        return False


def _process_table() -> Iterator[tuple[psutil.Process, int, int]]:
    """Each process, with its parent's id and its session's."""
    for process in other_processes():
        with suppress(*UNREADABLE):
            yield process, process.ppid(), os.getsid(process.pid)


def _may_signal(process: psutil.Process) -> bool:
    """Whether we can end a process. One that has become another user's, as by `sudo`, must not be waited for."""
    try:
        os.kill(process.pid, 0)
    except OSError:
        return False
    return True
