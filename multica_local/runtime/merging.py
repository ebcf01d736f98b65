"""What becomes of a worktree's work: merged, given back to resolve a conflict, discarded, or pushed."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import anyio

from multica_local.git import publishing
from multica_local.git.layout import Layout
from multica_local.git.process import Git, shown
from multica_local.git.repository import Merged, branch_of, refuse_if_busy
from multica_local.git.worktrees import Checkout
from multica_local.model.errors import Conflict, MergeConflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.review import Worktree
from multica_local.model.text import clip, first_few
from multica_local.model.words import Purpose, Status, WorktreeState
from multica_local.runtime.leases import leased
from multica_local.runtime.workspace import remove_scratch
from multica_local.runtime.worktrees import checkout_of, make, measure, save
from multica_local.store import issues, tasks
from multica_local.store import worktrees as stored
from multica_local.work import reviewing, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import lock_of, own_lock


async def merge(ctx: Context, issue: Issue, squash: bool) -> None:
    async with _saved(ctx, issue, Purpose.MERGE) as (checkout, worktree), AsyncExitStack() as held:
        repository, name = checkout.repository, ISSUE.show(issue.id)
        target = await _target(checkout, worktree)
        parents = stored.on_branch(ctx.db, worktree.checkout, target)
        place = await repository.checkout_of(target)
        # During a confined run, the parent's worktree has its HEAD detached.
        if lock := own_lock(ctx.home, parents.name) if parents else place and lock_of(str(place.top)):
            await held.enter_async_context(leased(ctx, Purpose.MERGE, issue.id, lock))
        if place:
            refuse_if_busy(place)
        if marked := await repository.with_markers(worktree.head, json.loads(worktree.conflicts)):
            raise _conflict(name, f"{name} still has conflict markers", marked)
        old, merged = await _trial(ctx, checkout, worktree, target)
        if merged.conflicts:
            raise _conflict(name, f"{name} conflicts with {target}", merged.conflicts)
        if await repository.contains(old, worktree.head) or (squash and merged.tree == await repository.tree_of(old)):
            new = old
        elif squash:
            new = await repository.commit(merged.tree, [old], f"{issue.title} ({name})")
        elif await repository.contains(worktree.head, old):
            new = worktree.head
        else:
            new = await repository.commit(merged.tree, [old, worktree.head], f"Merge {name}: {issue.title}")
        worktree = await ctx.commit(worktrees.update, worktree, target=target, landing=new)
        with anyio.CancelScope(shield=True):
            try:
                await _land(checkout, place, target, old, new)
            except Conflict:
                await ctx.record(worktrees.update, worktree, landing=None)
                raise
            await _conclude(ctx, checkout, worktree)


async def finish_merge(ctx: Context, git: Git, worktree: Worktree) -> None:
    """After a crash, the target may or may not have the work."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.state is WorktreeState.OPEN:
        worktree = await save(ctx, checkout, worktree)
    tip = await checkout.repository.tip(worktree.target)
    if worktree.landing and tip and await checkout.repository.contains(tip, worktree.landing):
        await _conclude(ctx, checkout, worktree)


async def _conclude(ctx: Context, checkout: Checkout, worktree: Worktree) -> None:
    assert worktree.landing
    stays = await checkout.holds_repositories()
    if worktree.state is WorktreeState.OPEN:
        news = f"Merged into `{worktree.target}`, which is now at {worktree.landing[:12]}."
        if stays:
            news += f" The worktree stays until you discard it: {checkout.folder} holds other repositories."
        await ctx.record(reviewing.merged, worktree, news)
        await ctx.sync()
    if not stays:
        await _remove(checkout)
        await checkout.repository.delete_branch(worktree.branch, worktree.head)


async def resolve(ctx: Context, issue: Issue) -> Task:
    """We start the merge, so the agent only has to edit files."""
    reviewing.resolver(ctx, issue)
    async with _saved(ctx, issue, Purpose.RESOLVE) as (checkout, worktree):
        target = await _target(checkout, worktree)
        conflicts, details = await checkout.repository.with_markers(worktree.head, json.loads(worktree.conflicts)), ""
        if not conflicts:
            tip, merged = await _trial(ctx, checkout, worktree, target)
            conflicts, details = merged.conflicts, clip(merged.details, 4000)
            if not conflicts:
                raise Conflict(f"{ISSUE.show(issue.id)} has no conflict with {target}. It can be merged as it is.")
            await make(ctx, checkout, worktree)
            await ctx.commit(worktrees.update, worktree, conflicts=json.dumps(conflicts))
            await checkout.start_merge(tip, merged.tree)
        return await ctx.commit(reviewing.ask_to_resolve, issue.id, target, [*map(shown, conflicts)], details)


async def finish_resolve(ctx: Context, git: Git, worktree: Worktree) -> None:
    checkout = await checkout_of(ctx, git, worktree)
    tip, merged = await _trial(ctx, checkout, worktree, await _target(checkout, worktree))
    if merged.conflicts:
        await checkout.note_merge(tip, merged.tree)


async def discard(ctx: Context, issue: Issue) -> None:
    """Every worktree that it has had. Their branches stay, unless they hold nothing."""
    worktrees.refuse_if_active(ctx, issue)
    left = [
        worktree
        for worktree in stored.of_issue(ctx.db, issue.id)
        if worktree.state is WorktreeState.OPEN or (ctx.home.work / worktree.name).exists()
    ]
    for worktree in left or [worktrees.to_review(ctx, issue)]:
        async with leased(ctx, Purpose.DISCARD, issue.id, own_lock(ctx.home, worktree.name)) as git:
            checkout = await checkout_of(ctx, git, worktree)
            if checkout.layout() or not checkout.folder.exists():
                worktree = await save(ctx, checkout, worktree)
            empty = worktree.head == worktree.base
            news = f"Discarded the worktree {worktree.name}."
            news += "" if empty else f" Its work stays on `{worktree.branch}`, which `git branch -D` deletes."
            await ctx.commit(reviewing.discarded, worktree, news)
            await _remove(checkout)
            if empty:
                await checkout.repository.delete_branch(worktree.branch, worktree.head)


async def finish_discard(ctx: Context, git: Git, worktree: Worktree) -> None:
    if worktree.state is not WorktreeState.OPEN:
        await _remove(await checkout_of(ctx, git, worktree))


async def pull_request(ctx: Context, issue: Issue) -> None:
    """With one open already, it only pushes."""
    async with _saved(ctx, issue, Purpose.PUSH) as (checkout, worktree):
        repository, name = checkout.repository, ISSUE.show(issue.id)
        publishing.find_gh(repository)
        if worktree.head == worktree.base:
            raise Conflict(f"{name} changed no file, so there is nothing to ask for. Comment to get it going.")
        await publishing.push(repository, worktree.branch, worktree.target)
        if worktree.pull_request:
            return
        answers = [task.output for task in tasks.of_issue(ctx.db, issue.id) if task.status is Status.COMPLETED]
        body = clip("\n\n".join(filter(None, [issue.description, *answers[-1:]])), 60_000)
        url = await publishing.open_pull_request(repository, worktree.branch, worktree.target, issue.title, body)
        await ctx.commit(worktrees.note, worktree, f"Opened the pull request {url}")
        await ctx.commit(worktrees.update, worktree, pull_request=url)


@asynccontextmanager
async def _saved(ctx: Context, issue: Issue, purpose: Purpose) -> AsyncIterator[tuple[Checkout, Worktree]]:
    async with leased(ctx, purpose, issue.id, own_lock(ctx.home, worktrees.to_review(ctx, issue).name)) as git:
        worktree = worktrees.to_review(ctx, issues.get(ctx.db, issue.id))  # it may have waited for another lease
        checkout = await checkout_of(ctx, git, worktree)
        worktree = await save(ctx, checkout, worktree)
        await measure(ctx, git, checkout, worktree)
        yield checkout, worktree


async def _target(checkout: Checkout, worktree: Worktree) -> str:
    """One that came from no branch, or from one that is gone, goes into the one that is checked out."""
    repository = checkout.repository
    if worktree.target and await repository.tip(worktree.target):
        return worktree.target
    refuse_if_busy(repository.layout)
    branch = await branch_of(repository.git)
    if branch is None or branch == worktree.branch or not await repository.tip(branch):
        raise Conflict(f"{worktree.checkout} is on no branch to merge into. Switch to one, and try again.")
    return branch


async def _trial(ctx: Context, checkout: Checkout, worktree: Worktree, target: str) -> tuple[str, Merged]:
    """A squashed predecessor is made an ancestor for this, or its lines would conflict with themselves."""
    repository = checkout.repository
    tip = theirs = await repository.tip(target) or ""
    for other in worktrees.built_on(ctx, worktree, WorktreeState.MERGED):
        if await repository.contains(tip, other.landing or tip) and (
            fork := await repository.fork_point(other.head, worktree.head)
        ):
            theirs = await repository.commit(await repository.tree_of(tip), [theirs, fork], target)
    return tip, await repository.merge(worktree.head, theirs)


async def _land(checkout: Checkout, place: Layout | None, target: str, old: str, new: str) -> None:
    if new != old and place:
        await checkout.repository.advance(place, old, new)
    elif new != old:
        await checkout.repository.set_branch(target, new, old)


async def _remove(checkout: Checkout) -> None:
    """Git's data goes first, so that a folder which is half gone cannot pass for a worktree with deletions."""
    for folder in (*checkout.own_data(), checkout.folder):
        await remove_scratch(str(folder))


def _conflict(name: str, cause: str, paths: list[str]) -> MergeConflict:
    return MergeConflict(
        f"Nothing was merged: {cause} in {first_few([*map(shown, paths)])}. "
        f"To have the agent resolve it: `multica-local issue resolve {name}`."
    )
