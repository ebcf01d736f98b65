"""Looks at the folders in which checks ran, so that no result is shown for files that have changed since."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio
from anyio.to_thread import run_sync

from multica_local.git import index
from multica_local.git.folder_stamps import FolderStamps
from multica_local.git.layout import layout_at, layout_of
from multica_local.git.present_files import FileReader, PresentFiles
from multica_local.git.scratch_repository import lstat_inside
from multica_local.git.untracked_files import AS_MADE
from multica_local.model.errors import Problem
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import check_results, workspaces
from multica_local.work import transactions
from multica_local.work.check_results import note_tree
from multica_local.work.context import Context
from multica_local.work.worktree_records import add_extras
from multica_local.workspaces.git_access import reading, scratch_folder
from multica_local.workspaces.saving import extras_of
from multica_local.workspaces.worktrees import checkout_of, present_tree


class Round:
    """One run of a check: the tree that it speaks for, and whether it changed the work."""

    def __init__(self) -> None:
        self.tree: str | None = None
        self.changed_work = False


class CheckedFolder:
    """A worktree's folder, or a checkout or other directory of the user's."""

    def __init__(self, path: str, workspace_id: int) -> None:
        self.path, self._workspace_id = path, workspace_id
        self.stamps: FolderStamps | None = None  # from just before its files were last read
        self.tree: str | None = None  # what they were then
        self._turn = anyio.Lock()  # or a slow look could be recorded after a later one
        self._reader: FileReader | None = None
        self._outputs: set[str] = set()  # in place: the untracked files that checks write

    async def refresh(self, ctx: Context) -> None:
        """Marks each result in this folder as current or out of date."""
        async with self._turn:
            stamps = await self._stamps(ctx)
            tree = await self._tree(ctx)
            if check_results.wrongly_marked(ctx.db, self.path, tree):
                await transactions.record(ctx, note_tree, self.path, tree)
            self.stamps, self.tree = stamps, tree

    def checking(self, ctx: Context, is_first: bool) -> AbstractAsyncContextManager[Round]:
        """Compares the files before and after the block, which runs the check. The new files are not work."""
        worktree = workspaces.worktree(ctx.db, self._workspace_id)
        return self._checking_worktree(ctx, worktree) if worktree else self._checking_in_place(ctx, is_first)

    @asynccontextmanager
    async def _checking_worktree(self, ctx: Context, worktree: Worktree) -> AsyncIterator[Round]:
        round_ = Round()
        round_.tree, before = await self._tree(ctx), await _untracked(ctx, worktree)
        try:
            yield round_
        finally:
            with anyio.CancelScope(shield=True):
                await _leave_out_new_files(ctx, worktree, before)
        self.stamps, self.tree = await self._stamps(ctx), await self._tree(ctx)
        round_.changed_work = self.tree != round_.tree

    @asynccontextmanager
    async def _checking_in_place(self, ctx: Context, is_first: bool) -> AsyncIterator[Round]:
        round_ = Round()
        async with self._turn:
            old = await self._files(ctx)
        yield round_
        async with self._turn:
            stamps = await self._stamps(ctx)
            new = await self._files(ctx)
            self.stamps, self.tree = stamps, new.tree if new else None
        if old and new:
            changed = {path for path, entry in old.entries.items() if new.entries.get(path) != entry}
            self._outputs |= new.entries.keys() - old.entries.keys()
            if not is_first or not layout_at(self.path):  # a formatter changes a file once, and a report every time
                self._outputs |= changed
            round_.changed_work = any(path in old.tracked or path not in self._outputs for path in changed)
            round_.tree = old.tree if round_.changed_work else new.tree

    async def _stamps(self, ctx: Context) -> FolderStamps:
        if (last := self.stamps) is not None and len(last.paths) > 0 and await run_sync(last.still_hold):
            return last
        try:
            async with reading(ctx) as git:
                return await FolderStamps.take(git, Path(self.path), hidden=ctx.home.root)
        except (Problem, OSError):
            return FolderStamps(self.path, {})

    async def _tree(self, ctx: Context) -> str | None:
        """Gives the id of a folder's files, or None if they cannot be read."""
        if (worktree := workspaces.worktree(ctx.db, self._workspace_id)) is None:
            files = await self._files(ctx)
            return files.tree if files else None
        try:
            async with reading(ctx) as git:
                return await present_tree(ctx, await checkout_of(ctx, git, worktree), worktree)
        except (Problem, OSError):
            return None

    async def _files(self, ctx: Context) -> PresentFiles | None:
        self._reader = self._reader or FileReader(Path(self.path), hidden=ctx.home.root)
        try:
            if (layout := layout_at(self.path)) is None:
                return await self._reader.without_git()
            async with reading(ctx) as git, scratch_folder(ctx.home) as scratch:
                return await self._reader.in_checkout(git, layout, scratch)
        except (Problem, OSError):
            return None


_folders = WeakKeyDictionary[Context, dict[str, CheckedFolder]]()


def of_workspace(ctx: Context, workspace: Workspace) -> CheckedFolder:
    if workspace.folder:
        return folder_at(ctx, str(ctx.home.work / workspace.folder), workspace.id)
    assert workspace.directory
    layout = layout_of(Path(workspace.directory))
    return folder_at(ctx, str(layout.top) if layout else workspace.directory, workspace.id)


async def refresh_issue(ctx: Context, issue_id: str) -> set[str]:
    """Brings the results of one issue and of its tasks up to date. Gives the folders that it read."""
    places = check_results.folders_of_issue(ctx.db, issue_id)
    for place in places.items():
        await folder_at(ctx, *place).refresh(ctx)
    return set(places)


def folder_at(ctx: Context, path: str, workspace_id: int) -> CheckedFolder:
    return _folders.setdefault(ctx, {}).setdefault(path, CheckedFolder(path, workspace_id))


async def _untracked(ctx: Context, worktree: Worktree, also: Iterable[str] = ()) -> dict[str, int] | None:
    """The worktree's new files that git does not ignore, each with its time of change."""
    try:
        async with reading(ctx) as git:
            checkout = await checkout_of(ctx, git, worktree)
            paths = await index.untracked(await checkout.git())
            extras = await extras_of(ctx, checkout, worktree)
            paths += [path for path, stamp in extras.items() if stamp == AS_MADE]  # a run may have added them since
    except Problem:
        return None
    return {path: found.st_mtime_ns for path in (*paths, *also) if (found := lstat_inside(str(checkout.folder), path))}


async def _leave_out_new_files(ctx: Context, worktree: Worktree, before: Mapping[str, int] | None) -> None:
    """Keeps what the check made off the branch, with what it rewrote of its own and of `setup`'s."""
    if before is None:
        return
    extras, after = workspaces.extras(ctx.db, worktree), await _untracked(ctx, worktree, also=before) or {}
    made = {
        path: stamp
        for path, stamp in after.items()
        if extras.get(path, 0) is not None and (path not in before or before[path] == extras.get(path))
    }
    if made.items() - extras.items():
        await transactions.record(ctx, add_extras, worktree, made)
