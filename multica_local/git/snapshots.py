"""Records the files of a checkout before a run. `snapshot_comparison.py` finds what is different afterwards.

A snapshot is a copy of the user's index, a copy of each file that the index does not hold, and the files' stamps.
"""

import os
import shutil
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from multica_local.git import ignored_copies, incoming, index, stamps
from multica_local.git.command import Git, split
from multica_local.git.ignores import literal
from multica_local.git.layout import Layout, layout_of
from multica_local.git.scratch_repository import (
    LARGEST_FILE,
    Entry,
    ScratchRepository,
)
from multica_local.git.snapshot_start import Start, read_start, write_start
from multica_local.git.stamps import Inventory, folder_of
from multica_local.model.errors import TooLarge
from multica_local.task_groups import side_by_side

MOST_UNCOMMITTED = 20_000
WORTH_REUSING = 1 << 20  # bytes of copies
FILE_CLOCK_LAG = 0.02  # seconds
TAKEN, EARLIER, IGNORED = "taken", "earlier", "ignored"


class Snapshot:
    """A snapshot that has been taken. All of it is in its folder, so a later server can go on with it."""

    def __init__(self, git: Git, folder: Path, store: Path, start: Start) -> None:
        """`store` has the objects of earlier diffs, of which the snapshot needs no copies of its own."""
        self.start, self.folder, self._store, self._git = start, folder, store, git
        self.layout = Layout(*map(Path, start.layout))
        self._top = start.layout[0]
        self.scratch_repo = ScratchRepository(git, folder, start.id_length, [self.layout.common / "objects", store])
        self.before = self.in_checkout(self.scratch_repo.git, folder / "index")
        self.history = git.at(folder).with_variables(GIT_DIR=self.layout.own)

    @classmethod
    async def load(cls, git: Git, folder: Path, store: Path, directory: Path) -> "Snapshot | None":
        if start := await run_sync(read_start, folder / TAKEN):
            return cls(git, folder, store, start)
        layout = is_taken(folder) and (folder / "nested").exists() and layout_of(directory)
        return await cls(git, folder, store, Start.empty(layout, directory, ()))._adopt() if layout else None

    async def _adopt(self) -> "Snapshot":
        """Goes on with a snapshot that 0.1.0 left in a crash. Its index holds its copies, and it has no stamps."""
        start, folder = self.start, self.folder
        start.at_ns, start.nested = (folder / TAKEN).stat().st_mtime_ns, split((folder / "nested").read_bytes())
        start.refs = await incoming.refs_of(self.history)
        listed = await run_sync(stamps.of_paths, self._top, await index.touched(self.before))
        start.inventory = Inventory({path: stamp for path, stamp in listed.items() if stamp[3] < start.at_ns})
        await run_sync(write_start, folder / TAKEN, start)
        return self

    @classmethod
    async def take(
        cls,
        git: Git,
        folder: Path,
        store: Path,
        layout: Layout,
        directory: Path,
        ours: Path,
        only: Collection[str] | None,
        is_clean: bool,
    ) -> "Snapshot":
        """Takes a snapshot of `directory`, less our own folder. If `folder` holds a retired one, its copies are reused.

        With `only`, no other file that git ignores or finds unchanged is stamped: quicker, but too little for undo.
        `is_clean` vouches that the files are exactly the index's, so that none is looked at.
        """
        snapshot = cls(git, folder, store, Start.empty(layout, directory, [ours, layout.own, layout.common]))
        await snapshot._fill(only, is_clean)
        return snapshot

    async def _fill(self, only: Collection[str] | None, is_clean: bool) -> None:
        start, layout, folder = self.start, self.layout, self.folder
        await self.scratch_repo.lay_out_like(layout.common)
        theirs, ours = layout.common / "info/exclude", [f"/{literal(Path(path))}" for path in start.skipped]
        patterns = [theirs.read_bytes() if theirs.is_file() else b"", *map(os.fsencode, ours)]
        (folder / "info/exclude").write_bytes(b"\n".join(patterns))
        start.at_ns = (folder / "info/exclude").stat().st_mtime_ns
        await index.copy_index(layout, folder)
        paths: list[str] = []
        tracked: list[str] = []
        unwatched: list[str] = []
        walk = stamps.Walk(self._top, start.skipped)

        async def list_touched() -> None:
            if not is_clean:
                paths[:], start.nested = await index.survey(self.before, self.pathspec)

        async def list_tracked() -> None:
            tracked[:], unwatched[:] = await index.tracked(self.before)
            if only is None:
                await run_sync(walk.enter_folders_of, tracked)

        async def read_refs() -> None:
            start.refs = await incoming.refs_of(self.history)

        await side_by_side(list_touched, list_tracked, read_refs)
        if len(paths) > MOST_UNCOMMITTED:
            raise TooLarge(
                f"Over {MOST_UNCOMMITTED:,} files are uncommitted.", hint="Commit them, or have git ignore them."
            )
        start.has_unwatched = bool(unwatched)
        paths += await self.present(unwatched)
        if only is None:
            start.inventory = await run_sync(walk.finish, [*paths, f"{start.scope}."])
            await run_sync(ignored_copies.take, start, [*tracked, *paths], folder / IGNORED)
            paths += await self._converted(tracked, has_rules=walk.has_file_named(".gitattributes"))
        elif paths or only:
            start.inventory = Inventory(await run_sync(stamps.of_paths, self._top, [*paths, *only]))
        start.copies = await self._reusable(paths)
        fresh = [path for path in paths if path not in start.copies]
        submodules = [path for path in fresh if os.path.lexists(f"{self._top}/{path}/.git")]
        start.copies |= await self.copy(fresh, submodules, {})
        await run_sync(write_start, folder / TAKEN, start)

    def edits(self) -> index.Edits:
        """Gives a search for the tracked files that have changed. It runs no filter, so it finds all that one would."""
        return index.Edits(self.before, self.folder / "index", self.pathspec)

    async def read_newest_files(self) -> None:
        """Has git read the files that are as new as the index, so that a comparison can go by their times."""
        copy = self.folder / "index"
        rest_of_its_second = copy.stat().st_mtime // 1 + 1 - time.time()
        await anyio.sleep(min(max(rest_of_its_second, 0), 1) + FILE_CLOCK_LAG)
        edits = self.edits()
        await run_sync(index.trust_untouched, Path(self._top), copy, await edits.paths(), edits.began_ns)

    def note_end(self, last_seen: float | None = None) -> None:
        """Notes that the run ends now, or when it was last seen. It is a file's time, which a full disk takes too."""
        if not self.ended_at:
            os.utime(self.folder / TAKEN, (last_seen, last_seen) if last_seen else None)

    @property
    def ended_at(self) -> float:
        return (self.folder / TAKEN).stat().st_mtime

    async def retire(self, changed: Collection[str]) -> bool:
        """Drops all but the copies that the next snapshot here can reuse. Tells whether those are worth keeping."""
        start = self.start
        kept = {path: entry for path, entry in start.copies.items() if entry and path not in changed}
        kept_stamps = {path: stamp for path in kept if (stamp := start.settled_stamp(path))}
        if sum(stamp[1] for stamp in kept_stamps.values() if stamp[1] <= LARGEST_FILE) < WORTH_REUSING:
            return False
        await run_sync(self.scratch_repo.keep_only, {entry.id for entry in kept.values()})
        if self._store.is_dir():
            await ScratchRepository(self._git, self.folder, start.id_length, [self._store]).git.run("prune-packed")
        await run_sync(shutil.rmtree, self.folder / IGNORED, True)
        (self.folder / TAKEN).rename(self.folder / EARLIER)
        for file in self.folder.iterdir():
            if file.is_file() and file.name != EARLIER:
                file.unlink()
        return True

    @cached_property
    def pathspec(self) -> str:
        return f":(literal){self.start.scope[:-1]}" if self.start.scope else "."

    def in_checkout(self, git: Git, index_file: Path) -> Git:
        """Gives a git that works on the checkout's files, with this index."""
        return git.at(self._top).with_variables(GIT_WORK_TREE=self._top, GIT_INDEX_FILE=index_file)

    async def present(self, paths: Sequence[str]) -> list[str]:
        """Lists those of these files that are on the disk now, in the run's folder."""

        def present() -> list[str]:
            folders = {folder for folder in {*map(folder_of, paths)} if os.path.isdir(f"{self._top}/{folder}")}
            inside = (path for path in paths if path.startswith(self.start.scope) and folder_of(path) in folders)
            return [*stamps.of_paths(self._top, inside)]

        return await run_sync(present) if paths else []

    async def _converted(self, tracked: Sequence[str], has_rules: bool) -> list[str]:
        """Lists the files whose line ends or encoding git changed as it stored them, which their size gives away."""
        if not (has_rules or (self.layout.common / "info/attributes").exists()):
            settings = await self.before.attempt("config", "--get-regexp", r"^core\.(autocrlf|attributesfile)$")
            if settings.output in (b"", b"core.autocrlf false\n"):
                return []
        listed = await index.entries(self.before, [path for path in tracked if path.startswith(self.start.scope)])
        sizes = await self.scratch_repo.sizes(each.entry for each in listed.values())
        found = self.start.inventory.stamps
        stored = {path: sizes.get(each.entry.id, 0) for path, each in listed.items() if path in found}
        return [path for path, size in stored.items() if size < found[path][1] <= 2 * size + 2]

    async def _reusable(self, paths: Sequence[str]) -> dict[str, Entry | None]:
        """Gives the retired snapshot's copies of the files that have not changed since."""
        earlier = await run_sync(read_start, self.folder / EARLIER) if (self.folder / EARLIER).exists() else None
        if earlier is None or (earlier.layout, earlier.id_length) != (self.start.layout, self.start.id_length):
            return {}
        now = self.start.inventory.stamps
        same = (path for path in paths if path in now and earlier.settled_stamp(path) == now[path])
        copies = {path: entry for path in same if (entry := earlier.copies.get(path))}
        held = await run_sync(self.scratch_repo.loose_objects)
        held |= (await self.scratch_repo.sizes(entry for entry in copies.values() if entry.id not in held)).keys()
        return {path: entry for path, entry in copies.items() if entry.id in held}

    async def copy(
        self, paths: Sequence[str], submodules: Sequence[str], known: dict[str, Entry]
    ) -> dict[str, Entry | None]:
        """Stores these files as they are now. An entry in `known` stays if its submodule is not checked out."""
        if not paths:
            return {}
        git = self.in_checkout(self.scratch_repo.index("copies"), self.folder / "copies")
        await self.scratch_repo.put(git, known)
        await self.scratch_repo.record(git, paths, submodules)
        found = await index.entries(git)
        return {path: found[path].entry if path in found else None for path in paths}


def is_taken(folder: Path) -> bool:
    return (folder / TAKEN).exists()
