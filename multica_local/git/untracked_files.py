"""The files in a worktree that no commit holds: brought by `copy`, made by `setup`, or ignored by git."""

import os
import shutil
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from multica_local.git.layout import links_among
from multica_local.model.globs import Globs

Extras = Mapping[str, int | None]
"""Files that are no part of the work: while they keep this time of change, or with None, for good."""

GONE = -1  # as a time of change
AS_MADE = -2  # as a time of change: a new file of `setup` or the check, which nobody has changed
CACHES = ("node_modules", "__pycache__")
CACHE_SIGNS = {"CACHEDIR.TAG", "pyvenv.cfg"}


def private(extras: Extras) -> set[str]:
    """The files that no commit may hold."""
    return {path for path, stamp in extras.items() if stamp in (None, AS_MADE)}


def copy_files(globs: Sequence[str], source: Path, target: Path) -> list[Path]:
    """Copies the matching files that the target lacks, and gives all that match. A named folder comes whole."""
    wanted, matches = Globs(globs), []
    for folder, folders, files in os.walk(source):
        above = Path(folder).relative_to(source).parts
        links = links_among(folder, folders)
        folders[:] = [name for name in folders if name != ".git" and wanted.may_match_in((*above, name))]
        for name in (*files, *links):
            original, copy = Path(folder, name), target.joinpath(*above, name)
            fit = name != ".git" and (original.is_file() or original.is_symlink())
            if fit and wanted.matches((*above, name)) and copy.parent.resolve() == copy.parent:
                matches.append(copy)
                if not os.path.lexists(copy):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(original, copy, follow_symlinks=False)
    return matches


def loose_files(top: Path, tracked: Container[str]) -> Iterator[str]:
    """Lists the files that git does not track, those of submodules too, less the caches that a tool makes again."""
    for folder, folders, files in os.walk(top):
        above = "" if folder == str(top) else f"{os.path.relpath(folder, top)}/"
        if above and (os.path.basename(folder) in CACHES or CACHE_SIGNS.intersection(files)):
            folders.clear()
            continue
        paths = (above + name for name in (*files, *links_among(folder, folders)))
        yield from (path for path in paths if path != ".git" and path not in tracked)
