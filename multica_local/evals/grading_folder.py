"""The folder in which a case's tests run, in the sandbox. Grading and mining both use it, and so they agree."""

import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from multica_local.config.autopilots import CommandLine
from multica_local.config.checkout_variables import without_checkout
from multica_local.config.environment import users_home
from multica_local.confinement.policy import Place
from multica_local.evals import grading_places
from multica_local.evals.answer_places import hidden_paths
from multica_local.evals.case_repository import check_out, copy_from, project_directory, start_repository
from multica_local.evals.file_roles import FileRoles, Group
from multica_local.evals.graded_trees import real_tests
from multica_local.evals.suite_cases import Source, open_source, project_for
from multica_local.git.command import Git, joined
from multica_local.git.scratch_repository import REGULAR, Entry, ScratchRepository
from multica_local.model.eval_suites import Case, Suite
from multica_local.model.redaction import Redactor
from multica_local.process import helpers
from multica_local.process.marks import new_mark
from multica_local.process.temporary import new_temporary_path, remove_folder
from multica_local.process.tree import ProcessTree
from multica_local.work.context import Context
from multica_local.workspaces.confined_commands import confined
from multica_local.workspaces.git_access import git_for, limited
from multica_local.workspaces.project_commands import CommandResult, ProjectCommands

PASSED = CommandResult("", True, "")
# An error in every language: at compile time, or else once the file has loaded the code that it tests.
FAILING_LINE = b"\n\nthis_line_must_fail_the_test()\n"
MOST_SPOILT = 5


class CaseTests(NamedTuple):
    own: list[Group]  # which the change must make pass
    others: list[Group]  # which must keep passing


class GradingFolder:
    def __init__(
        self, ctx: Context, suite: Suite, source: Source, git: Git, processes: ProcessTree, root: Path
    ) -> None:
        self._ctx, self._suite, self.source, self._git, self._processes = ctx, suite, source, git, processes
        self._top, self._stub = root / "files", root / "stub"
        layout = source.repository.layout
        self.roles = FileRoles(suite, source.prefix)
        self.scratch = ScratchRepository(git, root / "git", layout.id_length(), [layout.common / "objects"]).lay_out()
        self._placed = self.scratch.git.at(self._top).with_variables(GIT_WORK_TREE=self._top)
        self._listed, self._paths, self._runnable = "", set[str](), set[str]()
        # Code that leads to the user's files, by a link or an editable install, would be tested in place of the work.
        users = users_home(ctx.environ).resolve()
        self.hidden = hidden_paths(source.project, ctx.environ)
        checkout = layout.top if layout.top in self.hidden else layout.top / source.prefix
        is_apart = not users.is_relative_to(checkout)
        self._environ = without_checkout(ctx.environ, checkout, ctx.home.root) if is_apart else ctx.environ

    async def tests_of(self, case: Case) -> CaseTests:
        with limited(self._ctx):
            await self._list(case.solution)
        named = {file for file in case.tests if self.roles.prefix + file in self._paths}
        files = self._runnable | named
        groups = [group for group in self.roles.groups(sorted(files)) if set(group).isdisjoint(case.failing)]
        if not case.tests:  # the change touches only their data
            return CaseTests(groups, [])
        own = [group for group in groups if not named.isdisjoint(group)]
        return CaseTests(own, [group for group in groups if named.isdisjoint(group)])

    async def prepare(self, case: Case, work: str) -> CommandResult:
        """Leaves only the files of this tree or commit, under the real tests. Then runs `copy`, and gives `setup`'s."""
        with limited(self._ctx):
            await self._switch(work, await real_tests(self.scratch, self.roles, case, work))
            await copy_from(self._ctx, self.source, self._top)
        if not (setup := self.source.project.setup):
            return PASSED
        result = await self._run("setup", setup, self._ctx.limits.dispatch_timeout)
        with limited(self._ctx):  # it may have run the agent's code
            modified = await self._placed.fields("ls-files", "-z", "--modified")
            await self._write([path for path in modified if self.roles.is_fixed(path)])
        return result

    async def test(self, groups: Sequence[Group], limit: float | None = None) -> CommandResult:
        """Runs these tests, for no longer than the suite's timeout or this limit."""
        result, limit = PASSED, min(filter(None, (limit, self._suite.timeout)), default=0)
        for line in self.roles.commands(groups):
            if not (result := await self._run("tests", line, limit)).passed:
                break
        return result

    async def timed_test(self, groups: Sequence[Group], limit: float | None) -> tuple[CommandResult, float]:
        began = self._ctx.clock.monotonic()
        return await self.test(groups, limit), self._ctx.clock.monotonic() - began

    async def spoil(self, case: Case, groups: Sequence[Group]) -> None:
        """Ends some of these test files with a line that fails, and first those that the case names."""
        files = sorted((file for group in groups for file in group), key=lambda file: file not in case.tests)
        with limited(self._ctx):
            entries = {}
            for path in (self.roles.prefix + file for file in files[:MOST_SPOILT]):
                content = await self.scratch.git.run("cat-file", "blob", f"{case.solution}:{path}")
                mode = (await self._placed.line("ls-files", "--stage", "--", f":(literal){path}")).partition(" ")[0]
                entries[path] = Entry(mode or REGULAR, await self.scratch.blob(content + FAILING_LINE))
            await self.scratch.put(self._placed, entries)
            await self._write(list(entries))

    async def _list(self, commit: str) -> None:
        """Lists the files of a commit, and its tests. After the first, only what differs from the last is read."""
        if self._listed:
            changes = await self.scratch.changes(self._listed, commit)
            present, gone = {path for path, pair in changes.items() if pair.new}, set(changes)
        else:
            present, gone = await self.source.repository.files_of(commit), set()
        added, removed = await run_sync(self.roles.runnable, present), self.roles.runnable(gone)
        self._listed, self._paths = commit, self._paths - gone | present
        self._runnable = self._runnable.difference(removed).union(added)

    async def _write(self, paths: Sequence[str]) -> None:
        if paths:
            await self._placed.run("checkout-index", "--force", "-u", "-z", "--stdin", stdin=joined(paths))

    async def _switch(self, tree: str, changes: Mapping[str, Entry | None]) -> None:
        """Rewrites only the files that differ, and removes all that an earlier `setup` or test has left."""
        index = self.scratch.folder / "index"
        await remove_folder(str(self._top / ".git"))
        self._top.mkdir(exist_ok=True)
        await self._placed.run("read-tree", "--reset", tree)
        await self.scratch.put(self._placed, changes)
        if (await self._placed.attempt("clean", "-ffdxq")).code:
            await remove_folder(str(self._top))
            self._top.mkdir()
        await check_out(self._placed)
        # Builds often ask git for a version or a list of files. They get a repository with no history to read.
        if not self._stub.exists():
            nothing = await self.scratch.tree({})
            commit = await start_repository(self._git, self.scratch, nothing, self._stub)
            for name in (f"{each[:2]}/{each[2:]}" for each in (nothing, commit)):
                if (stored := self.scratch.folder / "objects" / name).exists():
                    (copy := self._stub / ".git/objects" / name).parent.mkdir(exist_ok=True)
                    shutil.copyfile(stored, copy)
        shutil.copytree(self._stub / ".git", self._top / ".git")
        shutil.copyfile(index, self._top / ".git/index")

    async def _run(self, name: str, line: CommandLine, limit: float) -> CommandResult:
        ctx, project = self._ctx, self.source.project
        directory = str(project_directory(self.source, self._top))
        place = Place(
            ctx.home,
            ctx.settings.path,
            directory,
            new_temporary_path(),
            project=project,
            cache_key=grading_places.cache_key(project),
            hidden=self.hidden,
        )
        commands = ProjectCommands(
            ctx, directory, self._environ, self._processes, Redactor([]), lambda _: None, anyio.lowlevel.checkpoint, ()
        )
        needed = [self._suite.test]
        async with confined(ctx, place, self._environ, self._processes, needed) as confinement:
            return await commands.run_in(confinement, name, line, limit)


@asynccontextmanager
async def grading_folder(ctx: Context, suite: Suite, hidden: Sequence[Path] = ()) -> AsyncIterator[GradingFolder]:
    """Gives a folder for the block. Afterwards all that ran in it is ended, and it is removed."""
    root = grading_places.folder_for(ctx.home, mark := new_mark())
    async with helpers.marked(ctx.db.path, ctx.clock, mark) as processes:
        try:
            with limited(ctx):
                git = git_for(ctx, mark)
                source = await open_source(git, project_for(ctx, suite))
                folder = GradingFolder(ctx, suite, source, git, processes, root)
            folder.hidden += hidden
            yield folder
        finally:
            with anyio.CancelScope(shield=True):
                await processes.end(helpers.GRACE)
                await remove_folder(str(root))
