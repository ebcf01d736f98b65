"""A worktree's work is merged, or given back to resolve a conflict."""

import json

import anyio

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.repository import Repository, refuse_if_busy
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict, MergeConflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.text import clip, first_few
from multica_local.model.workspaces import Worktree
from multica_local.store import changesets
from multica_local.store import worktrees as stored
from multica_local.work import reviewing, worktrees
from multica_local.work.context import Context
from multica_local.workspaces import diffs, merge_target, remove
from multica_local.workspaces.merge_target import Target, Trial
from multica_local.workspaces.prepare import make
from multica_local.workspaces.save import checkout_of, held_and_saved, left_out, measure, save


class DiffChanged(Conflict):
    code = "diff_changed"


async def merge(ctx: Context, issue: Issue, squash: bool, diff_id: str | None) -> str:
    """Gives the news of it."""
    name = ISSUE.show(issue.id)
    async with (
        held_and_saved(ctx, issue, LeasePurpose.MERGE) as (checkout, worktree),
        merge_target.held(ctx, repository := checkout.repository, worktree) as target,
    ):
        if diff_id and diff_id != diffs.id_of(changesets.find(ctx.db, issue.id)):
            raise DiffChanged(f"Nothing was merged: {name} has changed since you saw its diff. Look at it again.")
        if target.place:
            refuse_if_busy(target.place)
        await refuse_markers(repository, worktree, "merged")
        trial = await merge_target.trial(ctx, repository, worktree, target.branch)
        if trial.merged.conflicts:
            raise _conflict(name, f"Nothing was merged: {name} conflicts with {target.branch}", trial.merged.conflicts)
        new = await _landing(repository, issue, worktree.head, trial, squash or trial.must_squash)
        worktree = await ctx.commit(worktrees.update, worktree, target=target.branch, landing=new)
        with anyio.CancelScope(shield=True):
            try:
                await _land(repository, target, trial.tip, new)
            except Conflict:
                await ctx.record(worktrees.update, worktree, landing=None)
                raise
            news = await _conclude(ctx, checkout, worktree)
        if new != trial.tip and (parents := stored.on_branch(ctx.db, worktree.checkout, target.branch)):
            await ctx.record(reviewing.outdate_check, parents.issue_id)
            await measure(ctx, Checkout(repository, ctx.home.work / parents.name, parents.branch), parents)
    return news


async def _landing(repository: Repository, issue: Issue, head: str, trial: Trial, squash: bool) -> str:
    """The commit that the target is to be at."""
    name, tip, tree = ISSUE.show(issue.id), trial.tip, trial.merged.tree
    if await repository.contains(tip, head) or (squash and tree == await repository.tree_of(tip)):
        return tip
    if squash:
        return await repository.commit(tree, [tip], f"{issue.title} ({name})")
    if await repository.contains(head, tip):
        return head
    return await repository.commit(tree, [tip, head], f"Merge {name}: {issue.title}")


async def _land(repository: Repository, target: Target, old: str, new: str) -> None:
    if new != old and target.place:
        await repository.advance(target.place, old, new)
    elif new != old:
        await repository.set_branch(target.branch, new, old)


async def finish_merge(ctx: Context, git: Git, worktree: Worktree) -> None:
    """After a crash, the target may or may not have the work."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.state is WorktreeState.OPEN:
        worktree = await save(ctx, checkout, worktree)
    tip = await checkout.repository.tip(worktree.target)
    if worktree.landing and tip and await checkout.repository.contains(tip, worktree.landing):
        await _conclude(ctx, checkout, worktree)


async def _conclude(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    assert worktree.landing
    news = f"Merged into `{worktree.target}`, which is now at {worktree.landing[:12]}."
    stays = await left_out(checkout)
    if worktree.state is WorktreeState.OPEN:
        if stays:
            news += f" {stays} So the worktree stays until you discard it."
        else:
            news += await remove.keep_leftovers(ctx, checkout, worktree)
        await ctx.record(reviewing.merged, worktree, news)
        await ctx.sync()
    if not stays:
        await remove.remove(checkout)
        await checkout.repository.delete_branch(worktree.branch, worktree.head)
    return news


async def resolve(ctx: Context, issue: Issue) -> Task:
    """We start the merge, so the agent only has to edit files."""
    reviewing.resolver(ctx, issue)
    async with held_and_saved(ctx, issue, LeasePurpose.RESOLVE) as (checkout, worktree):
        repository = checkout.repository
        target = (await merge_target.find(ctx, repository, worktree)).branch
        conflicts, details = await repository.with_markers(worktree.head, json.loads(worktree.conflicts)), ""
        if not conflicts:
            _, theirs, merged = await merge_target.trial(ctx, repository, worktree, target)
            conflicts, details = merged.conflicts, clip(merged.details, 4000)
            if not conflicts:
                raise Conflict(f"{ISSUE.show(issue.id)} has no conflict with {target}. It can be merged as it is.")
            await make(ctx, checkout, worktree)
            await ctx.commit(worktrees.update, worktree, conflicts=json.dumps(conflicts))
            await checkout.start_merge(theirs, merged.tree)
        return await ctx.commit(reviewing.ask_to_resolve, issue.id, target, [*map(shown, conflicts)], details)


async def finish_resolve(ctx: Context, git: Git, worktree: Worktree) -> None:
    checkout = await checkout_of(ctx, git, worktree)
    target = await merge_target.find(ctx, checkout.repository, worktree)
    _, theirs, merged = await merge_target.trial(ctx, checkout.repository, worktree, target.branch)
    if merged.conflicts:
        await checkout.note_merge(theirs, merged.tree)


async def refuse_markers(repository: Repository, worktree: Worktree, done: str) -> None:
    if marked := await repository.with_markers(worktree.head, json.loads(worktree.conflicts)):
        name = ISSUE.show(worktree.issue_id)
        raise _conflict(name, f"Nothing was {done}: {name} still has conflict markers", marked)


def _conflict(name: str, cause: str, paths: list[str]) -> MergeConflict:
    return MergeConflict(
        f"{cause} in {first_few([*map(shown, paths)])}.",
        hint=f"To have the agent resolve it: `multica-local issue resolve {name}`.",
    )
