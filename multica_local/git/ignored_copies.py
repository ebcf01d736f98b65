"""Copies a checkout's small ignored text files, such as `.env`, of which git has no copy. No diff shows them."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from multica_local.git.scratch_repository import lstat_inside
from multica_local.git.snapshot_start import Start
from multica_local.git.stamps import folder_of

LARGEST, MOST = 1 << 16, 200


def take(start: Start, known: Collection[str], target: Path) -> None:
    """Copies those nearest the top, from the folders that hold `known` files. Others have builds and packages."""
    stamps = start.inventory.stamps
    small = [
        path
        for path in stamps.keys() - known
        if path.startswith(start.scope) and stat.S_ISREG(stamps[path][0]) and 0 < stamps[path][1] <= LARGEST
    ]
    folders = {start.scope, *map(folder_of, known)} if small else set()
    chosen = sorted((path for path in small if folder_of(path) in folders), key=lambda path: (path.count("/"), path))
    for path in chosen[:MOST]:
        if (content := _start_of(start.layout[0], path)) and b"\0" not in content:
            _write(target / path, content)


def keep_lost(copies: Path, top: str, changed: Iterable[str], target: Path) -> list[str]:
    """Keeps the copies whose contents are gone, and lists them. A file that only grew, as a log does, lost none."""
    lost = []
    for path in sorted(changed):
        if (old := _start_of(str(copies), path)) and not _start_of(top, path).startswith(old):
            _write(target / path, old)
            lost.append(path)
    return lost


def _start_of(top: str, path: str) -> bytes:
    found = lstat_inside(top, path)
    if found and stat.S_ISREG(found.st_mode):
        with suppress(OSError), open(f"{top}/{path}", "rb") as file:
            return file.read(LARGEST)
    return b""


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as opened:
        opened.write(content)
