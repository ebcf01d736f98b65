"""What one run changed: a snapshot before it, and afterwards its diff, its workspace's, and its worktree's commit."""

from pathlib import Path

from multica_local.git.command import Git
from multica_local.git.layout import Layout, layout_of
from multica_local.git.snapshots import Snapshot
from multica_local.model.enums import WorkspaceKind
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.workspaces import Workspace
from multica_local.process.temporary import remove_folder
from multica_local.store import changesets as stored
from multica_local.store import workspaces
from multica_local.work import changesets, transactions
from multica_local.work.context import Context
from multica_local.workspaces import diffs, saving, worktrees
from multica_local.workspaces.git_access import git_for


class RunSnapshot:
    """The files of a run's workspace as the run found them. It is all on the disk, so recovery can take it over."""

    def __init__(self, ctx: Context, task: Task, workspace: Workspace, git: Git, layout: Layout, folder: Path) -> None:
        self._ctx, self._task, self._workspace, self._git, self._top = ctx, task, workspace, git, str(layout.top)
        self._snapshot = Snapshot(git, layout, folder, ctx.home.snapshots / TASK.show(task.id))

    @classmethod
    def of(cls, ctx: Context, task: Task, workspace: Workspace, mark: int) -> "RunSnapshot | None":
        """The run's snapshot, taken or not. None outside a git repository."""
        if workspace.kind is WorkspaceKind.MANAGED:
            return None
        directory = Path(task.work_dir).resolve() if workspace.folder else Path(task.work_dir)
        layout = layout_of(directory)
        if layout is None or (workspace.folder and layout.top != (ctx.home.work / workspace.folder).resolve()):
            return None
        return cls(ctx, task, workspace, git_for(ctx, mark), layout, directory)

    async def take(self) -> None:
        await self._snapshot.take(hidden=[self._ctx.home.root])

    async def may_differ(self) -> bool:
        """Whether a file has changed since, or there is no telling."""
        return not self._snapshot.is_taken or bool(await self._snapshot.changes())

    async def capture(self, checked: bool) -> None:
        """Stores the run's diff, and commits its worktree. The run's processes must be gone."""
        try:
            if self._snapshot.is_taken:
                await self._store_diff(checked)
        finally:
            await remove_folder(str(self._snapshot.scratch_repo.folder))
            await self._save_worktree()

    async def _store_diff(self, checked: bool) -> None:
        ctx, task, snapshot = self._ctx, self._task, self._snapshot
        run = await diffs.store(ctx, snapshot.scratch_repo, task.issue_id, self._top, await snapshot.changes())
        whole = None
        in_place = self._workspace.kind is WorkspaceKind.IN_PLACE
        if in_place and (run.trees or not stored.of_workspace(ctx.db, task.workspace_id)):
            steps = (diffs.not_undone(ctx, task.issue_id) | {task.id: run}).values()
            whole = await diffs.sum_of(ctx, self._git, task.issue_id, self._top, list(steps))

        def save(ctx: Context) -> None:
            changesets.save_run_diff(ctx, task, run)
            if whole:
                changesets.save_workspace_diff(ctx, task.workspace_id, whole)
            if run.trees and not checked:
                changesets.save_check(ctx, task, None)

        await transactions.record(ctx, save)

    async def _save_worktree(self) -> None:
        ctx = self._ctx
        if worktree := workspaces.worktree(ctx.db, self._workspace.id):
            checkout = await worktrees.checkout_of(ctx, self._git, worktree)
            await worktrees.measure(ctx, checkout, await saving.save(ctx, checkout, worktree))
