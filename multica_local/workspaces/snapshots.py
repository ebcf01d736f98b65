"""What one run changed: a snapshot before it, and afterwards its diff, its issue's, and its worktree's commit."""

from pathlib import Path

from multica_local.git.layout import Layout, layout_of
from multica_local.git.snapshots import Snapshot
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.runtime.review.git import git_for
from multica_local.runtime.run.launch_files import remove_scratch
from multica_local.store import changesets
from multica_local.store import worktrees as stored
from multica_local.work import reviewing
from multica_local.work.context import Context
from multica_local.workspaces import diffs, save


class Tracker:
    """All that it knows is on the disk, so after a crash another can take over."""

    def __init__(self, ctx: Context, task: Task, mark: int, layout: Layout, directory: Path) -> None:
        self._ctx, self._task, self._git, self._top = ctx, task, git_for(ctx, mark), str(layout.top)
        self._snapshot = Snapshot(self._git, layout, directory, ctx.home.snapshots / TASK.show(task.id))

    @classmethod
    def of(cls, ctx: Context, task: Task, mark: int) -> "Tracker | None":
        """None outside a git repository."""
        if task.managed and not task.worktree:
            return None
        directory = Path(task.work_dir).resolve() if task.worktree else Path(task.work_dir)
        layout = layout_of(directory)
        if layout is None or (task.worktree and layout.top != (ctx.home.work / task.worktree).resolve()):
            return None
        return cls(ctx, task, mark, layout, directory)

    async def begin(self) -> None:
        await self._snapshot.take(hidden=[self._ctx.home.root])

    async def sees_changes(self) -> bool:
        return not self._snapshot.is_taken or bool(await self._snapshot.changes())

    async def end(self, checked: bool) -> None:
        """Once the run's processes are gone."""
        try:
            if self._snapshot.is_taken:
                await self._store_diff(checked)
        finally:
            await remove_scratch(str(self._snapshot.scratch_repo.folder))
            await self._save_worktree()

    async def _store_diff(self, checked: bool) -> None:
        ctx, task, snapshot = self._ctx, self._task, self._snapshot
        run = await diffs.keep(ctx, snapshot.scratch_repo, task.issue_id, self._top, await snapshot.changes())
        whole = None
        if not task.worktree and (run.trees or not changesets.find(ctx.db, task.issue_id)):
            steps = (diffs.standing(ctx, task.issue_id) | {task.id: run}).values()
            whole = await diffs.sum_of(ctx, self._git, task.issue_id, self._top, list(steps))

        def store(ctx: Context) -> None:
            reviewing.save_diff(ctx, task.issue_id, task.id, run)
            if whole:
                reviewing.save_diff(ctx, task.issue_id, changesets.WHOLE_ISSUE, whole)
            if run.trees and not checked:
                reviewing.save_check(ctx, task, None)

        await ctx.record(store)

    async def _save_worktree(self) -> None:
        ctx = self._ctx
        if worktree := stored.find(ctx.db, self._task.worktree or ""):
            checkout = await save.checkout_of(ctx, self._git, worktree)
            await save.measure(ctx, checkout, await save.save(ctx, checkout, worktree))
