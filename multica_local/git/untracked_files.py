"""The files in a worktree that no commit holds: brought by `copy`, made by `setup`, or ignored by git."""

import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from multica_local.git.layout import links_among

Extras = Mapping[str, int | None]
"""Files that are no part of the work: while they keep this time of change, or with None, for good."""

GONE = -1  # as a time of change
AS_MADE = -2  # as a time of change: a new file of `setup` or the check, which nobody has changed
CACHES = ("node_modules", "__pycache__")
CACHE_SIGNS = {"CACHEDIR.TAG", "pyvenv.cfg"}


def private(extras: Extras) -> set[str]:
    """The files that no commit may hold."""
    return {path for path, stamp in extras.items() if stamp in (None, AS_MADE)}


def is_cache(folder: Path) -> bool:
    return folder.name in CACHES or any(os.path.lexists(folder / sign) for sign in CACHE_SIGNS)


def loose_files(top: Path, tracked: Container[str]) -> Iterator[str]:
    """Lists the files that git does not track, those of submodules too, less the caches that a tool makes again."""
    for folder, folders, files in os.walk(top):
        above = "" if folder == str(top) else f"{os.path.relpath(folder, top)}/"
        if above and is_cache(Path(folder)):
            folders.clear()
            continue
        paths = (above + name for name in (*files, *links_among(folder, folders)))
        yield from (path for path in paths if path != ".git" and path not in tracked)
