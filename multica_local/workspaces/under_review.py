"""Reads the work that a reviewer is to judge, and records which tree that is."""

import os

from multica_local.git import history
from multica_local.git.command import shown
from multica_local.model.guarded_files import is_guarded
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace
from multica_local.store import changesets
from multica_local.work import transactions, verdict_records
from multica_local.work.context import Context
from multica_local.work.workspaces import open_worktree
from multica_local.workspaces import checked_folders, diff_reading, diffs
from multica_local.workspaces.diff_reading import IssueDiff, Wanted
from multica_local.workspaces.git_access import git_for
from multica_local.workspaces.worktrees import checkout_of, measure


async def read(ctx: Context, task: Task, workspace: Workspace, mark: int) -> IssueDiff:
    """Gives the workspace's diff, with any edits made by hand since its author's run. The caller holds its lock."""
    folder, hooks = checked_folders.of_workspace(ctx, workspace), None
    if worktree := open_worktree(ctx, workspace.id):
        checkout = await checkout_of(ctx, git_for(ctx, mark), worktree)
        await measure(ctx, checkout, worktree, unsaved=True)
        hooks = os.path.relpath(history.hooks_folder(checkout.repository), worktree.checkout)
    await folder.refresh(ctx)
    whole = changesets.of_workspace(ctx.db, workspace.id)
    diff = await diff_reading.of_workspace(ctx, workspace, Wanted(), [])
    paths = await diffs.changed_paths(ctx, whole) if whole else []
    guarded = sorted({*diff.tool_settings, *(shown(path) for path in paths if is_guarded(path, hooks))})
    tree = whole.measured_tree if worktree and whole else folder.tree
    await transactions.record(ctx, verdict_records.begin, task, folder.path, tree, first_few(guarded))
    return diff
