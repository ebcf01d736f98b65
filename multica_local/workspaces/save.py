"""An issue's worktree on disk: how it is saved, and what it holds."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.git.untracked_files import Extras
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue
from multica_local.model.text import first_few
from multica_local.model.workspaces import Worktree
from multica_local.runtime.review.desks import scratch_in, scratch_repository
from multica_local.store import changesets, issues
from multica_local.store import worktrees as stored
from multica_local.work import leases, reviewing, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import diffs
from multica_local.workspaces.git_access import leased, reading


async def checkout_of(ctx: Context, git: Git, worktree: Worktree) -> Checkout:
    layout, name = layout_at(worktree.checkout), ISSUE.show(worktree.issue_id)
    if layout is None:
        raise Conflict(
            f"{worktree.checkout} is no longer a git repository. If it has moved, say where: "
            f"`multica-local issue update {name} --dir DIR`. If it is gone: `multica-local issue discard {name}`."
        )
    checkout = Checkout(await Repository.open(git, layout), ctx.home.work / worktree.name, worktree.branch)
    checkout.reconnect()
    return checkout


async def save(ctx: Context, checkout: Checkout, worktree: Worktree) -> Worktree:
    """Puts all its work on its branch. The caller holds its lock."""
    if worktree.is_accounted_for and checkout.folder.exists():
        issue = issues.find(ctx.db, worktree.issue_id)
        message = f"{issue.title} ({ISSUE.show(issue.id)})" if issue else ISSUE.show(worktree.issue_id)
        if unmerged := await checkout.unmerged():
            conflicts = json.dumps(sorted({*json.loads(worktree.conflicts), *unmerged}))
            worktree = await ctx.record(worktrees.update, worktree, conflicts=conflicts)
        extras, target = await extras_of(ctx, checkout, worktree), await checkout.repository.tip(worktree.target)
        async with scratch_in(ctx.home) as scratch:
            head = await checkout.save(extras, worktree.head, target, message, scratch)
    else:
        head = await checkout.repository.tip(worktree.branch) or worktree.head
    if head == worktree.head:
        return worktree
    return await ctx.record(worktrees.update, worktree, head=head, landing=None)


@asynccontextmanager
async def held_and_saved(ctx: Context, issue: Issue, purpose: LeasePurpose) -> AsyncIterator[tuple[Checkout, Worktree]]:
    async with leased(ctx, purpose, issue.id, own_lock(ctx.home, worktrees.to_review(ctx, issue).name)) as git:
        worktree = worktrees.to_review(ctx, issues.get(ctx.db, issue.id))  # it may have waited for another lease
        checkout = await checkout_of(ctx, git, worktree)
        worktree = await save(ctx, checkout, worktree)
        await measure(ctx, checkout, worktree)
        yield checkout, worktree


async def extras_of(ctx: Context, checkout: Checkout, worktree: Worktree) -> Extras:
    """A copied file that the user has committed since is a file like any other."""
    extras, repository = stored.extras(ctx.db, worktree.name), checkout.repository
    target = await repository.tip(worktree.target) if None in extras.values() else None
    theirs = await repository.files_of(target) if target else set()
    return {path: stamp for path, stamp in extras.items() if stamp is not None or path not in theirs}


async def measure(ctx: Context, checkout: Checkout, worktree: Worktree, unsaved: bool = False) -> None:
    """Stores the issue's diff: from where it started, or from the last of its target that it has taken in."""
    repository = checkout.repository
    head = await repository.tip(worktree.branch) or worktree.head
    base = await _base_of(repository, worktree, head)
    review = changesets.find(ctx.db, worktree.issue_id)
    async with scratch_repository(
        ctx.home, repository.unplaced, base, [repository.layout.common / "objects"]
    ) as scratch_repo:
        if unsaved and worktree.is_accounted_for and checkout.layout():
            tree = await checkout.tree(await extras_of(ctx, checkout, worktree), scratch_repo.folder)
        else:
            tree = await repository.tree_of(head)
        made_from = f"{base} {tree}"
        if (
            review
            and (review.checkout, review.made_from) == (worktree.checkout, made_from)
            and diffs.is_whole(ctx, review)
        ):
            return
        changes = await scratch_repo.without_huge(await scratch_repo.changes(base, tree))
        kept = await diffs.keep(ctx, scratch_repo, worktree.issue_id, worktree.checkout, changes)
    if not (unsaved and review and diffs.kept_of(review) == kept):  # a look need not wait for a locked database
        await ctx.record(reviewing.save_worktree_diff, worktree, kept, made_from)


async def _base_of(repository: Repository, worktree: Worktree, head: str) -> str:
    base = await repository.last_graft(worktree.base, head) or worktree.base
    target = await repository.tip(worktree.target)
    fork = await repository.fork_point(target, head) if target and target != base else None
    return fork if fork and fork not in (head, base) and not await repository.contains(base, fork) else base


async def left_out(checkout: Checkout) -> str:
    """The news of what its diff, merge and push lack, if anything."""
    folders = first_few([*map(shown, await checkout.other_repositories())])
    return folders and f"The work inside the other repositories in {checkout.folder} is left out: {folders}."


async def issue_diff(ctx: Context, issue: Issue, path: str | None) -> diffs.IssueDiff:
    """With what a person has edited in its worktree, since a merge would bring that too."""
    notes = []
    if worktree := worktrees.open_worktree(ctx, issue):
        if leases.is_held(ctx, own_lock(ctx.home, worktree.name)):
            notes.append("Work is under way, and this is how it stood before.")
        else:
            try:
                async with reading(ctx) as git:
                    checkout = await checkout_of(ctx, git, worktree)
                    await measure(ctx, checkout, worktree, unsaved=True)
                    if lacking := await left_out(checkout):
                        notes.append(lacking)
            except Conflict as problem:
                notes.append(f"This is how it stood after its last run. {problem}")
        for other in worktrees.built_on(ctx, worktree):
            name = ISSUE.show(other.issue_id)
            if other.state is WorktreeState.OPEN and other.branch != worktree.target:
                notes.append(f"It builds on {name}, which is not merged. A merge brings that work too.")
            elif other.state is WorktreeState.DISCARDED:
                notes.append(f"It builds on {name}, which was discarded. A merge leaves that work out.")
    return await diffs.of_issue(ctx, issue, path, notes)
