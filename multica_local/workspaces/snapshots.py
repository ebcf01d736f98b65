"""What one run changed: a snapshot before it, and afterwards its diff, its workspace's, and its worktree's commit.

A snapshot is a folder in the home's `snapshots/`, named after its task. It stays until the run's diff is stored.
"""

import json
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from multica_local.git.command import Git, shown
from multica_local.git.index import Edits
from multica_local.git.layout import top_of
from multica_local.git.pointers import find_layout
from multica_local.git.scratch_repository import Changes, Pair
from multica_local.git.snapshot_comparison import Comparison, Found
from multica_local.git.snapshots import Snapshot, is_taken
from multica_local.git.untracked_files import private
from multica_local.model.diffs import Apart, Details, Mark, Origin
from multica_local.model.enums import ProviderName, WorkspaceKind
from multica_local.model.errors import Conflict, Problem
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace
from multica_local.process.temporary import remove_folder
from multica_local.providers.output.edited_files import edited_files
from multica_local.providers.registry import provider_of
from multica_local.store import changesets as stored
from multica_local.store import messages, tasks, workspaces
from multica_local.task_groups import raising_first_error
from multica_local.work import changesets, check_results, transactions
from multica_local.work.context import Context
from multica_local.workspaces import diffs, saving, worktrees
from multica_local.workspaces.git_access import git_for, reading

SPARE = "spare-"  # begins the name of a retired snapshot, whose copies the next run in its directory reuses
MOST_SPARES = 4

log = logging.getLogger(__name__)


class RunSnapshot:
    """The files of a run's workspace as the run found them."""

    def __init__(self, ctx: Context, task: Task, workspace: Workspace, git: Git) -> None:
        self._ctx, self._task, self._workspace, self._git = ctx, task, workspace, git
        self._folder = diffs.snapshot_of(ctx.home, task.id)
        self._spare = ctx.home.snapshots / (SPARE + sha256(os.fsencode(task.work_dir)).hexdigest()[:16])
        self._store = diffs.objects_of(ctx.home, task.issue_id)
        self._in_place = workspace.kind is WorkspaceKind.IN_PLACE
        self._directory = _directory_of(ctx, task, workspace)
        self._snapshot: Snapshot | None = None
        self._is_new_worktree = False
        self._stored: tuple[Changes, changesets.StoredDiff] | None = None

    @classmethod
    def of(cls, ctx: Context, task: Task, workspace: Workspace, mark: int) -> "RunSnapshot | None":
        """The run's snapshot, taken or not. None outside a git repository."""
        if workspace.kind is WorkspaceKind.MANAGED:
            return None
        if top_of(_directory_of(ctx, task, workspace)) or is_taken(diffs.snapshot_of(ctx.home, task.id)):
            return cls(ctx, task, workspace, git_for(ctx, mark))
        return None

    async def take(self, is_clean: bool) -> None:
        ctx, directory = self._ctx, self._directory
        await store_late_diffs(ctx)  # before this run changes their files
        layout, worktree = await find_layout(self._git, directory), workspaces.worktree(ctx.db, self._workspace.id)
        if layout is None or (worktree and layout.top != directory):
            raise Conflict(f"{directory} is no longer a git checkout.")
        if self._folder.exists():  # of a task with this number, in a database that a backup has since replaced
            await remove_folder(str(self._folder))
        with suppress(FileNotFoundError):
            self._spare.rename(self._folder)
        copied = private(workspaces.extras(ctx.db, worktree)) if worktree else None
        self._snapshot = await Snapshot.take(
            self._git, self._folder, self._store, layout, directory, ctx.home.root, copied, is_clean
        )
        self._is_new_worktree = is_clean

    @asynccontextmanager
    async def reading_ahead(self) -> AsyncIterator[None]:
        """During the block, reads a new worktree's files once. That would otherwise be half of the wait for a diff."""

        async def read(snapshot: Snapshot) -> None:
            with suppress(Problem, OSError):
                await snapshot.read_newest_files()

        async with raising_first_error() as group:
            if self._snapshot and self._is_new_worktree:
                group.start_soon(read, self._snapshot)
            yield
            group.cancel_scope.cancel()

    async def may_differ(self) -> bool:
        """Whether a file has changed since, or there is no telling."""
        found = self._snapshot and await Comparison(self._snapshot).changes()
        return not found or bool(found.changes or found.not_shown)

    async def capture(self, checked: bool, flush_transcript: Callable[[], Awaitable[None]]) -> None:
        """Stores the run's diff, and commits its worktree. The run's processes must be gone."""
        is_read, errors = anyio.Event(), list[Exception]()
        edits = self._snapshot.edits() if self._snapshot and not self._in_place else None

        async def save() -> None:
            try:
                await self._save_worktree(is_read, edits)
            except Exception as error:
                errors.append(error)

        async with anyio.create_task_group() as group:  # neither may stop the other
            group.start_soon(save)
            try:
                if self._snapshot:
                    self._snapshot.note_end()
                await self._store_diff(checked, flush_transcript, edits)
            except Exception as error:
                errors.append(error)
            is_read.set()
        if errors:
            raise errors[-1]

    async def capture_after_crash(self, last_seen: float) -> None:
        try:
            await self.store_late(last_seen)
        finally:
            await self._save_worktree()

    async def store_late(self, last_seen: float) -> None:
        """Stores the diff from the snapshot on the disk, and marks the files that changed after the run's end."""
        known = stored.of_task(self._ctx.db, self._task.id)
        if not (known and known.diffstat) and (self._in_place or self._directory.exists()):
            self._snapshot = await Snapshot.load(self._git, self._folder, self._store, self._directory)
        if self._snapshot:
            self._snapshot.note_end(last_seen)
        await self._store_diff(checked=False, flush_transcript=None)

    async def _store_diff(
        self, checked: bool, flush_transcript: Callable[[], Awaitable[None]] | None, edits: Edits | None = None
    ) -> None:
        """Stores the diff, and only then lets the snapshot go. A late one has no transcript to flush."""
        ctx, task, snapshot = self._ctx, self._task, self._snapshot
        if snapshot is None:
            await remove_folder(str(self._folder))
            return
        comparison = Comparison(snapshot)
        found = await comparison.changes(edits)
        own, details = await comparison.own_part(found.changes), Details(not_shown=found.not_shown)
        reached = {path: Pair(old, own[path].old if path in own else new) for path, (old, new) in found.changes.items()}
        if brought := {path: pair for path, pair in reached.items() if pair.old != pair.new}:
            details.apart.append(Apart(Origin.COMMITS, await snapshot.scratch_repo.trees(brought)))
        if self._in_place:
            ignored = await comparison.ignored_changes(found)
            details.permissions = found.permissions | ignored.permissions
            details.ignored = await snapshot.scratch_repo.trees(ignored.changes) if ignored.changes else None
            await self._keep_ignored(comparison, found)
            if paths := [*own, *ignored.changes]:
                if flush_transcript:
                    with anyio.CancelScope(shield=True):
                        await flush_transcript()
                details.marks = await self._marks(snapshot, paths, is_late=not flush_transcript)
        run = await diffs.store(ctx, snapshot.scratch_repo, task.issue_id, str(snapshot.layout.top), own, details)
        self._stored = own, run._replace(details=Details())
        await self._record(run, checked)
        await self._let_go(snapshot, found.changes)

    async def _keep_ignored(self, comparison: Comparison, found: Found) -> None:
        ctx, task = self._ctx, self._task
        place = ctx.home.kept / f"{TASK.show(task.id)}-ignored-{task.created_at:.0f}"  # a restore reuses numbers
        if lost := first_few([*map(shown, await comparison.keep_ignored(found, place))]):
            notice = f"This run changed files that git ignores. Their old contents are in {place}: {lost}."
            await transactions.record(ctx, changesets.add_comment, task.issue_id, notice, task.id)

    async def _marks(self, snapshot: Snapshot, paths: Iterable[str], is_late: bool) -> dict[str, list[Mark]]:
        marks: dict[str, list[Mark]] = {}
        if (named := self._named_by_edits()) is not None:
            marks = {path: [Mark.NOT_NAMED] for path in paths if f"{snapshot.layout.top}/{path}" not in named}
        if is_late:
            comparison, ended = Comparison(snapshot), snapshot.ended_at
            late = await run_sync(lambda: [path for path in paths if comparison.changed_after(path, ended)])
            for path in late:
                marks.setdefault(path, []).append(Mark.AFTER_HEARTBEAT)
        return marks

    def _named_by_edits(self) -> set[str] | None:
        """The absolute paths that the tool's edits name, or None if it does not report them."""
        db, task = self._ctx.db, self._task
        launch = tasks.launch(db, task.id)
        provider = launch and json.loads(launch[0]).get("agent", {}).get("provider")
        if not (tools := provider and provider_of(ProviderName(provider)).edit_tools):
            return None
        named = {path for text in messages.inputs_of(db, task.id, tools) for path in edited_files(json.loads(text))}
        whole = (os.path.join(task.work_dir, path) for path in named if "\0" not in path)
        return {form(path) for path in whole for form in (os.path.normpath, os.path.realpath)}

    async def _record(self, run: changesets.StoredDiff, checked: bool) -> None:
        ctx, task, whole = self._ctx, self._task, None
        if self._in_place and (run.trees or run.details.encode() or not stored.of_workspace(ctx.db, task.workspace_id)):
            steps = [step for _, step in sorted((diffs.not_undone(ctx, task.issue_id) | {task.id: run}).items())]
            whole = await diffs.sum_of(ctx, self._git, task.issue_id, run.checkout, steps)

        def save(ctx: Context) -> None:
            changesets.save_run_diff(ctx, task, run)
            if whole:
                changesets.save_workspace_diff(ctx, task.workspace_id, whole)
            if (run.trees or run.details.apart) and not checked:
                check_results.outdate(ctx, task.workspace_id)

        await transactions.record(ctx, save)

    async def _let_go(self, snapshot: Snapshot, changed: Iterable[str]) -> None:
        with suppress(Problem, OSError):  # a spare only saves time
            if self._in_place and await snapshot.retire(set(changed)):
                self._folder.rename(self._spare)
                spares = sorted(self._ctx.home.snapshots.glob(f"{SPARE}*"), key=os.path.getmtime)
                for spare in spares[:-MOST_SPARES]:
                    await remove_folder(str(spare.rename(self._folder)))
        await remove_folder(str(self._folder))

    async def _save_worktree(self, may_write: anyio.Event | None = None, edits: Edits | None = None) -> None:
        ctx = self._ctx
        if worktree := workspaces.worktree(ctx.db, self._workspace.id):
            checkout = await worktrees.checkout_of(ctx, self._git, worktree)
            worktree = await saving.save(ctx, checkout, worktree, may_write, edits)
            await worktrees.measure(ctx, checkout, worktree, stored=self._stored)


async def store_late_diffs(ctx: Context) -> None:
    """Tries again to store the diffs of the runs that have ended and still have a snapshot."""
    if not diffs.with_late_diffs(ctx):
        return
    async with ctx.runtime.late_diffs:
        for task in diffs.with_late_diffs(ctx):
            try:
                async with reading(ctx) as git:
                    snapshot = RunSnapshot(ctx, task, workspaces.get(ctx.db, task.workspace_id), git)
                    await snapshot.store_late(task.completed_at or 0)
            except (Problem, OSError) as problem:
                log.warning("The diff of %s still cannot be stored: %s", TASK.show(task.id), problem)


async def clear_scratch(ctx: Context) -> None:
    """Removes what the last server left in `snapshots/`, but for spares and the snapshots that still await a diff."""
    for folder in ctx.home.snapshots.glob("*"):
        if not (folder.name.startswith(SPARE) or is_taken(folder)):
            await remove_folder(str(folder))
    with suppress(OSError):
        ctx.home.snapshots.rmdir()


def _directory_of(ctx: Context, task: Task, workspace: Workspace) -> Path:
    """The folder that a run's diff covers. That is all of a worktree, even if the run starts in a sub-folder."""
    return (ctx.home.work / workspace.folder).resolve() if workspace.folder else Path(task.work_dir)
