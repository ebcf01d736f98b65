"""An issue's worktree on disk: how it is readied and saved, and what it holds."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from anyio.to_thread import run_sync

from multica_local.config.autopilots import Command
from multica_local.git.extras import Extras, copy_files
from multica_local.git.layout import layout_at, layout_of
from multica_local.git.process import Git
from multica_local.git.repository import Repository
from multica_local.git.worktrees import Checkout
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.review import Worktree
from multica_local.model.words import WorktreeState
from multica_local.runtime import origins
from multica_local.runtime.review import diffs
from multica_local.runtime.review.git import desk_for, scratch_in
from multica_local.runtime.review.leases import reading
from multica_local.runtime.workspace import remove_scratch
from multica_local.store import issues, reviews
from multica_local.store import worktrees as stored
from multica_local.work import leases, reviewing, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import own_lock, project_of, usable_directory
from multica_local.work.reviewing import Kept

# One `git worktree add` fails if it meets another's half-written entry.
_registering = WeakKeyDictionary[Context, asyncio.Lock]()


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


async def ready(
    ctx: Context, git: Git, task: Task, confined: bool, set_up: Callable[[Command], Awaitable[None]]
) -> bool:
    """True if its folder had to be made."""
    assert task.worktree
    issue, worktree = issues.get(ctx.db, task.issue_id), stored.find(ctx.db, task.worktree)
    directory = Path(usable_directory(ctx.home, ctx.environ, issue.directory or ""))
    if worktree is None or worktree.state is not WorktreeState.OPEN:
        worktree = await _begin(ctx, git, directory, issue, task.worktree, worktree)
    checkout = await checkout_of(ctx, git, worktree)
    made = await make(ctx, checkout, worktree)
    Path(task.work_dir).mkdir(parents=True, exist_ok=True)
    if made or not worktree.ready:
        project, copied = project_of(ctx.config, issue.project, issue.directory), []
        if project and project.copy:
            copied = await run_sync(copy_files, project.copy, directory, Path(task.work_dir).resolve())
        if project and project.setup:
            await set_up(project.setup)
        names = [str(path.relative_to(checkout.folder)) for path in copied]
        extras = await checkout.extras(names) if project and (copied or project.setup) else {}
        await ctx.record(worktrees.set_ready, worktree, extras)
    if confined:
        await checkout.detach()
    return made


async def make(ctx: Context, checkout: Checkout, worktree: Worktree) -> bool:
    """From its branch, unless it is there. A folder that a run has worked in is never replaced."""
    if checkout.layout():
        return False
    if worktree.ready and checkout.folder.exists():
        checkout.whole()
    await ctx.record(worktrees.update, worktree, ready=False)
    await remove_scratch(str(checkout.folder))
    if await checkout.repository.tip(worktree.branch) is None:
        await checkout.repository.set_branch(worktree.branch, worktree.head, None)
    async with _registering.setdefault(ctx, asyncio.Lock()):
        await checkout.register()
    await checkout.check_out()
    return True


async def save(ctx: Context, checkout: Checkout, worktree: Worktree) -> Worktree:
    """Puts all its work on its branch. The caller holds its lock."""
    if worktree.ready and checkout.folder.exists():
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


async def extras_of(ctx: Context, checkout: Checkout, worktree: Worktree) -> Extras:
    """A copied file that the user has committed since is a file like any other."""
    extras, repository = stored.extras(ctx.db, worktree.name), checkout.repository
    target = await repository.tip(worktree.target) if None in extras.values() else None
    theirs = await repository.files_of(target) if target else set()
    return {path: stamp for path, stamp in extras.items() if stamp or path not in theirs}


async def measure(ctx: Context, checkout: Checkout, worktree: Worktree, unsaved: bool = False) -> None:
    """Stores the issue's diff: from where it started, or from the last of its target that it has taken in."""
    repository = checkout.repository
    head = await repository.tip(worktree.branch) or worktree.head
    base = await repository.last_graft(worktree.base, head) or worktree.base
    if (target := await repository.tip(worktree.target)) and (fork := await repository.fork_point(target, head)):
        base = base if fork == head or await repository.contains(base, fork) else fork
    async with desk_for(ctx.home, repository.unplaced, base, [repository.layout.common / "objects"]) as desk:
        if unsaved and worktree.ready and checkout.layout():
            head = await checkout.tree(await extras_of(ctx, checkout, worktree), desk.folder)
        changes = await desk.without_huge(await desk.changes(base, head))
        kept = await diffs.keep(ctx, desk, worktree.issue_id, worktree.checkout, changes)
    await ctx.record(_save_if_news, worktree, kept)


async def issue_diff(ctx: Context, issue: Issue, path: str | None) -> diffs.IssueDiff:
    """With what a person has edited in its worktree, since a merge would bring that too."""
    notes = []
    if worktree := worktrees.open_worktree(ctx, issue):
        if leases.is_held(ctx, own_lock(ctx.home, worktree.name)):
            notes.append("Work is under way, and this is how it stood before.")
        else:
            try:
                async with reading(ctx) as git:
                    await measure(ctx, await checkout_of(ctx, git, worktree), worktree, unsaved=True)
            except Conflict as problem:
                notes.append(f"This is how it stood after its last run. {problem}")
        for other in worktrees.built_on(ctx, worktree):
            name = ISSUE.show(other.issue_id)
            if other.state is WorktreeState.OPEN and other.branch != worktree.target:
                notes.append(f"It builds on {name}, which is not merged. A merge brings that work too.")
            elif other.state is WorktreeState.DISCARDED:
                notes.append(f"It builds on {name}, which was discarded. A merge leaves that work out.")
    return await diffs.of_issue(ctx, issue, path, notes)


def _save_if_news(ctx: Context, worktree: Worktree, kept: Kept) -> None:
    issue, review = issues.find(ctx.db, worktree.issue_id), reviews.find(ctx.db, worktree.issue_id)
    present = issue and worktrees.open_worktree(ctx, issue)
    if present and present.name == worktree.name and not (review and diffs.kept_of(review) == kept):
        reviewing.save_diff(ctx, worktree.issue_id, reviews.WHOLE_ISSUE, kept)


async def _begin(ctx: Context, git: Git, directory: Path, issue: Issue, name: str, closed: Worktree | None) -> Worktree:
    """Its row comes first, so that nothing of ours is in the repository without a record."""
    layout, folder = layout_of(directory), ctx.home.work / name
    if layout is None:
        raise Conflict(f"{directory} is no longer in a git repository. Put that back, or work in place.")
    repository = await Repository.open(git, layout)
    if closed and Checkout(repository, folder, closed.branch).layout():  # kept for the repositories in it
        return await ctx.record(worktrees.update, closed, state=WorktreeState.OPEN, base=closed.head, landing=None)
    if folder.exists():
        raise Conflict(f"{folder} is in the way of the worktree. Move it, or rerun the issue.")
    worktree = await origins.plan(ctx, repository, issue, name)
    await ctx.record(worktrees.begin, worktree)
    await ctx.sync()
    return worktree
