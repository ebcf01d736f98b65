"""All the processes of one run: starts them marked, and ends every one."""

import logging
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

import psutil

from multica_local.clock import Clock
from multica_local.process.child import Child, OnLines
from multica_local.process.marks import marks_for
from multica_local.process.outside import OutsideCommand
from multica_local.process.relatives import UNREADABLE
from multica_local.process.spawn import (
    PIPE,
    UNCONFINED,
    Command,
    Policy,
)

LOOK_AGAIN = 1.0
log = logging.getLogger(__name__)


class ProcessTree:
    def __init__(self, mark: int, clock: Clock, leaders: Path | None = None) -> None:
        """`leaders` is the folder that records what is started, for the next server if this one crashes."""
        self._marks = marks_for(mark, leaders)
        self._clock = clock
        self._children: list[Child] = []
        self._offered: list[OutsideCommand] = []

    def after_crash(self) -> Self:
        """Takes over what a crashed server started with this mark."""
        self._marks.after_crash()
        return self

    def spawn(
        self,
        command: Command,
        policy: Policy,
        on_output: OnLines,
        on_error: OnLines,
        on_exit: Callable[[], None] = lambda: None,
    ) -> Child:
        process = self._marks.spawn(command, policy, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        child = Child(process, on_output, on_error, on_exit)
        self._children.append(child)
        return child

    def offer(self, path: str, command: Command, on_fault: Callable[[str], None]) -> None:
        """Starts the command outside any sandbox, each time that a process of this tree asks at this socket."""
        self._offered.append(OutsideCommand(path, partial(self._marks.spawn, command, UNCONFINED), on_fault))

    async def execute(self, directory: str, environment: Mapping[str, str], argv: Sequence[str]) -> tuple[int, str]:
        """Runs a short command of our own. Gives its exit code, and all that it printed."""
        lines: list[str] = []
        try:
            child = self.spawn(Command(argv, directory, environment), UNCONFINED, lines.extend, lines.extend)
        except OSError as error:
            return 127, f"{argv[0]}: {error.strerror}"
        child.send("", more_to_come=False)
        await child.exited.wait()
        child.close()
        self._children.remove(child)
        return child.code or 0, "\n".join(lines)

    def find(self) -> list[psutil.Process]:
        return self._marks.find()

    def effort(self) -> object:
        """A value that changes whenever one of the processes computes or writes."""
        work = []
        with suppress(OSError):
            for process in self._marks.find():
                with suppress(*UNREADABLE):
                    written = process.io_counters().write_chars if psutil.LINUX else 0
                    work.append((process.pid, sum(process.cpu_times()[:4]), written))
        return sorted(work)

    async def end(self, grace: float, already_asked: bool = False) -> None:
        """Ends every process, and returns when all are gone. The tool is asked first: it can best stop its commands."""
        while self._offered:
            self._offered.pop().close()
        deadline = self._clock.monotonic() + grace
        asked_groups = []
        for child in self._children:
            with suppress(OSError):
                if child.code is None or not psutil.pid_exists(child.pid):  # or else a stranger has its id by now
                    self._marks.remember(child.pid)
            if child.code is None and not already_asked:
                child.signal_group(signal.SIGTERM)
                asked_groups.append(child.pid)
        if any(child.code is None for child in self._children):
            with self._clock.move_on_after(grace):
                await self._children_exit()
            for child in self._children:
                child.signal_group(signal.SIGKILL)
        await self._end_strays(deadline, asked_groups)
        await self._children_exit()
        self._marks.forget()
        self.close()

    async def kill_children(self, grace: float) -> None:
        """Kills the tool with no warning. It is held still until its commands have had SIGTERM, and time to end."""
        running = [child for child in self._children if child.code is None]
        for child in running:
            with suppress(OSError):
                self._marks.remember(child.pid)
            child.signal_group(signal.SIGSTOP)
        groups = [child.pid for child in running]
        await self._end_strays(self._clock.monotonic() + grace, groups, awaits_groups=False)
        for child in running:
            child.signal_group(signal.SIGKILL)
        await self._children_exit()

    def close(self) -> None:
        while self._children:
            self._children.pop().close()

    async def _children_exit(self) -> None:
        for child in self._children:
            await child.exited.wait()

    async def _strays(self) -> list[psutil.Process]:
        """Lists the marked processes. That takes a file descriptor, and until one is free no process counts as gone."""
        while True:
            try:
                return self._marks.find()
            except OSError as error:
                log.warning("Cannot look for a run's processes, and will try again: %s", error)
                await self._clock.sleep(LOOK_AGAIN)

    async def _end_strays(self, deadline: float, asked_groups: list[int], awaits_groups: bool = True) -> None:
        asked: set[psutil.Process] = set()
        pause = 0.001
        spared = () if awaits_groups else asked_groups
        while strays := [process for process in await self._strays() if _group_of(process) not in spared]:
            overdue = self._clock.monotonic() >= deadline
            for process in strays:
                with suppress(*UNREADABLE):
                    if overdue:
                        process.kill()
                    elif process not in asked and _group_of(process) not in asked_groups:
                        process.terminate()
                    asked.add(process)
            # They are not our children, so no portable event tells of their exit.
            await self._clock.sleep(pause)
            pause = min(pause * 2, 0.1)


def _group_of(process: psutil.Process) -> int | None:
    with suppress(OSError):
        return os.getpgid(process.pid)
    return None
