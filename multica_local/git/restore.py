"""Puts files back as a diff had them. It writes files only, and nothing in git's own data."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git.command import shown
from multica_local.git.scratch_repository import (
    EXECUTABLE,
    LINK,
    SUBMODULE,
    Changes,
    Entry,
    ScratchRepository,
    lstat_inside,
)
from multica_local.git.snapshots import entries
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few

DRAFT = ".multica-local-draft"


class EditedSince(Conflict):
    code = "edited_since"


class Restored(NamedTuple):
    restored: list[str]
    left: list[str]  # submodules, and files of which no copy was kept


async def restore(scratch_repo: ScratchRepository, top: Path, directory: Path, present: str, wanted: str) -> Restored:
    """Changes files from one tree to the other.

    A file may be as either tree has it, so a restore that was cut short can simply be done again.
    """
    everything = await scratch_repo.changes(present, wanted)
    changes = {path: pair for path, pair in everything.items() if all(not e or e.mode != SUBMODULE for e in pair)}
    git = scratch_repo.index("found").at(top).given(GIT_WORK_TREE=top)
    await scratch_repo.record(git, changes)
    found = {path: entry for path, (entry, _) in (await entries(git)).items()}
    todo = {path: pair for path, pair in changes.items() if not _alike(found.get(path), pair.new, pair.old)}
    if edited := await run_sync(_edited, str(top), todo, found):
        raise EditedSince(
            f"Nothing was restored, because these have changed since: {first_few([*map(shown, edited)])}. "
            "Undo the later runs first, or put your edits aside."
        )
    source = scratch_repo.folder / "files"
    source.mkdir()
    git = scratch_repo.git.given(GIT_WORK_TREE=source, GIT_INDEX_FILE=scratch_repo.folder / "wanted")
    await scratch_repo.put(git, {path: pair.new for path, pair in todo.items() if pair.new})
    await git.run("checkout-index", "--all")
    await run_sync(_apply, top, directory, source, todo)
    return Restored([*map(shown, changes)], [shown(path) for path in everything if path not in changes])


def _alike(found: Entry | None, entry: Entry | None, other: Entry | None) -> bool:
    """Compares a file with an entry.

    A mode counts only where the run changed it, since some file systems show every file as executable.
    """
    if found and entry and (other is None or other.mode == entry.mode) and LINK not in (found.mode, entry.mode):
        return found.id == entry.id
    return found == entry


def _edited(top: str, todo: Changes, found: dict[str, Entry]) -> list[str]:
    leaving = {path for path, pair in todo.items() if pair.new is None}
    return [
        path
        for path, (old, new) in todo.items()
        if not _alike(found.get(path), old, new) or (new and not old and _is_blocked(top, path, leaving))
    ]


def _is_blocked(top: str, path: str, leaving: set[str]) -> bool:
    """Tells whether something that stays is in the way: in a folder at this path, or as a file or link above it."""
    for parent in map(str, Path(path).parents[:-1]):
        if (above := lstat_inside(top, parent)) and not stat.S_ISDIR(above.st_mode):
            return parent not in leaving
    inside = (file for file in Path(top, path).rglob("*") if file.is_symlink() or not file.is_dir())
    return any(str(file.relative_to(top)) not in leaving for file in inside)


def _apply(top: Path, directory: Path, source: Path, todo: Changes) -> None:
    for gone in (top / path for path, pair in todo.items() if pair.new is None):
        gone.unlink()
        with suppress(OSError):
            while directory in (gone := gone.parent).parents:
                gone.rmdir()
    for path, (old, new) in todo.items():
        if new:
            _replace(top / path, source / path, old, new)


def _replace(path: Path, source: Path, old: Entry | None, new: Entry) -> None:
    """Replaces a file in one step, and keeps its permissions."""
    if old is None and path.is_dir():
        shutil.rmtree(path)  # it holds only empty folders
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFT)
    draft.unlink(missing_ok=True)
    try:
        shutil.copy(source, draft, follow_symlinks=False)
        if old and LINK not in (old.mode, new.mode):
            mode = stat.S_IMODE(path.stat().st_mode)
            if old.mode != new.mode:
                mode = mode | (mode & 0o444) >> 2 if new.mode == EXECUTABLE else mode & ~0o111
            draft.chmod(mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
