"""The files of a directory of the user's as they are now, and the id of their tree. It writes no object."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git.command import Git
from multica_local.git.index import copy_index
from multica_local.git.layout import Layout
from multica_local.git.scratch_repository import (
    EXECUTABLE,
    LARGEST_FILE,
    LINK,
    REGULAR,
    Entry,
    ScratchRepository,
    lstat_inside,
)
from multica_local.git.untracked_files import loose_files

FOLDER = "40000"


class PresentFiles(NamedTuple):
    tree: str
    entries: Mapping[str, Entry]
    tracked: Container[str]


class FileReader:
    """Reads one directory again and again. It hashes only the files that have changed since the last time."""

    def __init__(self, top: Path, hidden: Path) -> None:
        self._top, self._hidden = top, f"{os.path.relpath(hidden, top)}/"
        self._hashed: dict[str, tuple[object, Entry]] = {}
        self._last: tuple[object, str] | None = None

    async def in_checkout(self, git: Git, layout: Layout, scratch: Path) -> PresentFiles:
        """Gives the files that git does not ignore. It runs no filter, so an uncommitted file counts as its bytes."""
        repository = ScratchRepository(git, scratch, layout.id_length(), [layout.common / "objects"])
        await repository.lay_out_like(layout.common)
        if (excludes := layout.common / "info/exclude").is_file():
            (scratch / "info/exclude").write_bytes(excludes.read_bytes())
        await copy_index(layout, scratch)
        git = repository.git.at(layout.top).with_variables(GIT_WORK_TREE=layout.top, GIT_INDEX_FILE=scratch / "index")
        listed = await git.fields("ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard")
        return await run_sync(self._from_listing, listed, "sha256" if layout.id_length() == 64 else "sha1")

    async def without_git(self) -> PresentFiles:
        """Gives every file but caches. Their sizes and times stand for their contents."""

        def read() -> PresentFiles:
            entries = self._read(loose_files(self._top, ()), "sha1", largest=-1)
            return PresentFiles(_tree_id(entries, "sha1"), entries, ())

        return await run_sync(read)

    def _from_listing(self, listed: list[str], algorithm: str) -> PresentFiles:
        staged, unsure = {}, set()
        for line in listed:
            if line[0] == "?":
                unsure.add(line[2:])
                continue
            facts, _, path = line.partition("\t")
            tag, mode, object_id, _ = facts.split()
            staged[path] = Entry(mode, object_id)
            # Git does not look at a file that is marked skip-worktree or assume-unchanged.
            if tag != "H" and (tag not in "Ss" or os.path.lexists(self._top / path)):
                unsure.add(path)
        entries = {path: entry for path, entry in staged.items() if path not in unsure}
        entries |= self._read(unsure, algorithm, LARGEST_FILE)
        digest = hash(frozenset(entries.items()))
        if not self._last or self._last[0] != digest:
            self._last = digest, _tree_id(entries, algorithm)
        return PresentFiles(self._last[1], entries, staged)

    def _read(self, paths: Iterable[str], algorithm: str, largest: int) -> dict[str, Entry]:
        known, self._hashed = self._hashed, {}
        for path in paths:
            found = None if path.startswith(self._hidden) else lstat_inside(str(self._top), path)
            if found and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
                stamp = (found.st_size, found.st_mode, found.st_mtime_ns, found.st_ctime_ns)
                is_known = path in known and known[path][0] == stamp
                entry = known[path][1] if is_known else _entry(self._top / path, found, algorithm, largest)
                self._hashed[path] = stamp, entry
        return {path: entry for path, (_, entry) in self._hashed.items()}


def _entry(file: Path, found: os.stat_result, algorithm: str, largest: int) -> Entry:
    if stat.S_ISLNK(found.st_mode):
        return Entry(LINK, _object_id("blob", os.fsencode(os.readlink(file)), algorithm))
    fits = found.st_size <= largest and os.access(file, os.R_OK)
    content = file.read_bytes() if fits else f"{found.st_size} {found.st_mtime_ns}".encode()
    return Entry(EXECUTABLE if found.st_mode & stat.S_IXUSR else REGULAR, _object_id("blob", content, algorithm))


def _tree_id(entries: Mapping[str, Entry], algorithm: str) -> str:
    """Gives the id that `git write-tree` would."""
    folders = defaultdict[str, dict[str, Entry]](dict)
    for path, entry in entries.items():
        name, slash, rest = path.partition("/")
        folders[name + slash][rest] = entry
    content = bytearray()
    for name in sorted(folders, key=os.fsencode):  # git too sorts a folder as if its name ended in a slash
        mode, object_id = (FOLDER, _tree_id(folders[name], algorithm)) if name[-1] == "/" else folders[name][""]
        content += os.fsencode(f"{mode} {name.rstrip('/')}\0") + bytes.fromhex(object_id)
    return _object_id("tree", bytes(content), algorithm)


def _object_id(kind: str, content: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, f"{kind} {len(content)}\0".encode() + content, usedforsecurity=False).hexdigest()
