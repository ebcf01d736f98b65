"""Finds a suite's project and repository, and fills in what its file leaves out."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local.config.schema import Project
from multica_local.config.suite_file import naming_file, read_suite
from multica_local.evals.file_roles import FileRoles
from multica_local.git.command import Git
from multica_local.git.pointers import find_layout
from multica_local.git.repository import Repository, commit_named
from multica_local.model.errors import Conflict, Invalid, about_field, quote
from multica_local.model.eval_patterns import usual_test_files
from multica_local.model.eval_suites import LONGEST_STATEMENT, Case, Suite
from multica_local.model.text import clip, digest
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading

ID_LENGTH = 10
TRAILER = re.compile(r"(?im)^([\w-]+-by|change-id): .*\n?|^\(cherry picked from commit \w+\)\n?")


class Source(NamedTuple):
    """The user's repository, which is only ever read."""

    project: Project
    repository: Repository
    prefix: str  # the project's folder in it, with a closing slash, or nothing


def project_for(ctx: Context, suite: Suite) -> Project:
    with about_field("project", by_name=True):
        return ctx.config.projects[ctx.config.project_name(suite.project)]


async def open_source(git: Git, project: Project) -> Source:
    directory = Path(os.path.realpath(project.path))
    layout = await find_layout(git, directory) if directory.is_dir() else None
    if layout is None:
        raise Conflict(f"{project.path} is not in a git repository.", hint="Mend the project's `path`.")
    prefix = "".join(f"{name}/" for name in directory.relative_to(layout.top).parts)
    return Source(project, await Repository.open(git, layout), prefix)


async def load_suite(ctx: Context, path: Path) -> Suite:
    """Reads a suite, and gives it with every key filled in and each commit as its full id."""
    suite = read_suite(path)
    async with reading(ctx) as git:
        with naming_file(path):
            return await filled_in(await open_source(git, project_for(ctx, suite)), suite)


async def filled_in(source: Source, suite: Suite) -> Suite:
    git = source.repository.git
    if not suite.test_files:
        paths = await source.repository.files_of("HEAD") if await commit_named(git, "HEAD") else ()
        inside = [path.removeprefix(source.prefix) for path in paths if path.startswith(source.prefix)]
        suite = replace(suite, test_files=await run_sync(usual_test_files, suite.test, inside))
    roles, cases = FileRoles(suite, source.prefix), dict[str, Case]()
    solutions = await _commits(git, "solution", [case.solution for case in suite.cases])
    bases = await _commits(git, "base", [case.base or f"{case.solution}^" for case in suite.cases])
    await _refuse_missing_tests(source, suite.cases, solutions)
    for number, (case, base, solution) in enumerate(zip(suite.cases, bases, solutions, strict=True)):
        name, statement = case.id or solution[:ID_LENGTH], case.statement
        if name in cases:
            raise Invalid.at(f"cases[{number}]", f"another case has the id {quote(name)}.", hint="Give it an `id`.")
        if not statement.strip():
            message = await git.run("rev-list", "-1", "--no-commit-header", "--format=%B", solution)
            statement = as_statement(message.decode(errors="replace"))
        filled = replace(case, id=name, statement=statement, base=base, solution=solution)
        cases[name] = filled if case.tests else replace(filled, tests=await changed_tests(git, roles, filled))
    return replace(suite, cases=tuple(cases.values()))


async def changed_tests(git: Git, roles: FileRoles, case: Case) -> tuple[str, ...]:
    words = ("-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", case.base, case.solution)
    return tuple(file for file in roles.runnable(await git.fields("diff-tree", *words)) if file not in case.failing)


def as_statement(message: str) -> str:
    """Makes a case's statement of a commit's message or an issue's text."""
    return clip(TRAILER.sub("", message.replace("\r\n", "\n").replace("\0", "")).strip(), LONGEST_STATEMENT // 2)


def settings_digest(project: Project, suite: Suite) -> str:
    """Changes when anything does that decides how tests run, for every case."""
    patterns = [suite.test_files, suite.test_support]
    return digest(json.dumps([suite.test, patterns, float(suite.timeout), project.setup, project.copy]))


def digest_of(ctx: Context, suite: Suite, case: Case) -> str:
    """Changes when anything does that decides a filled-in case's result. Its id and its flags decide nothing."""
    facts = [case.statement, case.base, case.solution, sorted(case.tests), sorted(case.failing), case.timeout]
    return digest(json.dumps([settings_digest(project_for(ctx, suite), suite), facts]))


async def _refuse_missing_tests(source: Source, cases: Sequence[Case], solutions: Sequence[str]) -> None:
    """Raises for a test that its case names and the solution lacks, since grading would go on without it."""
    named = [
        (f"cases[{number}].tests", file, solution)
        for number, (case, solution) in enumerate(zip(cases, solutions, strict=True))
        for file in case.tests
        if "\n" not in file  # git cannot be asked for it in this way
    ]
    asked = "".join(f"{solution}:{source.prefix}{file}\n" for _, file, solution in named).encode()
    kinds = await source.repository.git.run("cat-file", "--batch-check=%(objecttype)", stdin=asked) if named else b""
    for (place, file, solution), kind in zip(named, kinds.split(b"\n"), strict=False):
        if kind != b"blob":
            cause = f"the commit {solution[:ID_LENGTH]} has no file {quote(file)}."
            raise Invalid.at(place, cause, hint="Name one whole file, from the project's folder.")


async def _commits(git: Git, key: str, names: Sequence[str]) -> list[str]:
    asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
    found = (await git.line("cat-file", "--batch-check=%(objectname)", stdin=asked)).splitlines()
    for number, line in enumerate(found):
        if " " in line:
            cause = f"{git.directory} has no commit {quote(names[number])}."
            raise Invalid.at(f"cases[{number}].{key}", cause, hint="Fetch it, or mend or delete the case.")
    return found
