"""Compares a checkout's files with the two sides of a stored diff, and stages one side for a write."""

import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git.checkout_write import CheckoutWrite, stamp_of
from multica_local.git.index import entries
from multica_local.git.scratch_repository import EXECUTABLE, LINK, SUBMODULE, Entry, ScratchRepository
from multica_local.git.spellings import misspelled
from multica_local.git.write_journal import FOLDER, Stamp


class Version(NamedTuple):
    """A file as it was before a run, or after it."""

    entry: Entry  # its blob holds the bytes that were on the disk, or a link's target
    permissions: int | None  # None for a link or a submodule, and in a diff that 0.1.0 stored

    @property
    def is_kept(self) -> bool:
        """Whether there is a copy to restore it from."""
        return self.entry.mode != SUBMODULE


class Restore(NamedTuple):
    """One file's way from the version that it should have now to the one that is wanted. None is no file."""

    expected: Version | None
    wanted: Version | None

    @property
    def changes_permissions(self) -> bool:
        known = [version.permissions for version in self if version and version.permissions is not None]
        return len(set(known)) == 2


class Found(NamedTuple):
    entry: Entry | None  # None for what git cannot store, such as a socket
    stamp: Stamp


async def survey(scratch_repo: ScratchRepository, top: Path, paths: Collection[str]) -> dict[str, Found]:
    """Reads those of these files that are there. The stamps come first, so that a later edit cannot go unseen."""
    absent = await run_sync(misspelled, top, paths)
    stamps = await run_sync(lambda: {path: stamp_of(top, path) for path in paths if path not in absent})
    present = {path: stamp for path, stamp in stamps.items() if stamp and stamp != FOLDER}
    git = scratch_repo.index("found").at(top).with_variables(GIT_WORK_TREE=top)
    await scratch_repo.record(git, present)
    read = {path: each.entry for path, each in (await entries(git)).items()}
    return {path: Found(read.get(path), stamp) for path, stamp in present.items()}


def is_as_expected(found: Found | None, restore: Restore) -> bool:
    return _is_alike(found, restore.expected, restore.wanted)


def is_as_wanted(found: Found | None, restore: Restore) -> bool:
    if found and restore.wanted and restore.changes_permissions:
        return found.entry == restore.wanted.entry and stat.S_IMODE(found.stamp.mode) == restore.wanted.permissions
    return _is_alike(found, restore.wanted, restore.expected)


async def stage(
    scratch_repo: ScratchRepository, write: CheckoutWrite, restores: Mapping[str, Restore], found: Mapping[str, Found]
) -> None:
    """Writes the wanted versions, byte for byte and with their permissions, for `write` to bring in."""
    git = scratch_repo.git.with_variables(GIT_WORK_TREE=write.files, GIT_INDEX_FILE=scratch_repo.folder / "wanted")
    await scratch_repo.put(git, {path: restore.wanted.entry for path, restore in restores.items() if restore.wanted})
    await git.with_settings({"core.symlinks": "true"}).run("checkout-index", "--all")

    def set_permissions() -> None:
        for path, restore in restores.items():
            if (permissions := _permissions(restore, found.get(path))) is not None:
                (write.files / path).chmod(permissions)

    await run_sync(set_permissions)


def _is_alike(found: Found | None, version: Version | None, other: Version | None) -> bool:
    """Compares a file with a version.

    A mode counts only where the run changed it, since some file systems show every file as executable.
    """
    if found is None or version is None or found.entry is None:
        return found is None and version is None
    entry = version.entry
    if (other is None or other.entry.mode == entry.mode) and LINK not in (found.entry.mode, entry.mode):
        return found.entry.id == entry.id
    return found.entry == entry


def _permissions(restore: Restore, found: Found | None) -> int | None:
    """Chooses a restored file's permissions. Unless the run changed them, it keeps those that the file has now."""
    expected, wanted = restore
    if wanted is None or wanted.entry.mode == LINK:
        return None
    if found is None or expected is None or not stat.S_ISREG(found.stamp.mode) or restore.changes_permissions:
        return wanted.permissions
    present = stat.S_IMODE(found.stamp.mode)
    if expected.entry.mode == wanted.entry.mode:
        return present
    return present | (present & 0o444) >> 2 if wanted.entry.mode == EXECUTABLE else present & ~0o111
