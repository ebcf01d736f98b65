"""Gives a conflict with the target to the agent, and refuses work whose conflict nobody resolved."""

import json

from multica_local.git import conflicts, leftovers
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
from multica_local.workspaces.kept_files import keep_leftovers
from multica_local.workspaces.prepare import check_out
from multica_local.workspaces.saving import extras_of, show_conflicts
from multica_local.workspaces.worktrees import checkout_of, held_and_saved


async def resolve(ctx: Context, workspace: Workspace) -> Task:
    """Starts the conflicting merge in the worktree, so that the agent only has to edit files, and queues the agent."""
    worktree_records.resolver(ctx, workspace.issue_id)
    async with held_and_saved(ctx, workspace, LeasePurpose.RESOLVE) as (checkout, worktree):
        repository = checkout.repository
        target, tip, *_ = await merge_target.find(ctx, repository, worktree)
        marked = await conflicts.with_markers(repository.git, worktree.head, json.loads(worktree.conflicts))
        unmarked, details = conflicts.decode(worktree.unmarked), ""
        if not (marked or unmarked):
            theirs = (await merge_target.trial(ctx, repository, worktree, tip)).theirs
            merged = await repository.merge(
                await repository.label(worktree.branch, worktree.head), await repository.label(target, theirs)
            )
            if not merged.conflicts:
                cause = f"{workspace.issue_id} has no conflict with {target}."
                raise Conflict(cause, hint="It can be merged as it is.")
            marked, unmarked = await conflicts.of_merge(repository.git, merged, theirs)
            details = clip(merged.details, 4000)
            await check_out(ctx, checkout, worktree)
            in_the_way = await leftovers.in_the_way(checkout, await extras_of(ctx, checkout, worktree), merged.tree)
            await keep_leftovers(ctx, checkout, worktree, only=in_the_way)
            values = {"conflicts": json.dumps(marked), "unmarked": conflicts.encode(unmarked)}
            worktree = await transactions.commit(
                ctx, worktree_records.update, worktree, merging=f"{theirs} {merged.tree}", **values
            )
            await checkout.start_merge(theirs, merged.tree)
            await show_conflicts(ctx, checkout, worktree)
        paths = [*map(shown, marked)], [*map(shown, conflicts.paths_of(unmarked))]
        return await transactions.commit(ctx, worktree_records.ask_to_resolve, worktree, target, *paths, details)


async def finish_resolve(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Notes the merge that a crash cut short, if its files had reached the worktree."""
    if worktree.merging:
        await (await checkout_of(ctx, git, worktree)).note_merge(*worktree.merging.split())


async def refuse_markers(ctx: Context, repository: Repository, worktree: Worktree, done: str) -> None:
    """Raises if the saved worktree has a conflict that nobody has resolved, with markers or without."""
    start = f"Nothing was {done}: {worktree.issue_id} still has"
    if marked := await conflicts.with_markers(repository.git, worktree.head, json.loads(worktree.conflicts)):
        raise conflict_error(ctx, worktree, f"{start} conflict markers", marked)
    if unmarked := conflicts.paths_of(conflicts.decode(worktree.unmarked)):
        raise conflict_error(ctx, worktree, f"{start} a conflict that nobody has resolved", unmarked)


def conflict_error(ctx: Context, worktree: Worktree, cause: str, paths: list[str]) -> MergeConflict:
    command = (
        f"multica-local issue resolve {worktree.issue_id}{task_option(ctx, worktree.workspace_id, worktree.issue_id)}"
    )
    return MergeConflict(
        f"{cause} in {first_few([*map(shown, paths)])}.", hint=f"To have the agent resolve it: `{command}`."
    )
