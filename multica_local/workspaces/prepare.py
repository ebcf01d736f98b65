"""Prepares a workspace for a run: finds or makes its folder and, for a worktree, runs `copy` and `setup`."""

import os
import shlex
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from multica_local.config.schema import Project
from multica_local.git import leftovers
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git
from multica_local.git.pointers import find_layout
from multica_local.git.repository import Repository
from multica_local.git.untracked_files import private
from multica_local.model.enums import Preparation, WorkspaceKind
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.process.temporary import remove_folder
from multica_local.store import issues, sessions, workspaces
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import project_of, usable_directory
from multica_local.work.worktree_records import set_preparation
from multica_local.workspaces import start_point, toolchains
from multica_local.workspaces.copy_files import copy_files, copy_included, has_include_file
from multica_local.workspaces.git_access import git_for, registering, within_limit
from multica_local.workspaces.kept_files import keep_leftovers
from multica_local.workspaces.project_commands import ProjectCommands, project_folder
from multica_local.workspaces.saving import extras_of, save, show_conflicts
from multica_local.workspaces.worktrees import checkout_of


async def prepare(
    ctx: Context, task: Task, workspace: Workspace, mark: int, confined: bool, commands: ProjectCommands
) -> bool:
    """Prepares the task's directory. One of ours is made if it is missing, and one of the user's never is.

    Tells whether it is a worktree that was checked out just now, and holds exactly what its index does.
    """
    if workspace.kind is WorkspaceKind.WORKTREE:
        return await _prepare_worktree(ctx, git_for(ctx, mark), task, workspace, confined, commands)
    if workspace.kind is WorkspaceKind.IN_PLACE:
        usable_directory(ctx.home, ctx.environ, task.work_dir)
    elif not os.path.isdir(task.work_dir):
        await forget_sessions(ctx, workspace.id)
        os.makedirs(task.work_dir)
    return False


async def check_out(ctx: Context, checkout: Checkout, worktree: Worktree) -> bool:
    """Makes a worktree's folder from its branch. False if it is there: one that may hold work is never replaced."""
    if worktree.is_accounted_for and checkout.folder.exists():
        checkout.whole()
        return False
    if worktree.preparation is Preparation.SETTING_UP and await keep_leftovers(ctx, checkout, worktree):
        message = "The worktree is made afresh, since `setup` was cut short."
        await transactions.record(ctx, worktree_records.note, worktree, message)
    await forget_sessions(ctx, worktree.workspace_id)
    await transactions.record(ctx, set_preparation, worktree, Preparation.UNMADE, {})
    await remove_folder(str(checkout.folder))
    if await checkout.repository.tip(worktree.branch) is None:
        await checkout.repository.set_branch(worktree.branch, worktree.head, None)
    async with registering(ctx):
        await checkout.register()
    await checkout.check_out()
    await show_conflicts(ctx, checkout, worktree)
    await transactions.record(ctx, set_preparation, worktree, Preparation.CHECKED_OUT)
    return True


async def _prepare_worktree(
    ctx: Context, git: Git, task: Task, workspace: Workspace, confined: bool, commands: ProjectCommands
) -> bool:
    issue = issues.get(ctx.db, task.issue_id)
    directory = Path(usable_directory(ctx.home, ctx.environ, workspace.directory or ""))
    worktree = workspaces.worktree(ctx.db, workspace.id) or await _add_worktree(ctx, git, directory, issue, workspace)
    checkout = await checkout_of(ctx, git, worktree)
    made = await check_out(ctx, checkout, worktree)
    is_untouched = made and worktree.unmarked == "[]"
    Path(task.work_dir).mkdir(parents=True, exist_ok=True)
    if made or worktree.preparation is not Preparation.READY:
        project = project_of(ctx.config, issue.project, issue.directory)
        source = Path(project_folder(ctx, workspace, str(directory)))
        project = project or Project(path=str(source))
        if project.copy or project.setup or has_include_file(checkout.repository):
            await _copy_and_set_up(ctx, checkout, worktree, project, source, commands, made)
            is_untouched = False
        if not project.setup and (missing := toolchains.missing_install(Path(commands.directory))):
            await transactions.record(ctx, worktree_records.note, worktree, _needs_setup(ctx, project, missing))
        await transactions.record(ctx, set_preparation, worktree, Preparation.READY)
    if not made and await checkout.repository.tip(worktree.branch) != worktree.head:
        await save(ctx, checkout, worktree)  # so that the run may rewrite these commits too
    if confined:
        await checkout.detach()
    return is_untouched and await checkout.is_written_verbatim()


async def _add_worktree(ctx: Context, git: Git, directory: Path, issue: Issue, workspace: Workspace) -> Worktree:
    """Records a new worktree. Its row comes first, so that nothing of ours is in the repository without a record."""
    assert workspace.folder
    layout, folder = await find_layout(git, directory), ctx.home.work / workspace.folder
    if layout is None:
        raise Conflict(f"{directory} is no longer in a git repository.", hint="Put that back, or work in place.")
    if folder.exists():
        raise Conflict(f"{folder} is in the way of the worktree.", hint="Move it, or rerun the issue.")
    worktree = await start_point.plan(ctx, await Repository.open(git, layout), issue, workspace)
    await transactions.record(ctx, worktree_records.add, worktree)
    await ctx.db.flusher.flush()
    return worktree


async def _copy_and_set_up(
    ctx: Context,
    checkout: Checkout,
    worktree: Worktree,
    project: Project,
    source: Path,
    commands: ProjectCommands,
    is_new: bool,
) -> None:
    """Runs `copy` and `setup`, and records what they wrote however they end. So whatever changes later is work."""
    theirs = set[str]()
    if not is_new:  # a person may have been at work since an earlier try
        worktree = await save(ctx, checkout, worktree)
        theirs = set(await leftovers.known_edits(checkout, await extras_of(ctx, checkout, worktree)))
    await transactions.record(ctx, set_preparation, worktree, Preparation.SETTING_UP)
    target = Path(commands.directory).resolve()
    copied = await run_sync(copy_files, project.copy, source, target) if project.copy else []
    copied += await copy_included(checkout.repository, checkout.folder, ctx.home.root)
    extras = workspaces.extras(ctx.db, worktree) | dict.fromkeys(await checkout.untracked(copied))
    stage = Preparation.SETTING_UP if project.setup else Preparation.CHECKED_OUT
    await transactions.record(ctx, set_preparation, worktree, stage, extras)
    if not project.setup:
        return
    try:
        if not (result := await commands.run("setup", project.setup, limit=0)).passed:
            raise Conflict(f"The project's `setup` failed:\n{result}", hint="Mend it, and retry.")
    finally:
        with anyio.CancelScope(shield=True), within_limit(ctx):
            written = await checkout.uncommitted(but=theirs | private(extras))
            extras = written | dict.fromkeys(private(extras))
            await transactions.record(ctx, set_preparation, worktree, Preparation.CHECKED_OUT, extras)


def _needs_setup(ctx: Context, project: Project, missing: toolchains.Toolchain) -> str:
    name = next((name for name, each in ctx.config.projects.items() if each is project), None)
    words = ["update", name] if name else ["create", "NAME", "--path", project.path]
    fix = shlex.join(["multica-local", "project", *words, "--setup", missing.setup or ""])
    cause = f"This worktree has `{missing.file}`, but no `setup` installs its packages, so builds and tests may fail."
    return f"{cause} For later worktrees, add one on the Projects page, or run `{fix}`."


async def forget_sessions(ctx: Context, workspace_id: int) -> None:
    """Drops the sessions of a folder that is about to be made again, since the files that they remember are gone."""
    if sessions.any_in(ctx.db, workspace_id):
        await transactions.record(ctx, lambda ctx: sessions.drop_in(ctx.db, workspace_id))
