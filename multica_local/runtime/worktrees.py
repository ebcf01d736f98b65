"""An issue's worktree on disk: where it starts from, how it is readied, and what it holds."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from anyio.to_thread import run_sync

from multica_local.config.autopilots import Command
from multica_local.git.process import Git
from multica_local.git.repository import Repository, branch_of, commit_named
from multica_local.git.worktrees import Checkout, copy_files
from multica_local.model.diffs import Diff
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.review import Worktree
from multica_local.model.words import WorktreeState
from multica_local.runtime import diffs
from multica_local.runtime.git import desk_for
from multica_local.runtime.leases import reading
from multica_local.runtime.workspace import remove_scratch
from multica_local.store import dependencies, issues, reviews
from multica_local.store import worktrees as stored
from multica_local.work import leases, reviewing, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import own_lock, project_of, usable_directory
from multica_local.work.reviewing import Kept

# One `git worktree add` fails if it meets another's half-written entry.
_registering = WeakKeyDictionary[Context, asyncio.Lock]()


async def checkout_of(ctx: Context, git: Git, worktree: Worktree) -> Checkout:
    return Checkout(await Repository.open(git, worktree.checkout), ctx.home.work / worktree.name, worktree.branch)


async def ready(
    ctx: Context, git: Git, task: Task, confined: bool, set_up: Callable[[Command], Awaitable[None]]
) -> bool:
    """True if its folder had to be made."""
    assert task.worktree
    issue, worktree = issues.get(ctx.db, task.issue_id), stored.find(ctx.db, task.worktree)
    directory = Path(usable_directory(ctx.home, ctx.environ, issue.directory or ""))
    if worktree is None or worktree.state is not WorktreeState.OPEN:
        worktree = await _begin(ctx, await Repository.open(git, str(directory)), issue, task.worktree, worktree)
    checkout = await checkout_of(ctx, git, worktree)
    made = await make(ctx, checkout, worktree)
    Path(task.work_dir).mkdir(parents=True, exist_ok=True)
    if made or not worktree.ready:
        project, copied = project_of(ctx.config, issue), []
        if project and project.copy:
            copied = await run_sync(copy_files, project.copy, directory, Path(task.work_dir).resolve())
        if project and project.setup:
            await set_up(project.setup)
        extras = await checkout.extras([str(path.relative_to(checkout.folder)) for path in copied])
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
        head = await checkout.save(stored.extras(ctx.db, worktree.name), worktree.head, message)
    else:
        head = await checkout.repository.tip(worktree.branch) or worktree.head
    if head == worktree.head:
        return worktree
    return await ctx.record(worktrees.update, worktree, head=head, landing=None)


async def measure(ctx: Context, git: Git, checkout: Checkout, worktree: Worktree, unsaved: bool = False) -> None:
    """Stores the issue's diff: from where it started, or from the last of its target that it has taken in."""
    repository, base = checkout.repository, worktree.base
    head = await repository.tip(worktree.branch) or worktree.head
    if (target := await repository.tip(worktree.target)) and (fork := await repository.fork_point(target, head)):
        base = base if fork == head or await repository.contains(base, fork) else fork
    async with desk_for(ctx.home, git, base, [repository.layout.common / "objects"]) as desk:
        if unsaved and worktree.ready and checkout.layout():
            head = await checkout.tree(stored.extras(ctx.db, worktree.name), desk.folder / "objects")
        changes = await desk.without_huge(await desk.changes(base, head))
        kept = await diffs.keep(ctx, desk, worktree.issue_id, worktree.checkout, changes)
    await ctx.record(_save_if_news, worktree, kept)


async def issue_diff(ctx: Context, issue: Issue, path: str | None) -> Diff:
    """With what a person has edited in its worktree, since a merge would bring that too."""
    notes = []
    if worktree := worktrees.open_worktree(ctx, issue):
        if leases.is_held(ctx, own_lock(ctx.home, worktree.name)):
            notes.append("Work is under way, and this is how it stood before.")
        else:
            try:
                async with reading(ctx) as git:
                    await measure(ctx, git, await checkout_of(ctx, git, worktree), worktree, unsaved=True)
            except Conflict as problem:
                notes.append(f"This is how it stood after its last run. {problem}")
        for state in (WorktreeState.OPEN, WorktreeState.DISCARDED):
            for other in worktrees.built_on(ctx, worktree, state):
                notes.append(f"It builds on {other.name}, which is {state}. A merge brings that work too.")
    return await diffs.of_issue(ctx, issue, path, notes)


def _save_if_news(ctx: Context, worktree: Worktree, kept: Kept) -> None:
    issue, review = issues.find(ctx.db, worktree.issue_id), reviews.find(ctx.db, worktree.issue_id)
    present = issue and worktrees.open_worktree(ctx, issue)
    if present and present.name == worktree.name and not (review and diffs.kept_of(review) == kept):
        reviewing.save_diff(ctx, worktree.issue_id, reviews.WHOLE_ISSUE, kept)


async def _begin(ctx: Context, repository: Repository, issue: Issue, name: str, closed: Worktree | None) -> Worktree:
    """Its row comes first, so that nothing of ours is in the repository without a record."""
    top, folder = repository.layout.top, ctx.home.work / name
    if closed and folder.exists():  # kept for its submodules, or its removal was cut short
        if Checkout(repository, folder, closed.branch).layout():
            return await ctx.record(worktrees.update, closed, state=WorktreeState.OPEN, base=closed.head, landing=None)
        await remove_scratch(str(folder))
    if folder.exists():
        raise Conflict(f"{folder} is in the way of the worktree. Move it, or rerun the issue.")
    target, start = await branch_of(repository.git), await commit_named(repository.git, "HEAD")
    if start is None:
        raise Conflict(f"{top} has no commit yet, and a worktree starts from one. Commit, or work in place.")
    parent = issues.get(ctx.db, issue.parent_id) if issue.parent_id else None
    outer = worktrees.open_worktree(ctx, parent) if parent else None
    found = (worktrees.worktree_of(ctx, other) for other in dependencies.predecessors(ctx.db, issue.id))
    earlier = [other for other in found if other and other.checkout == str(top)]
    unmerged = [other for other in earlier if other.state is WorktreeState.OPEN]
    if outer and outer.checkout == str(top):
        target = outer.branch
    elif earlier and await repository.tip(earlier[0].target):
        target = earlier[0].target
    starts = [await repository.tip(other.branch) or other.head for other in unmerged]
    if not unmerged or len(unmerged) < len(earlier):
        starts.insert(0, await repository.tip(target) or start)
    base, conflicts = await _join(repository, starts, f"Start {name}")
    branch = wanted = worktrees.branch_for(name, issue.title)
    number = 1
    while await repository.tip(branch):
        branch = f"{wanted}-{(number := number + 1)}"
    builds_on = " ".join(dict.fromkeys(word for other in unmerged for word in (*other.builds_on.split(), other.name)))
    worktree = Worktree(
        name, issue.id, str(top), branch, target, base, base, builds_on, conflicts=json.dumps(conflicts)
    )
    await ctx.record(worktrees.begin, worktree)
    await ctx.sync()
    return worktree


async def _join(repository: Repository, commits: list[str], message: str) -> tuple[str, list[str]]:
    """One commit that holds them all, and the files that have conflict markers in it."""
    joined, conflicts = commits[0], list[str]()
    for commit in commits[1:]:
        if await repository.contains(commit, joined):
            joined = commit
        elif not await repository.contains(joined, commit):
            merged = await repository.merge(joined, commit)
            joined = await repository.commit(merged.tree, [joined, commit], message)
            conflicts += merged.conflicts
    return joined, conflicts
