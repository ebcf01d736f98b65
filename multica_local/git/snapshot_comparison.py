"""Finds what is different in a checkout since its snapshot."""

import os
import stat
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git import ignored_copies, incoming, index, spellings, stamps
from multica_local.git.command import split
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
    lstat_inside,
)
from multica_local.git.snapshots import IGNORED, Snapshot
from multica_local.git.stamps import FileStamp, folder_of, folders_of, is_alike
from multica_local.model.diffs import Obstacle
from multica_local.task_groups import side_by_side


class Found(NamedTuple):
    """What is different after a run."""

    changes: Changes
    permissions: dict[str, tuple[int | None, int | None]]
    not_shown: dict[str, Obstacle]


class Comparison:
    """Compares a snapshot with the files as they are at each call."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._start, self._scratch = snapshot, snapshot.start, snapshot.scratch_repo
        self._top = snapshot.start.layout[0]
        self._after = snapshot.in_checkout(self._scratch.git, snapshot.layout.own / "index")

    async def changes(self, edits: index.Edits | None = None) -> Found:
        """Finds what has changed since. A nested repository is in the diff only when it comes or goes."""
        start, before = self._start, self._start.inventory.stamps
        touched: list[str] = []
        nested: list[str] = []
        now: dict[str, FileStamp | None] = {}

        async def list_touched() -> None:
            touched[:], nested[:] = await index.survey(self._snapshot.before, self._snapshot.pathspec, edits)

        async def compare_stamps() -> None:
            now.update(await run_sync(stamps.changed, self._top, start.inventory, start.skipped) if before else {})

        await side_by_side(*([edits.paths] if edits else []), list_touched, compare_stamps)
        if start.has_unwatched:
            touched += await self._snapshot.present((await index.tracked(self._snapshot.before))[1])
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
        scratch, before, after = self._scratch, self._start.refs, await incoming.refs_of(self._snapshot.history)
        commits = await incoming.commit_steps(self._snapshot.history, self._snapshot.layout.own, before, after)
        stashes = await incoming.stash_steps(self._snapshot.history, before, after)
        committed = await self._as_committed(changes) if commits else {}
        for number, (base, top) in enumerate([*commits, *stashes]):
            step = await scratch.changes(base or await scratch.tree({}), top)
            changes = await incoming.set_apart(scratch, changes, step, committed, if_present=number >= len(commits))
        return changes

    async def keep_ignored(self, found: Found, target: Path) -> list[str]:
        """Copies the old contents of the ignored files that were overwritten or deleted there, and lists those."""
        changed, copies = self._copied_ignored(found), self._snapshot.folder / IGNORED
        return await run_sync(ignored_copies.keep_lost, copies, self._top, changed, target) if changed else []

    async def ignored_changes(self, found: Found) -> Found:
        """Compares the changed ignored files of which the snapshot has a copy, so that undo can put them back."""
        if not (paths := self._copied_ignored(found)):
            return Found({}, {}, {})
        copies = self._snapshot.folder / IGNORED
        git = self._scratch.index("ignored-copies").at(copies).with_variables(GIT_WORK_TREE=copies)
        await self._scratch.record(git, paths)
        return await self._compare(paths, {path: each.entry for path, each in (await index.entries(git)).items()}, ())

    def changed_after(self, path: str, moment: float) -> bool:
        """Tells whether a file may have changed after a moment. A missing or moved one is judged by its folder."""
        for place in (Path(path), *Path(path).parents):
            status = lstat_inside(self._top, str(place))
            if status and status.st_ctime > moment:
                return True
            if status and folder_of(str(place)) in self._start.inventory.stamps:
                break
        return False

    def _copied_ignored(self, found: Found) -> list[str]:
        copies = self._snapshot.folder / IGNORED
        copied = (str(file.relative_to(copies)) for file in copies.rglob("*") if file.is_file())
        return [path for path in copied if found.not_shown.get(path) is Obstacle.IGNORED] if found.not_shown else []

    async def _added_by_force(self, new: Sequence[str], touched: Sequence[str]) -> list[str]:
        """Lists the ignored files, at or under these new paths, that the run has staged or committed."""
        ignored = {*new} - {*touched}
        if not ignored:
            return []
        listed = await self._after.attempt("ls-files", "-z")
        folders = tuple(path for path in ignored if path[-1] == "/")
        staged = [path for path in split(listed.output) if path in ignored or path.startswith(folders)]
        # In a sparse checkout, a new folder has entries that were never on the disk.
        return await self._snapshot.present(staged)

    async def _as_they_were(self, paths: Sequence[str]) -> dict[str, Entry]:
        """Gives the entries of the files that git knew before the run.

        The user's index may hold a file in another form than the disk did, which its size gives away.
        """
        copies, before = self._start.copies, self._start.inventory.stamps
        listed = await index.entries(self._snapshot.before, [path for path in paths if path not in copies])
        sizes = await self._scratch.sizes(each.entry for each in listed.values())
        found = {path: entry for path in paths if (entry := copies.get(path))}
        for path, (entry, size, _) in listed.items():
            size = before[path][1] if path in before else size or sizes.get(entry.id, 0)
            if entry.mode == SUBMODULE or sizes.get(entry.id) == size <= LARGEST_FILE:
                found[path] = entry
            elif sizes.get(entry.id, size) < size <= LARGEST_FILE:
                found[path] = await self._with_crlf(entry, size) or self._scratch.stand_in(entry)
            else:
                found[path] = self._scratch.stand_in(entry)
        return found

    async def _with_crlf(self, entry: Entry, size: int) -> Entry | None:
        content = (await self._scratch.git.run("cat-file", "blob", entry.id)).replace(b"\n", b"\r\n")
        return Entry(entry.mode, await self._scratch.blob(content)) if len(content) == size else None

    async def _compare(self, paths: Sequence[str], old: dict[str, Entry], gone: Collection[str]) -> Found:
        """`gone` has the names that seem to be there only because the file system ignores case."""
        found = Found({}, {}, {})
        submodules = {path: entry for path in paths if (entry := old.get(path)) and entry.is_submodule}
        present = [path for path in paths if path not in gone]
        new = await self._snapshot.copy(present, [*submodules], submodules)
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
        start, stand_in = self._start, self._scratch.stand_in
        came = [path for path in nested if path not in start.nested and path not in start.inventory.stamps]
        went = [path for path in start.nested if not os.path.exists(f"{self._top}/{path}.git")]
        return {path[:-1]: Pair(None, stand_in(path)) for path in came} | {
            path[:-1]: Pair(stand_in(path), None) for path in went
        }

    async def _as_committed(self, changes: Changes) -> dict[str, Pair]:
        """Gives git's own entries, before and now, for the changed files that were as the index had them both times."""
        then = await index.entries(self._snapshot.before, changes)
        now = await index.entries(self._after, changes)
        after = await run_sync(stamps.of_paths, self._top, changes)

        def is_clean(listed: index.Indexed | None, stamp: FileStamp | None) -> bool:
            return listed[1:] == stamp[1:3] if listed and stamp else not (listed or stamp)

        return {
            path: Pair(*(side[path].entry if path in side else None for side in (then, now)))
            for path in changes
            if is_clean(then.get(path), self._start.inventory.stamps.get(path))
            and is_clean(now.get(path), after.get(path))
        }


def _permissions(stamp: FileStamp | None) -> int | None:
    return stat.S_IMODE(stamp[0]) if stamp and stat.S_ISREG(stamp[0]) else None


def _with_mode(entry: Entry | None, stamp: FileStamp | None) -> Entry | None:
    if entry is None or stamp is None or entry.mode in (LINK, SUBMODULE):
        return entry
    return Entry(EXECUTABLE if stamp[0] & stat.S_IXUSR else REGULAR, entry.id)
