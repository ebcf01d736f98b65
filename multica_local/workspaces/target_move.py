"""The last step of a merge or a revert, and the only one that holds the user's checkout: moving the target."""

import logging
from collections.abc import Sequence

import anyio

from multica_local.git.checkout import Checkout
from multica_local.git.repository import Repository
from multica_local.git.write_journal import FastForward
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict, Problem
from multica_local.model.merge_queue import MergeState
from multica_local.store import changesets, workspaces
from multica_local.store.merge_queue import of_workspace
from multica_local.work import check_results, merge_queue, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces import merge_target
from multica_local.workspaces.checkout_writes import advance
from multica_local.workspaces.git_access import leased, limited
from multica_local.workspaces.merge_target import MergeTarget
from multica_local.workspaces.stack import Candidate, Result
from multica_local.workspaces.worktrees import measure

log = logging.getLogger(__name__)


async def move_target(ctx: Context, repository: Repository, stack: Sequence[Candidate], result: Result) -> bool:
    """Moves the branch once, and concludes each change. If this raises, nothing moved.

    False if the stack must be planned anew, because the target is no longer as it was or a change was called off.
    """
    target, first = stack[0].target, stack[0].change.worktree
    async with leased(ctx, LeasePurpose.MERGE, first.issue_id, target.lock):
        if await merge_target.find(ctx, repository, first) != target:
            return False
        if not await transactions.commit(ctx, _begin, stack, result):
            return False
        try:
            if result.commit != target.tip:
                move = FastForward(first.issue_id, target.branch, target.tip, result.commit)
                await _move(ctx, repository, target, move)
        except BaseException as error:  # once the branch has moved, not even a stop makes it a failure
            with anyio.CancelScope(shield=True):
                if not await repository.has_landed(target.branch, result.commit):
                    await transactions.record(ctx, _take_back, stack)
                    if isinstance(error, Conflict) and await merge_target.find(ctx, repository, first) != target:
                        return False
                    raise
        with anyio.CancelScope(shield=True):
            await transactions.record(ctx, _conclude, stack, result)
            await ctx.db.flusher.flush()
            if result.commit != target.tip:
                await _measure_parent(ctx, repository, target, result)
    return True


async def _move(ctx: Context, repository: Repository, target: MergeTarget, move: FastForward) -> None:
    if target.place:
        await advance(ctx, repository, target.place, move)
    else:
        with anyio.CancelScope(shield=True):
            await repository.set_branch(move.branch, move.new, move.old)


def _begin(ctx: Context, stack: Sequence[Candidate], result: Result) -> bool:
    """Stores what recovery needs to conclude each change, if all of them still stand."""
    if not all(candidate.change.advance_to(ctx, MergeState.LANDING) for candidate in stack):
        _take_back(ctx, stack)
        return False
    for candidate in stack:
        change, commit = candidate.change, result.commit if len(stack) == 1 else candidate.commit
        values = {"target": candidate.target.branch, change.commit_column: commit}
        change.worktree = worktree_records.update(
            ctx, change.worktree, **values, **change.columns_for(candidate, result)
        )
    return True


def _take_back(ctx: Context, stack: Sequence[Candidate]) -> None:
    for change in (candidate.change for candidate in stack):
        worktree_records.update(ctx, change.worktree, **{change.commit_column: None})
        change.advance_to(ctx, MergeState.WAITING)


def _conclude(ctx: Context, stack: Sequence[Candidate], result: Result) -> None:
    for candidate in stack:
        candidate.change.conclude(ctx, result)


async def _measure_parent(ctx: Context, repository: Repository, target: MergeTarget, result: Result) -> None:
    """Updates the diff of the worktree that is on this branch, if one is. A failure does not undo the landing.

    If that worktree is queued too, it stays so: both it and what has just come into it were shown.
    """
    if not (parent := workspaces.worktree_on_branch(ctx.db, str(repository.layout.top), target.branch)):
        return
    await transactions.record(ctx, check_results.outdate, parent.workspace_id)
    try:
        with limited(ctx):
            await measure(ctx, Checkout(repository, ctx.home.work / parent.folder, parent.branch), parent)
            entry = of_workspace(ctx.db, parent.workspace_id)
            known = changesets.of_workspace(ctx.db, parent.workspace_id)
            is_only_the_merge = known and known.measured_tree == result.tree
            if entry and is_only_the_merge and entry.tree == await repository.tree_of(target.tip):
                await transactions.record(ctx, merge_queue.pin, entry)
    except Problem as problem:
        log.warning("The diff of %s is behind until it is next read: %s", parent.issue_id, problem)
