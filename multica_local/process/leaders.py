"""Records the id and start time of each process that we start, so that it can be found after a crash.

A record is the name of an empty file: it needs no write to a database that may be locked, and cannot be half written.
"""

import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from multica_local.process.relatives import UNREADABLE

RECORD = re.compile(r"([0-9a-f]+)-([0-9]+)-.+")  # the mark, the process's id, and its identity


class Leaders:
    """The processes that were started with one mark. Each leads a session. With no folder, nothing is stored."""

    def __init__(self, folder: Path | None, mark: int) -> None:
        self._folder, self._mark = folder, f"{mark:x}"
        self._records: list[Path] = []
        self.sessions: set[int] = set()

    def add(self, process: psutil.Process) -> None:
        self.sessions.add(process.pid)
        if self._folder:
            self._records.append(record := self._folder / self._name_of(process))
            with suppress(OSError):  # a full disk must not refuse a run, which still has its mark
                self._folder.mkdir(exist_ok=True)
                record.touch(exist_ok=False)

    def survivors(self) -> list[psutil.Process]:
        """Reads what a crashed server recorded. A process that has only been given a leader's id is left out."""
        found = []
        for record in self._folder.glob(f"{self._mark}-*") if self._folder else ():
            if parts := RECORD.fullmatch(record.name):
                self._records.append(record)
                self.sessions.add(pid := int(parts[2]))
                with suppress(*UNREADABLE):
                    if self._name_of(process := psutil.Process(pid)) == record.name:
                        found.append(process)
        return found

    def forget(self) -> None:
        self.sessions.clear()
        while self._records:
            with suppress(OSError):
                self._records.pop().unlink()

    def _name_of(self, process: psutil.Process) -> str:
        # psutil hashes the id and the kernel's own start time. `create_time` would shift whenever the clock is set.
        return f"{self._mark}-{process.pid}-{hash(process) % (1 << 64):x}{_boot()}"


def recorded_marks(folder: Path) -> set[int]:
    return {int(parts[1], 16) for path in folder.glob("*-*") if (parts := RECORD.fullmatch(path.name))}


@cache
def _boot() -> str:
    """Tells one boot from another on Linux, which counts start times from the boot. macOS gives the time of day."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip() if sys.platform == "linux" else ""
