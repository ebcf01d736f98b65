"""Runs a project's check on a merged result, in a worktree that stays ready between merges."""

import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hashlib import sha256
from pathlib import Path

import anyio.lowlevel
from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local.config.autopilots import CommandLine
from multica_local.config.real_paths import real_folder
from multica_local.config.schema import Project
from multica_local.git.detached_worktree import DetachedWorktree
from multica_local.git.layout import layout_at
from multica_local.git.repository import Repository
from multica_local.git.scratch_repository import SUBMODULE, pair_of
from multica_local.model import setup_files
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict
from multica_local.model.redaction import Redactor
from multica_local.model.workspaces import MergeWorkspace, Workspace, Worktree
from multica_local.process.helpers import marked
from multica_local.process.marks import new_mark
from multica_local.store import merge_workspaces, workspaces
from multica_local.work import check_results, transactions
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import own_folder
from multica_local.workspaces.check import MOST_ROUNDS, verdict_of
from multica_local.workspaces.copy_files import copy_files, copy_included
from multica_local.workspaces.environment import environment_for
from multica_local.workspaces.git_access import holding, limited, registering
from multica_local.workspaces.project_commands import CommandResult, ProjectCommands
from multica_local.workspaces.worktrees import checkout_of

OUTPUT_SHOWN = 4000


class CommandFailed(Exception):
    """The project's `setup` or `check` failed on a merged result."""

    def __init__(self, name: str, result: CommandResult) -> None:
        end = result.output if len(result.output) <= OUTPUT_SHOWN else f"[...]\n{result.output[-OUTPUT_SHOWN:]}"
        self.name, self.printed = name, str(result._replace(output=end))


class MergeChecker:
    """A merge workspace that the caller holds."""

    def __init__(self, ctx: Context, repository: Repository, project: Project, row: MergeWorkspace) -> None:
        self._work: list[Workspace] = []
        self._ctx, self._repository, self.project, self._row = ctx, repository, project, row
        self._worktree = DetachedWorktree(repository, ctx.home.work / row.folder)
        top = repository.layout.top
        inner = Path(row.directory).relative_to(top) if Path(row.directory).is_relative_to(top) else Path()
        self._source, self._directory = top / inner, self._worktree.folder / inner

    @property
    def target(self) -> str:
        return self._row.target

    async def target_is_at(self, commit: str) -> bool:
        with limited(self._ctx):
            return await self._repository.tip(self.target) == commit

    async def check_unless_passed(self, commit: str, merged: Worktree) -> None:
        with limited(self._ctx):
            tree = await self._repository.tree_of(commit)
        if not check_results.passed_tree(self._ctx, self._row.checkout, self.project, tree):
            await self.check(commit, tree, [merged])

    async def check(self, commit: str, tree: str, merged: Sequence[Worktree]) -> None:
        """Checks a commit, and again whatever the check makes of it. Records which tree passed, or else raises.

        The commands run as they would in the `merged` worktrees, so they are confined if one of those needs that.
        """
        assert self.project.check
        self._work = [workspaces.get(self._ctx.db, worktree.workspace_id) for worktree in merged]
        ctx, merged_tree, changed_by_setup = self._ctx, tree, await self._prepare(commit, tree)
        for rounds_left in reversed(range(MOST_ROUNDS)):
            result = await self._run("check", self.project.check, ctx.limits.check_timeout)
            with limited(ctx):
                changed = await self._worktree.modified(commit) - changed_by_setup
                left = await self._worktree.tree_with(changed) if changed else merged_tree
            if left == tree or not rounds_left:
                break
            tree = left
        facts = (self._row.checkout, self.project, merged_tree, tree, verdict_of(result))
        await transactions.record(ctx, check_results.save_for_tree, *facts)
        await self._save(failed_tree=None if result.passed else merged_tree)
        if not result.passed:
            raise CommandFailed("check", result)

    async def _prepare(self, commit: str, tree: str) -> set[str]:
        """Gives it the commit's files, and runs `setup` if need be. Gives the tracked files that `setup` changed."""
        project, worktree = self.project, self._worktree
        with limited(self._ctx):
            is_reusable = self._row.set_up_with and not own_folder.is_replaced(worktree.folder) and worktree.layout()
            recipe = await self._switch(commit, tree) if is_reusable else None
            if recipe is None or recipe != self._row.set_up_with:
                await self._make_afresh(commit)
                recipe = await self._switch(commit, tree)
            if await self._is_set_up_for(tree):
                return set()
        await self._save(set_up_with=None)  # until it has passed, nobody knows what it has left
        if project.setup:
            result = await self._run("setup", project.setup, self._ctx.limits.dispatch_timeout)
            if not result.passed:
                raise CommandFailed("setup", result)
        with limited(self._ctx):
            changed, extras = await worktree.modified(commit), json.dumps(await worktree.untracked())
        # The next switch takes back what it changed in tracked files.
        await self._save(set_up_with=recipe, set_up_on=None if changed else tree, extras=extras)
        return changed

    async def _make_afresh(self, commit: str) -> None:
        await self._save(set_up_with=None, set_up_on=None, extras="[]")
        await delete_folder(self._ctx, self._row)
        async with registering(self._ctx):
            await self._worktree.register(commit)

    async def _switch(self, commit: str, tree: str) -> str:
        """Checks the commit out, and runs `copy`. Gives a digest of what it is set up with."""
        project, top = self.project, self._repository.layout.top
        await self._worktree.switch(commit, keep=set(json.loads(self._row.extras)))
        if self._directory.resolve() != self._directory:
            cause = f"The result has a link in the place of the project's folder, {self._source}."
            raise Conflict(cause, hint="Have that mended, or go ahead without the check: `--no-check`.")
        self._directory.mkdir(parents=True, exist_ok=True)
        copies = await run_sync(copy_files, project.copy, self._source, self._directory) if project.copy else []
        copies += await copy_included(self._repository, self._worktree.folder, self._ctx.home.root)
        tracked = await self._repository.files_of(tree) if copies else set()
        paths = sorted({copy.removeprefix(f"{self._worktree.folder}/") for copy in copies} - tracked)
        stamps = await run_sync(lambda: [(path, os.lstat(top / path).st_mtime_ns) for path in paths])
        return sha256(json.dumps([project.setup, project.copy, stamps]).encode()).hexdigest()

    async def _is_set_up_for(self, tree: str) -> bool:
        """Whether nothing that `setup` reads has changed. A tree that is tried again may have failed for want of it."""
        setup, last = self.project.setup, self._row.set_up_on
        if last is None or setup is None or last == tree:
            return last is not None
        if tree == self._row.failed_tree:
            return False
        try:
            fields = await self._repository.git.fields("diff-tree", "-r", "-z", "--no-renames", last, tree)
        except Conflict:  # `git gc` has taken the old tree
            return False
        return not any(
            setup_files.is_read_by(setup, path) or any(entry and entry.mode == SUBMODULE for entry in pair_of(line))
            for line, path in zip(fields[::2], fields[1::2], strict=True)
        )

    async def _run(self, name: str, line: CommandLine, limit: float) -> CommandResult:
        ctx = self._ctx
        async with marked(ctx.db.path, ctx.clock, new_mark()) as processes:
            commands = ProjectCommands(
                ctx=ctx,
                directory=str(self._directory),
                environ=environment_for(ctx, self._work[0]),
                processes=processes,
                redactor=Redactor([]),
                show=lambda _: None,
                flush=anyio.lowlevel.checkpoint,
                work=self._work,
            )
            return await commands.run(name, line, limit)

    async def _save(self, **values: str | None) -> None:
        self._row = replace(self._row, **values, used_at=self._ctx.clock.now())
        await transactions.record(self._ctx, lambda ctx: merge_workspaces.save(ctx.db, self._row))


@asynccontextmanager
async def held(ctx: Context, project: Project, target: str, worktree: Worktree) -> AsyncIterator[MergeChecker]:
    """Waits for the workspace of this project and target, and holds it for the block. So merges take turns."""
    checkout, directory = worktree.checkout, real_folder(project.path)
    folder = "merge-" + sha256(json.dumps([checkout, directory, target]).encode()).hexdigest()[:12]
    async with holding(ctx, LeasePurpose.MERGE, worktree.issue_id, own_lock(ctx.home, folder)) as git:
        row = merge_workspaces.find(ctx.db, folder) or MergeWorkspace(
            folder=folder, checkout=checkout, directory=directory, target=target, used_at=0
        )
        with limited(ctx):
            repository = (await checkout_of(ctx, git, worktree)).repository
        yield MergeChecker(ctx, repository, project, row)


async def delete_folder(ctx: Context, row: MergeWorkspace) -> None:
    """Deletes a merge workspace's folder, which holds no work. The caller holds its lock."""
    if own_folder.is_replaced(folder := ctx.home.work / row.folder):
        message = own_folder.forget_replaced(folder)
        if folder.exists():
            raise Conflict(message, hint="Move it away, and try again.")
    await own_folder.delete(folder, layout_at(row.checkout))
