"""How much of the disk a home takes. `status` asks, so the answer never waits for a long walk."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from math import inf
from pathlib import Path
from threading import Thread

from msgspec import Struct

from multica_local.config.home import Home

FEW_FILES = 200  # counting so many takes about a millisecond
STALE = 300.0


class DiskUse(Struct):
    """In bytes. In a large home `files` is from an earlier request, and null until it has been counted once."""

    database: int
    files: int | None
    free: int


class DiskMeter:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._files: int | None = None
        self._counted_at = -inf
        self.counting: Thread | None = None

    def use(self) -> DiskUse:
        home = self._home
        if time.monotonic() - self._counted_at > STALE and not (self.counting and self.counting.is_alive()):
            self._count_if_small()
        return DiskUse(size_of(home.database, *home.journals), self._files, shutil.disk_usage(home.root).free)

    def forget(self) -> None:
        self._counted_at = -inf

    def _count_if_small(self) -> None:
        sizes = list(islice(self._sizes(), FEW_FILES))
        if len(sizes) < FEW_FILES:
            self._files = sum(sizes)
        else:
            self._files = self._files if self.counting else None
            self.counting = Thread(target=self._count, daemon=True)
            self.counting.start()

    def _count(self) -> None:
        self._files, self._counted_at = sum(self._sizes()), time.monotonic()

    def _sizes(self) -> Iterator[int]:
        home = self._home
        for path in set(home.root.glob("*")) - {home.database, *home.journals}:
            yield from _sizes(str(path))


def size_of(*paths: Path) -> int:
    return sum(size for path in paths for size in _sizes(str(path)))


def _sizes(top: str) -> Iterator[int]:
    """Yields the size of each file and folder. No link is followed."""
    with suppress(OSError):
        yield os.lstat(top).st_blocks * 512
    folders = [] if os.path.islink(top) else [top]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False).st_blocks * 512
