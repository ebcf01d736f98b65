"""Makes the repository in which an agent works on a case: the old tree, with today's instruction files."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.config.schema import Project
from multica_local.evals.suite_cases import Source, open_source, project_for
from multica_local.git.command import Git
from multica_local.git.repository import path_of
from multica_local.git.scratch_repository import Entry, ScratchRepository
from multica_local.model.errors import Conflict
from multica_local.model.eval_suites import Case, Suite
from multica_local.model.guarded_files import is_instruction_file
from multica_local.model.text import digest
from multica_local.store import tool_settings
from multica_local.work.context import Context
from multica_local.workspaces.copy_files import copy_files, copy_included
from multica_local.workspaces.git_access import scratch_repository

BRANCH = "main"
IDENTITY = {f"GIT_{who}_{what}": "multica-local" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


async def make_case_repository(ctx: Context, git: Git, suite: Suite, case: Case, folder: Path) -> Path:
    """Makes a repository of one commit, which shares nothing with the user's. Gives the project's directory in it."""
    source = await open_source(git, project_for(ctx, suite))
    async with _scratch_of(ctx, git, source) as scratch:
        old = await source.repository.files_of(case.base)
        entries = dict.fromkeys(filter(is_instruction_file, old)) | await _instructions(ctx, scratch, source)
        tree = await tree_with(scratch, case.base, entries)
        folder.mkdir(parents=True)
        commit = await start_repository(git, scratch, tree, folder)
        # With no search for deltas this is nearly a copy. A delta is kept only if its base is in the pack too.
        words = ("--quiet", "--revs", "--window=0", str(folder / ".git/objects/pack/pack"))
        await scratch.git.run("pack-objects", *words, stdin=f"{commit}\n".encode())
        placed = scratch.git.at(folder).with_variables(GIT_INDEX_FILE=folder / ".git/index", GIT_WORK_TREE=folder)
        await placed.run("read-tree", tree)
        await check_out(placed)
    return project_directory(source, folder)


async def instructions_digest(ctx: Context, git: Git, project: Project) -> str:
    """Changes when one of the instruction files does that a case's repository would get."""
    source = await open_source(git, project)
    async with _scratch_of(ctx, git, source) as scratch:
        return digest(json.dumps(await _instructions(ctx, scratch, source), sort_keys=True))


async def copy_into(ctx: Context, git: Git, project: Project, folder: Path) -> None:
    """Copies what `copy` and `.worktreeinclude` name into the repository whose top is `folder`."""
    await copy_from(ctx, await open_source(git, project), folder)


async def copy_from(ctx: Context, source: Source, folder: Path) -> None:
    if source.project.copy:
        origin = source.repository.layout.top / source.prefix
        await run_sync(copy_files, source.project.copy, origin, project_directory(source, folder))
    await copy_included(source.repository, folder, ctx.home.root)


def project_directory(source: Source, folder: Path) -> Path:
    """The project's folder in a copy of its repository. It is made if the copy is older than it."""
    directory = folder / source.prefix
    if directory.resolve() != folder.resolve() / source.prefix or directory.is_file():
        raise Conflict(f"The project's folder, {source.prefix}, is not a folder there.", hint="Delete the case.")
    directory.mkdir(parents=True, exist_ok=True)
    return directory


async def tree_with(scratch: ScratchRepository, start: str, entries: dict[str, Entry | None]) -> str:
    """Writes the tree of `start` with these changes."""
    draft = scratch.index("draft")
    await scratch.git.with_variables(GIT_INDEX_FILE=scratch.folder / "draft").run("read-tree", start)
    await scratch.put(draft, entries)
    return await draft.line("write-tree", "--missing-ok")


async def start_repository(git: Git, scratch: ScratchRepository, tree: str, folder: Path) -> str:
    """Makes `folder` a repository whose branch is at a new commit of the tree. The objects stay in `scratch`."""
    algorithm = "sha256" if len(tree) == 64 else "sha1"
    plain = git.with_variables(GIT_DEFAULT_REF_FORMAT="files")
    await plain.run("init", "--quiet", "--template=", f"--object-format={algorithm}", "-b", BRANCH, str(folder))
    commit = await scratch.git.with_variables(**IDENTITY).line("commit-tree", "--no-gpg-sign", "-m", "Start", tree)
    (folder / ".git/refs/heads" / BRANCH).write_text(f"{commit}\n")
    return commit


async def check_out(git: Git) -> None:
    """Writes each file that is not as the index has it. Git writes through no link."""
    await git.with_settings({"checkout.workers": "0"}).run("checkout-index", "--all", "--force", "-u")


@asynccontextmanager
async def _scratch_of(ctx: Context, git: Git, source: Source) -> AsyncIterator[ScratchRepository]:
    layout = source.repository.layout
    async with scratch_repository(ctx.home, git, "0" * layout.id_length(), [layout.common / "objects"]) as scratch:
        yield scratch


async def _instructions(ctx: Context, scratch: ScratchRepository, source: Source) -> dict[str, Entry | None]:
    """Stores the instruction files that the user's checkout has now, committed or not.

    A tool's setting that a run has changed is left out until a person accepts it.
    """
    top = source.repository.layout.top
    listed = await source.repository.git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    unaccepted = {change.path for change in tool_settings.changes(ctx.db)}
    ours = f"{os.path.relpath(os.path.realpath(ctx.home.root), top)}/"
    paths = {
        path
        for path in filter(is_instruction_file, listed)
        if str(top / path) not in unaccepted and not path.startswith(ours) and not path.endswith("/")
    }
    git = scratch.index("instructions").at(top).with_variables(GIT_WORK_TREE=top)
    await scratch.record(git, paths)
    return {path_of(line): Entry(*line.split()[:2]) for line in await git.fields("ls-files", "-z", "--stage")}
