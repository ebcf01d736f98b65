"""The part of `gc` that lets go of the commits that a rewrite of a worktree's branch replaced."""

import logging
from collections import defaultdict

from multica_local.git import history
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.model.enums import WorktreeState
from multica_local.model.errors import Problem
from multica_local.store import garbage, issues, workspaces
from multica_local.work import worktree_records
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading

log = logging.getLogger(__name__)


async def clear(ctx: Context, before: float, dry_run: bool) -> int:
    """Deletes the refs of worktrees that were closed long ago, and gives their number.

    Those that an open worktree builds on stay, since they tell its merge which commits to leave out.
    """
    every = workspaces.every_worktree(ctx.db)
    unmerged = [each for each in every if each.state is WorktreeState.OPEN]
    needed = {other.folder for each in unmerged for other in (each, *worktree_records.built_on(ctx, each))}
    recent = {issue_id for issue_id, _ in garbage.places_in_use(ctx.db, before)}
    owners, cleared = defaultdict[str, set[str]](set), 0
    for worktree in (each for each in every if each.folder not in needed and each.issue_id not in recent):
        issue = issues.find(ctx.db, worktree.issue_id)
        if issue is None or issue.updated_at <= before:
            owners[worktree.checkout].add(worktree.folder)
    for checkout, folders in owners.items():
        try:
            if layout := layout_at(checkout):
                async with reading(ctx) as git:
                    cleared += await history.forget_replaced(await Repository.open(git, layout), folders, dry_run)
        except Problem as problem:
            log.warning("`gc` leaves the replaced commits in %s: %s", checkout, problem)
    return cleared
