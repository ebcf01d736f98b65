"""Undo of an in-place run, and undo of that."""

import os
from pathlib import Path

from multica_local.git.command import Git
from multica_local.git.restore import Restored, restore
from multica_local.model.enums import LeasePurpose, Mode
from multica_local.model.errors import Conflict
from multica_local.model.records import Task
from multica_local.runtime.review.desks import scratch_repository, store_of
from multica_local.store import changesets, issues
from multica_local.work import reviewing
from multica_local.work.context import Context
from multica_local.workspaces import diffs
from multica_local.workspaces.git_access import leased


async def set_undone(ctx: Context, task: Task, undone: bool) -> Restored:
    reviewing.to_undo(ctx, task, undone)
    async with leased(
        ctx, LeasePurpose.UNDO if undone else LeasePurpose.REDO, task.issue_id, task.lock, task.id
    ) as git:
        return await carry_out(ctx, git, task, undone)


async def carry_out(ctx: Context, git: Git, task: Task, undone: bool) -> Restored:
    review = reviewing.to_undo(ctx, task, undone)
    assert review.checkout
    if not os.path.isdir(task.work_dir):
        raise Conflict(f"{task.work_dir} is gone. Put it back, and try again.")
    before, after = diffs.stored(ctx, review)
    async with scratch_repository(ctx.home, git, before, [store_of(ctx.home, task.issue_id)]) as scratch_repo:
        trees = (after, before) if undone else (before, after)
        restored = await restore(scratch_repo, Path(review.checkout), Path(task.work_dir), *trees)
    runs = diffs.standing(ctx, task.issue_id) | {task.id: diffs.kept_of(review)}
    steps = [run for task_id, run in sorted(runs.items()) if not (undone and task_id == task.id)]
    whole = await diffs.sum_of(ctx, git, task.issue_id, review.checkout, steps)

    def conclude(ctx: Context) -> None:
        reviewing.set_undone(ctx, task, undone)
        if (issue := issues.find(ctx.db, task.issue_id)) and issue.mode is Mode.IN_PLACE:
            reviewing.save_diff(ctx, issue.id, changesets.WHOLE_ISSUE, whole)

    await ctx.record(conclude)
    await ctx.sync()
    return restored
