"""The files of a checkout before a run, and what is different afterwards.

A snapshot is a copy of the user's index, a copy of each file that the index does not hold, and the files' stamps.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Coroutine, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import anyio
from anyio.to_thread import run_sync

from multica_local.git import ignored_copies, incoming, index, spellings, stamps
from multica_local.git.command import Git, split
from multica_local.git.ignores import literal
from multica_local.git.layout import Layout, layout_of
from multica_local.git.not_shown import not_shown
from multica_local.git.scratch_repository import (
    EXECUTABLE,
    LARGEST_FILE,
    LINK,
    REGULAR,
    SUBMODULE,
    Changes,
    Entry,
    Pair,
    ScratchRepository,
    lstat_inside,
)
from multica_local.git.snapshot_start import Start, read_start, write_start
from multica_local.git.stamps import FileStamp, Inventory, folder_of, folders_of, is_alike
from multica_local.model.diffs import Obstacle
from multica_local.model.errors import TooLarge
from multica_local.task_groups import raising_first_error

MOST_UNCOMMITTED = 20_000
WORTH_REUSING = 1 << 20  # bytes of copies
FILE_CLOCK_LAG = 0.02  # seconds
TAKEN, EARLIER, IGNORED = "taken", "earlier", "ignored"


class Found(NamedTuple):
    """What is different after a run."""

    changes: Changes
    permissions: dict[str, tuple[int | None, int | None]]
    not_shown: dict[str, Obstacle]


class Snapshot:
    """A snapshot that has been taken. All of it is in its folder, so a later server can go on with it."""

    def __init__(self, git: Git, folder: Path, store: Path, start: Start) -> None:
        """`store` has the objects of earlier diffs, of which the snapshot needs no copies of its own."""
        self._start, self._folder, self._store, self._git = start, folder, store, git
        self.layout = Layout(*map(Path, start.layout))
        self._top = start.layout[0]
        self.scratch_repo = ScratchRepository(git, folder, start.id_length, [self.layout.common / "objects", store])
        self._before = self._in_checkout(self.scratch_repo.git, folder / "index")
        self._history = git.at(folder).with_variables(GIT_DIR=self.layout.own)

    @classmethod
    async def load(cls, git: Git, folder: Path, store: Path, directory: Path) -> "Snapshot | None":
        if start := await run_sync(read_start, folder / TAKEN):
            return cls(git, folder, store, start)
        layout = is_taken(folder) and (folder / "nested").exists() and layout_of(directory)
        return await cls(git, folder, store, Start.empty(layout, directory, ()))._adopt() if layout else None

    async def _adopt(self) -> "Snapshot":
        """Goes on with a snapshot that 0.1.0 left in a crash. Its index holds its copies, and it has no stamps."""
        start, folder = self._start, self._folder
        start.at_ns, start.nested = (folder / TAKEN).stat().st_mtime_ns, split((folder / "nested").read_bytes())
        start.refs = await incoming.refs_of(self._history)
        listed = await run_sync(stamps.of_paths, self._top, await index.touched(self._before))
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
        start, layout, folder = self._start, self.layout, self._folder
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
                paths[:], start.nested = await index.survey(self._before, self._pathspec)

        async def list_tracked() -> None:
            tracked[:], unwatched[:] = await index.tracked(self._before)
            if only is None:
                await run_sync(walk.enter_folders_of, tracked)

        async def read_refs() -> None:
            start.refs = await incoming.refs_of(self._history)

        await _side_by_side(list_touched, list_tracked, read_refs)
        if len(paths) > MOST_UNCOMMITTED:
            raise TooLarge(
                f"Over {MOST_UNCOMMITTED:,} files are uncommitted.", hint="Commit them, or have git ignore them."
            )
        start.has_unwatched = bool(unwatched)
        paths += await self._present(unwatched)
        if only is None:
            start.inventory = await run_sync(walk.finish, [*paths, f"{start.scope}."])
            await run_sync(ignored_copies.take, start, [*tracked, *paths], folder / IGNORED)
            paths += await self._converted(tracked)
        elif paths or only:
            start.inventory = Inventory(await run_sync(stamps.of_paths, self._top, [*paths, *only]))
        start.copies = await self._reusable(paths)
        fresh = [path for path in paths if path not in start.copies]
        submodules = [path for path in fresh if os.path.lexists(f"{self._top}/{path}/.git")]
        start.copies |= await self._copy(fresh, submodules, {})
        await run_sync(write_start, folder / TAKEN, start)

    def edits(self) -> index.Edits:
        """Gives a search for the tracked files that have changed. It runs no filter, so it finds all that one would."""
        return index.Edits(self._before, self._folder / "index", self._pathspec)

    async def read_newest_files(self) -> None:
        """Has git read the files that are as new as the index, so that `changes` can go by their times."""
        copy = self._folder / "index"
        rest_of_its_second = copy.stat().st_mtime // 1 + 1 - time.time()
        await anyio.sleep(min(max(rest_of_its_second, 0), 1) + FILE_CLOCK_LAG)
        edits = self.edits()
        await run_sync(index.trust_untouched, Path(self._top), copy, await edits.paths(), edits.began_ns)

    async def changes(self, edits: index.Edits | None = None) -> Found:
        """Finds what has changed since. A nested repository is in the diff only when it comes or goes."""
        start, before = self._start, self._start.inventory.stamps
        touched: list[str] = []
        nested: list[str] = []
        now: dict[str, FileStamp | None] = {}

        async def list_touched() -> None:
            touched[:], nested[:] = await index.survey(self._before, self._pathspec, edits)

        async def compare_stamps() -> None:
            now.update(await run_sync(stamps.changed, self._top, start.inventory, start.skipped) if before else {})

        await _side_by_side(*([edits.paths] if edits else []), list_touched, compare_stamps)
        if start.has_unwatched:
            touched += await self._present((await index.tracked(self._before))[1])
        inside = [path for path in now if path.startswith(start.scope)]
        touched += await self._added_by_force([path for path in inside if path not in before], touched)
        paths = [
            path
            for path in dict.fromkeys([*touched, *start.copies, *inside])
            if path[-1] != "/" and (path in now or not start.settled_stamp(path))
        ]
        new = [path for path in touched if path not in before] if before else []
        renamed = await run_sync(spellings.former_names, self._top, new, before) if new else set()
        paths += renamed.difference(paths)
        old = await self._as_they_were(paths)
        # A file that git did not know before the run is no new file if it was there, or may have been.
        hidden, listed = (*start.nested, *start.inventory.unlisted), set(touched)
        paths = [
            path
            for path in paths
            if path in old
            or (path in listed and path not in before and not path.startswith(hidden))
            or path in start.copies
        ]
        found = await self._compare(paths, old, renamed)
        found.changes.update(self._repositories(nested))
        accounted = {*paths, *(f"{path}/" for path in found.changes), *folders_of([*paths, *found.changes])}
        others = {path: stamp for path, stamp in now.items() if path not in accounted}
        new_rules = any(os.path.basename(path) == ".gitignore" for path in (*found.changes, *others))
        found.not_shown.update(await run_sync(not_shown, start, others, new_rules))
        found.not_shown.update(
            {
                f"{path}.git/": Obstacle.OTHER_REPOSITORY
                for path in nested
                if path in before and path not in start.nested
            }
        )
        return found

    async def own_part(self, changes: Changes) -> Changes:
        """Gives the changes less those that existing commits brought."""
        if not changes:
            return changes
        scratch, before, after = self.scratch_repo, self._start.refs, await incoming.refs_of(self._history)
        commits = await incoming.commit_steps(self._history, self.layout.own, before, after)
        stashes = await incoming.stash_steps(self._history, before, after)
        committed = await self._as_committed(changes) if commits else {}
        for number, (base, top) in enumerate([*commits, *stashes]):
            step = await scratch.changes(base or await scratch.tree({}), top)
            changes = await incoming.set_apart(scratch, changes, step, committed, if_present=number >= len(commits))
        return changes

    async def keep_ignored(self, found: Found, target: Path) -> list[str]:
        """Copies the old contents of the ignored files that were overwritten or deleted there, and lists those."""
        changed = [path for path, obstacle in found.not_shown.items() if obstacle is Obstacle.IGNORED]
        copies = self._folder / IGNORED
        return await run_sync(ignored_copies.keep_lost, copies, self._top, changed, target) if changed else []

    def note_end(self, last_seen: float | None = None) -> None:
        """Notes that the run ends now, or when it was last seen. It is a file's time, which a full disk takes too."""
        if not self.ended_at:
            os.utime(self._folder / TAKEN, (last_seen, last_seen) if last_seen else None)

    @property
    def ended_at(self) -> float:
        return (self._folder / TAKEN).stat().st_mtime

    def changed_after(self, path: str, moment: float) -> bool:
        """Tells whether a file may have changed after a moment. A missing or moved one is judged by its folder."""
        for place in (Path(path), *Path(path).parents):
            status = lstat_inside(self._top, str(place))
            if status and status.st_ctime > moment:
                return True
            if status and folder_of(str(place)) in self._start.inventory.stamps:
                break
        return False

    async def retire(self, changed: Collection[str]) -> bool:
        """Drops all but the copies that the next snapshot here can reuse. Tells whether those are worth keeping."""
        start = self._start
        kept = {path: entry for path, entry in start.copies.items() if entry and path not in changed}
        kept_stamps = {path: stamp for path in kept if (stamp := start.settled_stamp(path))}
        if sum(stamp[1] for stamp in kept_stamps.values() if stamp[1] <= LARGEST_FILE) < WORTH_REUSING:
            return False
        await run_sync(self.scratch_repo.keep_only, {entry.id for entry in kept.values()})
        if self._store.is_dir():
            await ScratchRepository(self._git, self._folder, start.id_length, [self._store]).git.run("prune-packed")
        await run_sync(shutil.rmtree, self._folder / IGNORED, True)
        (self._folder / TAKEN).rename(self._folder / EARLIER)
        for file in self._folder.iterdir():
            if file.is_file() and file.name != EARLIER:
                file.unlink()
        return True

    @cached_property
    def _pathspec(self) -> str:
        return f":(literal){self._start.scope[:-1]}" if self._start.scope else "."

    def _in_checkout(self, git: Git, index_file: Path) -> Git:
        return git.at(self._top).with_variables(GIT_WORK_TREE=self._top, GIT_INDEX_FILE=index_file)

    async def _present(self, paths: Sequence[str]) -> list[str]:
        def present() -> list[str]:
            folders = {folder for folder in {*map(folder_of, paths)} if os.path.isdir(f"{self._top}/{folder}")}
            inside = (path for path in paths if path.startswith(self._start.scope) and folder_of(path) in folders)
            return [*stamps.of_paths(self._top, inside)]

        return await run_sync(present) if paths else []

    async def _converted(self, tracked: Sequence[str]) -> list[str]:
        """Lists the files whose line ends or encoding git changed as it stored them, which their size gives away."""
        has_rules = any(path.endswith(".gitattributes") for path in self._start.inventory.stamps)
        if not (has_rules or (self.layout.common / "info/attributes").exists()):
            settings = await self._before.attempt("config", "--get-regexp", r"^core\.(autocrlf|attributesfile)$")
            if settings.output in (b"", b"core.autocrlf false\n"):
                return []
        listed = await index.entries(self._before, [path for path in tracked if path.startswith(self._start.scope)])
        sizes = await self.scratch_repo.sizes(each.entry for each in listed.values())
        found = self._start.inventory.stamps
        stored = {path: sizes.get(each.entry.id, 0) for path, each in listed.items() if path in found}
        return [path for path, size in stored.items() if size < found[path][1] <= 2 * size + 2]

    async def _reusable(self, paths: Sequence[str]) -> dict[str, Entry | None]:
        """Gives the retired snapshot's copies of the files that have not changed since."""
        earlier = await run_sync(read_start, self._folder / EARLIER) if (self._folder / EARLIER).exists() else None
        if earlier is None or (earlier.layout, earlier.id_length) != (self._start.layout, self._start.id_length):
            return {}
        now = self._start.inventory.stamps
        same = (path for path in paths if path in now and earlier.settled_stamp(path) == now[path])
        copies = {path: entry for path in same if (entry := earlier.copies.get(path))}
        held = await run_sync(self.scratch_repo.loose_objects)
        held |= (await self.scratch_repo.sizes(entry for entry in copies.values() if entry.id not in held)).keys()
        return {path: entry for path, entry in copies.items() if entry.id in held}

    async def _copy(
        self, paths: Sequence[str], submodules: Sequence[str], known: dict[str, Entry]
    ) -> dict[str, Entry | None]:
        """Stores these files as they are now. An entry in `known` stays if its submodule is not checked out."""
        if not paths:
            return {}
        git = self._in_checkout(self.scratch_repo.index("copies"), self._folder / "copies")
        await self.scratch_repo.put(git, known)
        await self.scratch_repo.record(git, paths, submodules)
        found = await index.entries(git)
        return {path: found[path].entry if path in found else None for path in paths}

    async def _added_by_force(self, new: Sequence[str], touched: Sequence[str]) -> list[str]:
        """Lists the ignored files, at or under these new paths, that the run has staged or committed."""
        ignored = {*new} - {*touched}
        if not ignored:
            return []
        listed = await self._in_checkout(self.scratch_repo.git, self.layout.own / "index").attempt("ls-files", "-z")
        folders = tuple(path for path in ignored if path[-1] == "/")
        staged = [path for path in split(listed.output) if path in ignored or path.startswith(folders)]
        return await self._present(staged)  # in a sparse checkout, a new folder has entries that were never on the disk

    async def _as_they_were(self, paths: Sequence[str]) -> dict[str, Entry]:
        """Gives the entries of the files that git knew before the run.

        The user's index may hold a file in another form than the disk did, which its size gives away.
        """
        copies, before = self._start.copies, self._start.inventory.stamps
        listed = await index.entries(self._before, [path for path in paths if path not in copies])
        sizes = await self.scratch_repo.sizes(each.entry for each in listed.values())
        found = {path: entry for path in paths if (entry := copies.get(path))}
        for path, (entry, size, _) in listed.items():
            size = before[path][1] if path in before else size or sizes.get(entry.id, 0)
            if entry.mode == SUBMODULE or sizes.get(entry.id) == size <= LARGEST_FILE:
                found[path] = entry
            elif sizes.get(entry.id, size) < size <= LARGEST_FILE:
                found[path] = await self._with_crlf(entry, size) or self.scratch_repo.stand_in(entry)
            else:
                found[path] = self.scratch_repo.stand_in(entry)
        return found

    async def _with_crlf(self, entry: Entry, size: int) -> Entry | None:
        content = (await self.scratch_repo.git.run("cat-file", "blob", entry.id)).replace(b"\n", b"\r\n")
        return Entry(entry.mode, await self.scratch_repo.blob(content)) if len(content) == size else None

    async def _compare(self, paths: Sequence[str], old: dict[str, Entry], gone: Collection[str]) -> Found:
        """`gone` has the names that seem to be there only because the file system ignores case."""
        found = Found({}, {}, {})
        submodules = {path: entry for path in paths if (entry := old.get(path)) and entry.is_submodule}
        present = [path for path in paths if path not in gone]
        new = await self._copy(present, [*submodules], submodules)
        now = await run_sync(stamps.of_paths, self._top, present) if present else {}
        for path in paths:
            was, is_now = self._start.inventory.stamps.get(path), now.get(path)
            pair, bits = Pair(old.get(path), new.get(path)), (_permissions(was), _permissions(is_now))
            if was:  # git's own idea of the mode is stale under `core.fileMode = false`
                pair = Pair(_with_mode(pair.old, was), _with_mode(pair.new, is_now))
            if pair.old and pair.old.is_stand_in and is_alike(was, is_now):
                continue
            if pair.old != pair.new:
                found.changes[path], found.permissions[path] = pair, bits
            elif was and is_now and bits[0] != bits[1]:
                found.not_shown[path], found.permissions[path] = Obstacle.PERMISSIONS, bits
        folders = folders_of(path for path, pair in found.changes.items() if None in pair)
        absent = spellings.misspelled(self._top, folders) if gone else ()
        for folder in folders:
            was = self._start.inventory.stamps.get(folder)
            status = None if folder in absent else lstat_inside(self._top, folder[:-1])
            bits_now = stat.S_IMODE(status.st_mode) if status and stat.S_ISDIR(status.st_mode) else None
            found.permissions[folder] = (was and stat.S_IMODE(was[0]), bits_now)
        return found

    def _repositories(self, nested: Sequence[str]) -> Changes:
        start, stand_in = self._start, self.scratch_repo.stand_in
        came = [path for path in nested if path not in start.nested and path not in start.inventory.stamps]
        went = [path for path in start.nested if not os.path.exists(f"{self._top}/{path}.git")]
        return {path[:-1]: Pair(None, stand_in(path)) for path in came} | {
            path[:-1]: Pair(stand_in(path), None) for path in went
        }

    async def _as_committed(self, changes: Changes) -> dict[str, Pair]:
        """Gives git's own entries, before and now, for the changed files that were as the index had them both times."""
        then = await index.entries(self._before, changes)
        now = await index.entries(self._in_checkout(self.scratch_repo.git, self.layout.own / "index"), changes)
        after = await run_sync(stamps.of_paths, self._top, changes)

        def is_clean(listed: index.Indexed | None, stamp: FileStamp | None) -> bool:
            return listed[1:] == stamp[1:3] if listed and stamp else not (listed or stamp)

        return {
            path: Pair(*(side[path].entry if path in side else None for side in (then, now)))
            for path in changes
            if is_clean(then.get(path), self._start.inventory.stamps.get(path))
            and is_clean(now.get(path), after.get(path))
        }


def is_taken(folder: Path) -> bool:
    return (folder / TAKEN).exists()


async def _side_by_side(*steps: Callable[[], Coroutine[Any, Any, object]]) -> None:
    async with raising_first_error() as group:
        for step in steps:
            group.start_soon(step)


def _permissions(stamp: FileStamp | None) -> int | None:
    return stat.S_IMODE(stamp[0]) if stamp and stat.S_ISREG(stamp[0]) else None


def _with_mode(entry: Entry | None, stamp: FileStamp | None) -> Entry | None:
    if entry is None or stamp is None or entry.mode in (LINK, SUBMODULE):
        return entry
    return Entry(EXECUTABLE if stamp[0] & stat.S_IXUSR else REGULAR, entry.id)
