"""Undoes a run that worked in place, and redoes it."""

import os
from pathlib import Path

from multica_local.git.command import Git
from multica_local.git.restore import Restored, restore
from multica_local.model.enums import LeasePurpose, WorkspaceKind
from multica_local.model.errors import Conflict
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.workspaces import Changeset
from multica_local.store import changesets as stored
from multica_local.store import workspaces
from multica_local.work import changesets, transactions
from multica_local.work.context import Context
from multica_local.workspaces import diffs
from multica_local.workspaces.git_access import leased, scratch_repository


async def set_undone(ctx: Context, task: Task, undone: bool) -> Restored:
    _to_restore(ctx, task, undone)
    purpose = LeasePurpose.UNDO if undone else LeasePurpose.REDO
    async with leased(ctx, purpose, task.issue_id, task.lock, task.id) as git:
        return await carry_out(ctx, git, task, undone)


async def carry_out(ctx: Context, git: Git, task: Task, undone: bool) -> Restored:
    """Restores the files, and records it. The caller holds a lease. After a crash it can simply be done again."""
    changeset = _to_restore(ctx, task, undone)
    assert changeset.checkout
    if not os.path.isdir(task.work_dir):
        raise Conflict(f"{task.work_dir} is gone.", hint="Put it back, and try again.")
    before, after = diffs.trees_of(ctx, changeset)
    async with scratch_repository(ctx.home, git, before, [diffs.objects_of(ctx.home, task.issue_id)]) as scratch:
        trees = (after, before) if undone else (before, after)
        restored = await restore(scratch, Path(changeset.checkout), Path(task.work_dir), *trees)
    runs = diffs.not_undone(ctx, task.issue_id) | {task.id: diffs.stored_diff(changeset)}
    steps = [run for task_id, run in sorted(runs.items()) if not (undone and task_id == task.id)]
    whole = await diffs.sum_of(ctx, git, task.issue_id, changeset.checkout, steps)

    def conclude(ctx: Context) -> None:
        changesets.set_undone(ctx, task, undone)
        for workspace in workspaces.of_issue(ctx.db, task.issue_id):  # those in one checkout share their sum
            known = stored.of_workspace(ctx.db, workspace.id)
            if workspace.kind is WorkspaceKind.IN_PLACE and known and known.checkout in (None, changeset.checkout):
                changesets.save_workspace_diff(ctx, workspace.id, whole)

    await transactions.record(ctx, conclude)
    await ctx.db.flusher.flush()
    return restored


def _to_restore(ctx: Context, task: Task, undone: bool) -> Changeset:
    name, changeset = TASK.show(task.id), stored.of_task(ctx.db, task.id)
    if task.completed_at is None:
        raise Conflict(f"{name} is {task.status}.", hint="Wait for it to end, or cancel it.")
    if workspaces.get(ctx.db, task.workspace_id).kind is WorkspaceKind.WORKTREE:
        fix = f"`multica-local issue discard {task.issue_id} --task {name}` drops that worktree's work."
        raise Conflict(f"{name} ran in a worktree, so your files are as they were.", hint=fix)
    if changeset is None or changeset.diffstat is None:
        raise Conflict(f"{name} has no diff, so nothing can be restored.", hint=diffs.ONLY_IN_GIT)
    if changeset.trees is None:
        raise Conflict(f"{name} changed no file, so there is nothing to restore.")
    if changeset.undone == undone:
        fix = f"`multica-local task {'redo' if undone else 'undo'} {name}` does the opposite."
        raise Conflict(f"{name} is {'undone already' if undone else 'not undone'}.", hint=fix)
    return changeset
