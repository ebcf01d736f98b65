"""Readies a worktree for a run: checked out, copied to and set up."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio
from anyio.to_thread import run_sync

from multica_local.config.autopilots import Command
from multica_local.config.schema import Project
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git
from multica_local.git.layout import layout_of
from multica_local.git.repository import Repository
from multica_local.git.untracked_files import copy_files, private
from multica_local.model.enums import Preparation, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Worktree
from multica_local.runtime.review import origins
from multica_local.runtime.review.git import within_limit
from multica_local.runtime.run.launch_files import remove_scratch
from multica_local.store import issues
from multica_local.store import worktrees as stored
from multica_local.work import worktrees
from multica_local.work.context import Context
from multica_local.work.directories import project_of, usable_directory
from multica_local.workspaces import remove
from multica_local.workspaces.save import checkout_of, extras_of, save

SetUp = Callable[[Command], Awaitable[None]]
# One `git worktree add` fails if it meets another's half-written entry.
_registering = WeakKeyDictionary[Context, asyncio.Lock]()


async def ready(ctx: Context, git: Git, task: Task, confined: bool, set_up: SetUp) -> bool:
    """True if its folder had to be made."""
    assert task.worktree
    issue, worktree = issues.get(ctx.db, task.issue_id), stored.find(ctx.db, task.worktree)
    directory = Path(usable_directory(ctx.home, ctx.environ, issue.directory or ""))
    if worktree is None or worktree.state is not WorktreeState.OPEN:
        worktree = await _begin(ctx, git, directory, issue, task.worktree, worktree)
    checkout = await checkout_of(ctx, git, worktree)
    made = await make(ctx, checkout, worktree)
    Path(task.work_dir).mkdir(parents=True, exist_ok=True)
    if made or worktree.preparation is not Preparation.READY:
        project = project_of(ctx.config, issue.project, issue.directory)
        if project and (project.copy or project.setup):
            await _furnish(ctx, checkout, worktree, project, directory, Path(task.work_dir).resolve(), set_up)
        await ctx.record(worktrees.set_preparation, worktree, Preparation.READY)
    if confined:
        await checkout.detach()
    return made


async def make(ctx: Context, checkout: Checkout, worktree: Worktree) -> bool:
    """From its branch, unless it is there. A folder that may hold work is never just replaced."""
    if worktree.is_accounted_for and checkout.folder.exists():
        checkout.whole()
        return False
    if worktree.preparation is Preparation.SETTING_UP and (
        news := await remove.keep_leftovers(ctx, checkout, worktree)
    ):
        await ctx.record(worktrees.note, worktree, f"The worktree is made afresh, since `setup` was cut short.{news}")
    await ctx.record(worktrees.set_preparation, worktree, Preparation.UNMADE, {})
    await remove_scratch(str(checkout.folder))
    if await checkout.repository.tip(worktree.branch) is None:
        await checkout.repository.set_branch(worktree.branch, worktree.head, None)
    async with _registering.setdefault(ctx, asyncio.Lock()):
        await checkout.register()
    await checkout.check_out()
    await ctx.record(worktrees.set_preparation, worktree, Preparation.CHECKED_OUT)
    return True


async def _furnish(
    ctx: Context, checkout: Checkout, worktree: Worktree, project: Project, source: Path, target: Path, set_up: SetUp
) -> None:
    """However `setup` ends, what it wrote is recorded. So whatever changes after that is work."""
    worktree = await save(ctx, checkout, worktree)  # a person may have been at work since an earlier try
    theirs = set(await checkout.leftovers(await extras_of(ctx, checkout, worktree)))
    await ctx.record(worktrees.set_preparation, worktree, Preparation.SETTING_UP)
    copied = await run_sync(copy_files, project.copy, source, target) if project.copy else []
    extras = stored.extras(ctx.db, worktree.name) | dict.fromkeys(await checkout.untracked(copied))
    await ctx.record(worktrees.set_preparation, worktree, Preparation.SETTING_UP, extras)
    try:
        if project.setup:
            await set_up(project.setup)
    finally:
        with anyio.CancelScope(shield=True), within_limit(ctx):
            written = {path: stamp for path, stamp in (await checkout.uncommitted()).items() if path not in theirs}
        extras = written | dict.fromkeys(private(extras))
        await ctx.record(worktrees.set_preparation, worktree, Preparation.CHECKED_OUT, extras)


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
