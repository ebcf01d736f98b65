"""Gives a conflict with the target to the agent, and refuses work whose conflict nobody resolved."""

import json

from multica_local.git.command import Git, shown
from multica_local.git.repository import Repository
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict, MergeConflict
from multica_local.model.records import Task
from multica_local.model.text import clip, first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.workspaces import task_option
from multica_local.workspaces import merge_target
from multica_local.workspaces.prepare import check_out
from multica_local.workspaces.worktrees import checkout_of, held_and_saved


async def resolve(ctx: Context, workspace: Workspace) -> Task:
    """Starts the conflicting merge in the worktree, so that the agent only has to edit files, and queues the agent."""
    worktree_records.resolver(ctx, workspace.issue_id)
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        repository = checkout.repository
        target = (await merge_target.find(ctx, repository, worktree)).branch
        conflicts, details = await repository.with_markers(worktree.head, json.loads(worktree.conflicts)), ""
        if not conflicts:
            _, theirs, merged = await merge_target.trial(ctx, repository, worktree, target)
            conflicts, details = merged.conflicts, clip(merged.details, 4000)
            if not conflicts:
                raise Conflict(
                    f"{workspace.issue_id} has no conflict with {target}.", hint="It can be merged as it is."
                )
            await check_out(ctx, checkout, worktree)
            await transactions.commit(ctx, worktree_records.update, worktree, conflicts=json.dumps(conflicts))
            await checkout.start_merge(theirs, merged.tree)
        paths = [*map(shown, conflicts)]
        return await transactions.commit(ctx, worktree_records.ask_to_resolve, worktree, target, paths, details)


async def finish_resolve(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Notes the merge that a crash cut short, if its files had reached the worktree."""
    checkout = await checkout_of(ctx, git, worktree)
    target = await merge_target.find(ctx, checkout.repository, worktree)
    _, theirs, merged = await merge_target.trial(ctx, checkout.repository, worktree, target.branch)
    if merged.conflicts:
        await checkout.note_merge(theirs, merged.tree)


async def refuse_markers(ctx: Context, repository: Repository, worktree: Worktree, done: str) -> None:
    if marked := await repository.with_markers(worktree.head, json.loads(worktree.conflicts)):
        raise conflict_error(
            ctx, worktree, f"Nothing was {done}: {worktree.issue_id} still has conflict markers", marked
        )


def conflict_error(ctx: Context, worktree: Worktree, cause: str, paths: list[str]) -> MergeConflict:
    command = (
        f"multica-local issue resolve {worktree.issue_id}{task_option(ctx, worktree.workspace_id, worktree.issue_id)}"
    )
    return MergeConflict(
        f"{cause} in {first_few([*map(shown, paths)])}.", hint=f"To have the agent resolve it: `{command}`."
    )
