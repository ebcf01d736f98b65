"""The part of `gc` that clears closed issues' worktrees that hold no work, and merge workspaces that are not in use."""

import logging
from collections.abc import Awaitable
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.config.real_paths import real_folder
from multica_local.git import leftovers
from multica_local.git.command import Git
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.model.enums import CLOSED, LeasePurpose, WorktreeState
from multica_local.model.errors import Problem
from multica_local.model.workspaces import MergeWorkspace, Worktree
from multica_local.store import issues, merge_workspaces, tasks, workspaces
from multica_local.store.disk_use import size_of
from multica_local.work import leases, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import merge_workspace, remove
from multica_local.workspaces.git_access import leased
from multica_local.workspaces.saving import extras_of
from multica_local.workspaces.worktrees import checkout_of, left_out

COLLECTED = "`multica-local gc` removed the worktree {}, which held no work that its target lacks."

log = logging.getLogger(__name__)


class Cleared(NamedTuple):
    sizes: dict[Path, int]
    with_work: list[Path]


async def clear(ctx: Context, before: float, dry_run: bool) -> Cleared:
    """Clears them, or only finds them. One that is held, or cannot be looked at, stays."""
    sizes, with_work = {}, []
    for worktree in workspaces.every_worktree(ctx.db):
        folder = ctx.home.work / worktree.folder
        if (
            worktree_records.is_left(ctx, worktree)
            and not leases.is_folder_held(ctx, worktree.folder)
            and _is_over(ctx, worktree)
        ):
            size = await run_sync(size_of, folder)
            if not await _or_false(_remove_if_spent(ctx, worktree, dry_run), folder):
                with_work.append(folder)
            elif dry_run or not folder.exists():
                sizes[folder] = size
    for row in merge_workspaces.every(ctx.db):
        folder = ctx.home.work / row.folder
        if not leases.is_folder_held(ctx, row.folder):
            size = await run_sync(size_of, folder)
            if await _or_false(_delete_if_unused(ctx, row, before, dry_run), folder):
                sizes[folder] = size
    return Cleared(sizes, with_work)


def _is_over(ctx: Context, worktree: Worktree) -> bool:
    """Whether it is closed itself, or its issue is closed or deleted and has nothing under way."""
    issue = issues.find(ctx.db, worktree.issue_id)
    is_closed = issue is None or issue.status in CLOSED or worktree.removal is not None
    return is_closed and not tasks.active_of_issue(ctx.db, worktree.issue_id)


async def _or_false(step: Awaitable[bool], folder: Path) -> bool:
    try:
        return await step
    except Problem as problem:
        log.warning("`gc` leaves %s: %s", folder, problem)
        return False


async def _remove_if_spent(ctx: Context, listed: Worktree, dry_run: bool) -> bool:
    """Tries to remove a worktree that holds no work, or whose removal is unfinished. Gives whether it is one."""
    async with leased(ctx, LeasePurpose.DISCARD, listed.issue_id, own_lock(ctx.home, listed.folder)) as git:
        worktree = workspaces.worktree(ctx.db, listed.workspace_id) or listed
        if worktree.state is not WorktreeState.OPEN:
            is_spent = worktree.removal is not None
        else:  # a comment may come while it is looked at
            is_spent = not await _has_work(ctx, git, worktree) and _is_over(ctx, worktree)
        if is_spent and not dry_run:
            if worktree.state is WorktreeState.OPEN:
                await transactions.commit(ctx, worktree_records.collected, worktree, COLLECTED.format(worktree.folder))
            await remove.try_removal(ctx, git, workspaces.worktree(ctx.db, worktree.workspace_id) or worktree)
        return is_spent


async def _has_work(ctx: Context, git: Git, worktree: Worktree) -> bool:
    """Whether it has a commit that its target lacks, or a file that a run or a person wrote and no commit holds."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.head != worktree.base and not await checkout.repository.has_landed(worktree.target, worktree.head):
        return True
    if await remove.has_unsaved_work(ctx, checkout, worktree):
        return True
    if not checkout.folder.exists():
        return False
    return bool(
        await left_out(checkout) or await leftovers.known_edits(checkout, await extras_of(ctx, checkout, worktree))
    )


async def _delete_if_unused(ctx: Context, row: MergeWorkspace, before: float, dry_run: bool) -> bool:
    """Deletes a merge workspace that is old, whose directory has no project with a check, or whose target is gone."""
    is_wanted = any(each.check and real_folder(each.path) == row.directory for each in ctx.config.projects.values())
    async with leased(ctx, LeasePurpose.DISCARD, "", own_lock(ctx.home, row.folder)) as git:
        layout = layout_at(row.checkout)
        if is_wanted and row.used_at > before and layout and await (await Repository.open(git, layout)).tip(row.target):
            return False
        if not dry_run:
            await merge_workspace.delete_folder(ctx, row)
            await transactions.commit(ctx, lambda ctx: merge_workspaces.delete(ctx.db, row))
        return True
