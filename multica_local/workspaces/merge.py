"""Merges a worktree's work into its target, or gives it back to the agent to resolve a conflict."""

import anyio

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git
from multica_local.git.repository import Repository, refuse_if_busy
from multica_local.git.write_journal import FastForward
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import changesets, workspaces
from multica_local.work import transactions, worktree_records
from multica_local.work.changesets import outdate_check
from multica_local.work.context import Context
from multica_local.work.workspaces import task_option
from multica_local.workspaces import diffs, merge_target, remove
from multica_local.workspaces.checkout_writes import advance
from multica_local.workspaces.conflicts import conflict_error, refuse_markers
from multica_local.workspaces.merge_target import MergeTarget, TrialMerge
from multica_local.workspaces.saving import save
from multica_local.workspaces.worktrees import checkout_of, held_and_saved, left_out, measure


class DiffChanged(Conflict):
    code = "diff_changed"


class NothingToMerge(Conflict):
    code = "nothing_to_merge"


async def merge(ctx: Context, issue: Issue, workspace: Workspace, squash: bool, diff_id: str | None) -> str:
    """Lands the workspace's worktree, marks the issue done and removes the folder. Says what became of it all."""
    async with (
        held_and_saved(ctx, workspace, LeasePurpose.MERGE) as (checkout, worktree),
        merge_target.held(ctx, repository := checkout.repository, worktree) as target,
    ):
        if diff_id and diff_id != diffs.id_of(changesets.of_workspace(ctx.db, workspace.id)):
            cause = f"Nothing was merged: {issue.id} has changed since you saw its diff."
            raise DiffChanged(cause, "diff", hint="Look at it again.")
        if target.place:
            refuse_if_busy(target.place)
        await refuse_markers(ctx, repository, worktree, "merged")
        trial = await merge_target.trial(ctx, repository, worktree, target.branch)
        if conflicts := trial.merged.conflicts:
            raise conflict_error(
                ctx, worktree, f"Nothing was merged: {issue.id} conflicts with {target.branch}", conflicts
            )
        new = await _landing(repository, issue, worktree.head, trial, squash or trial.must_squash)
        if new == trial.tip and _changed_nothing(ctx, worktree) and (elsewhere := _work_elsewhere(ctx, worktree)):
            raise NothingToMerge(f"Nothing was merged: this worktree of {issue.id} changed no file.", hint=elsewhere)
        worktree = await transactions.commit(ctx, worktree_records.update, worktree, target=target.branch, landing=new)
        try:
            await _land(ctx, issue, repository, target, trial.tip, new)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await transactions.record(ctx, worktree_records.update, worktree, landing=None)
            raise
        with anyio.CancelScope(shield=True):
            news = await _conclude(ctx, checkout, worktree, moved_target=new != trial.tip)
        if new != trial.tip and (parents := workspaces.worktree_on_branch(ctx.db, worktree.checkout, target.branch)):
            await transactions.record(ctx, outdate_check, parents.workspace_id)
            await measure(ctx, Checkout(repository, ctx.home.work / parents.folder, parents.branch), parents)
    return news


async def finish_merge(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Concludes a merge that a crash cut short, if the target has the work."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.state is WorktreeState.OPEN:
        worktree = await save(ctx, checkout, worktree)
    tip = await checkout.repository.tip(worktree.target)
    if worktree.landing and tip and await checkout.repository.contains(tip, worktree.landing):
        await _conclude(ctx, checkout, worktree, moved_target=not _changed_nothing(ctx, worktree))


async def _landing(repository: Repository, issue: Issue, head: str, trial: TrialMerge, squash: bool) -> str:
    """The commit that the target is to be at."""
    name, tip, tree = issue.id, trial.tip, trial.merged.tree
    if await repository.contains(tip, head) or (squash and tree == await repository.tree_of(tip)):
        return tip
    if squash:
        return await repository.commit(tree, [tip], f"{issue.title} ({name})")
    if await repository.contains(head, tip):
        return head
    return await repository.commit(tree, [tip, head], f"Merge {name}: {issue.title}")


async def _land(ctx: Context, issue: Issue, repository: Repository, target: MergeTarget, old: str, new: str) -> None:
    if new != old and target.place:
        await advance(ctx, repository, target.place, FastForward(issue.id, target.branch, old, new))
    elif new != old:
        with anyio.CancelScope(shield=True):
            await repository.set_branch(target.branch, new, old)


async def _conclude(ctx: Context, checkout: Checkout, worktree: Worktree, moved_target: bool) -> str:
    assert worktree.landing
    if moved_target:
        news = f"Merged into `{worktree.target}`, which is now at {worktree.landing[:12]}."
    elif _changed_nothing(ctx, worktree):
        news = f"It changed no file, so nothing was merged, and `{worktree.target}` stays at {worktree.landing[:12]}."
    else:
        news = f"`{worktree.target}` had its work already, and stays at {worktree.landing[:12]}."
    stays = await left_out(checkout)
    if worktree.state is WorktreeState.OPEN:
        if stays:
            news += f" {stays} So the worktree stays until you discard it."
        else:
            news += await remove.keep_leftovers(ctx, checkout, worktree)
        if others := [other.folder for other in worktree_records.others_open(ctx, worktree)]:
            news += f" Its other worktrees stay until you discard them: {first_few(others)}."
        await transactions.record(ctx, worktree_records.merged, worktree, news)
        await ctx.db.flusher.flush()
    if not stays:
        await remove.remove(checkout)
        await checkout.repository.delete_branch(worktree.branch, worktree.head)
    return news


def _changed_nothing(ctx: Context, worktree: Worktree) -> bool:
    changeset = changesets.of_workspace(ctx.db, worktree.workspace_id)
    return not changeset.files if changeset else worktree.head == worktree.base


def _work_elsewhere(ctx: Context, worktree: Worktree) -> str | None:
    """How to merge the newest of its issue's other worktrees that holds work, if one does."""
    for other in reversed(worktree_records.others_open(ctx, worktree)):
        if not _changed_nothing(ctx, other):
            command = (
                f"multica-local issue merge {other.issue_id}{task_option(ctx, other.workspace_id, other.issue_id)}"
            )
            return f"Its worktree {other.folder} holds work. To merge that: `{command}`."
    return None
