"""Mines a project's history for cases: tests each candidate, on all cores, and writes down each result at once."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import anyio
import msgspec
from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local.config.suite_file import naming_file, read_suite
from multica_local.confinement.policy import CannotConfine
from multica_local.evals import mined_file
from multica_local.evals.candidates import Candidate, Survey, survey
from multica_local.evals.file_roles import FileRoles, Group
from multica_local.evals.grading import OUTPUT_KEPT
from multica_local.evals.grading_folder import GradingFolder, grading_folder
from multica_local.evals.statement_flags import flags_of
from multica_local.evals.suite_cases import (
    ID_LENGTH,
    changed_tests,
    filled_in,
    open_source,
    project_for,
    settings_digest,
)
from multica_local.evals.validation import NoCase, validated
from multica_local.model.errors import Conflict, Invalid, Problem, Unavailable
from multica_local.model.eval_mining import WHY, Dropped, Finding, MiningPlan, MiningRequest, MiningResult, Progress
from multica_local.model.eval_suites import KEPT, Case, Suite
from multica_local.model.validation import convert
from multica_local.work import transactions
from multica_local.work.context import Context
from multica_local.work.evals.suite_runs import note_mined
from multica_local.workspaces.git_access import limited, reading

LASTING = (Dropped.NO_TESTS, Dropped.PASSES_BEFORE, Dropped.FAILS_AFTER, Dropped.FLAKY)  # others are tried again


class Mining:
    def __init__(self, ctx: Context, request: MiningRequest) -> None:
        self._ctx, self._request, self.path = ctx, request, Path(os.path.realpath(request.path))
        self._scope, self._ended, self._writing = anyio.CancelScope(), anyio.Event(), anyio.Lock()
        self._waiting: list[Candidate] = []
        self._decided: dict[str, anyio.Event] = {}  # by solution, as are the next two
        self._kept: set[str] = set()
        self._by_hand: dict[str, Case] = {}
        self._findings: list[Finding] = []
        self._suspects: set[Group] = set()
        self._cases = self._added = self._commits = 0
        self._fault: Problem | None = None

    async def plan(self) -> Self:
        """Writes the suite's settings, and lists the candidates. Raises if the request or the file is wrong."""
        ctx, request = self._ctx, self._request
        self._refuse_if_under_way()
        written = read_suite(self.path) if os.path.lexists(self.path) else None
        asked = _with_request(written, request)
        async with reading(ctx) as git:
            source = await open_source(git, project_for(ctx, asked))
            with naming_file(self.path):
                self._suite = await filled_in(source, asked)
            found = await survey(ctx, source.repository.git, FileRoles(self._suite, source.prefix), request)
        mined_file.save_settings(
            self.path, written, self._suite, settings_digest(source.project, self._suite), request.again
        )
        await transactions.commit(ctx, note_mined, str(self.path), self._suite.project, source.project.path)
        self._choose(found, asked, read_suite(self.path).tried)
        return self

    async def run(self, tell: Callable[[Progress], None]) -> None:
        """Tests the candidates until none is left, or it is stopped."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs, waiting = min(self._request.jobs or cores, len(self._waiting)), iter(self._waiting)
        tell(MiningPlan(self._commits, len(self._waiting), jobs))
        with self._registered(), self._scope:
            async with anyio.create_task_group() as group:
                for _ in range(jobs):
                    group.start_soon(self._work, waiting, tell)
        if self._fault:
            raise self._fault
        if self._ctx.events.closed:
            raise Unavailable("The server is stopping.", hint="What was found is kept. To go on, mine the suite again.")
        untested = sum(not decided.is_set() for decided in self._decided.values())
        tell(MiningResult(str(self.path), self._cases, self._added, untested, self._findings))

    def cancel(self) -> None:
        self._scope.cancel()

    def _choose(self, found: Survey, written: Suite, tried: dict[str, str]) -> None:
        """Leaves to be tested what no earlier mining has decided, and first the cases that a person has added."""
        cases = {case.solution: case for case in self._suite.cases}
        self._commits, self._cases, self._kept = found.commits, len(self._suite.cases), set(cases)
        self._findings = [finding for finding in found.dropped if finding.commit not in cases]
        for case, as_written in zip(self._suite.cases, written.cases, strict=True):
            if case.solution[:ID_LENGTH] in tried or case.solution in self._by_hand:
                self._findings.append(_finding(Candidate(case), case))
            else:
                self._by_hand[case.solution] = as_written
                self._waiting.append(Candidate(case))
        for candidate in found.candidates:
            verdict = tried.get((solution := candidate.case.solution)[:ID_LENGTH])
            if solution in cases:
                continue
            if verdict == KEPT:
                self._kept.add(solution)
                self._findings.append(_finding(candidate, NoCase(Dropped.DELETED)))
            elif candidate.parts & self._kept:
                self._findings.append(_finding(candidate, NoCase(Dropped.OVERLAPS)))
            # While no commit's tests have ever passed, the fault is more likely in what is installed.
            elif verdict in LASTING and (cases or verdict != Dropped.FAILS_AFTER):
                self._findings.append(_finding(candidate, NoCase(Dropped(verdict))))
            else:
                self._waiting.append(candidate)
        self._decided = {candidate.case.solution: anyio.Event() for candidate in self._waiting}

    async def _work(self, waiting: Iterator[Candidate], tell: Callable[[Progress], None]) -> None:
        try:
            async with grading_folder(self._ctx, self._suite) as folder:
                for candidate in waiting:
                    if self._is_full and candidate.case.solution not in self._by_hand:
                        return
                    result = await self._test(folder, candidate)
                    with anyio.CancelScope(shield=True):
                        await self._record(candidate, result, tell)
        except Problem as problem:
            self._fault = self._fault or problem
            self.cancel()

    async def _test(self, folder: GradingFolder, candidate: Candidate) -> Case | NoCase:
        for part in candidate.parts & self._decided.keys():
            await self._decided[part].wait()
        if candidate.parts & self._kept:
            return NoCase(Dropped.OVERLAPS)
        case, git = candidate.case, folder.source.repository.git
        try:
            with limited(self._ctx):
                case = replace(case, tests=case.tests or await changed_tests(git, folder.roles, case))
            case = await validated(folder, case, self._suspects)
            with limited(self._ctx):
                return replace(case, flags=await flags_of(git, folder.roles, case))
        except NoCase as refusal:
            return refusal
        except CannotConfine:
            raise
        except (Problem, OSError) as problem:
            return NoCase(Dropped.ERROR, str(problem))

    async def _record(self, candidate: Candidate, result: Case | NoCase, tell: Callable[[Progress], None]) -> None:
        solution = candidate.case.solution
        written = self._by_hand.get(solution)
        async with self._writing:
            if self._is_full and not written:
                return
            if isinstance(result, Case):
                if not written and any(case.id == result.id for case in self._suite.cases):
                    result = replace(result, id=f"{result.id}-{solution[:ID_LENGTH]}")
                await run_sync(mined_file.save_verdict, self.path, solution, KEPT, result, written)
                self._kept.add(solution)
                self._cases, self._added = self._cases + (not written), self._added + (not written)
            elif result.why in LASTING and not written:
                await run_sync(mined_file.save_verdict, self.path, solution, result.why.value)
        finding = replace(_finding(candidate, result), tested=True)
        if written and finding.dropped:
            finding = replace(finding, reason=f"{finding.reason} You wrote this case, so it stays. Mend or delete it.")
        self._findings.append(finding)
        self._decided[solution].set()
        tell(finding)
        if self._is_full and all(self._decided[name].is_set() for name in self._by_hand):
            self.cancel()

    @property
    def _is_full(self) -> bool:
        return self._cases >= self._request.max_cases

    def _refuse_if_under_way(self) -> None:
        if self.path in self._ctx.runtime.minings:
            raise Conflict(f"{self.path} is being mined already.", hint="Wait for that to end, or interrupt it.")

    @contextmanager
    def _registered(self) -> Iterator[None]:
        self._refuse_if_under_way()
        self._ctx.runtime.minings[self.path] = self._stop
        try:
            with self._ctx.events.on_close(self.cancel):
                yield
        finally:
            del self._ctx.runtime.minings[self.path]
            self._ended.set()

    async def _stop(self) -> None:
        self.cancel()
        await self._ended.wait()


async def stop_mining(ctx: Context, path: str) -> None:
    """Stops the mining of this suite, if any, and returns once its processes and folders are gone."""
    if stop := ctx.runtime.minings.get(Path(os.path.realpath(path))):
        await stop()


def _with_request(written: Suite | None, request: MiningRequest) -> Suite:
    keys = ("project", "test", "test_files", "test_support")
    given = {key: value for key in keys if (value := getattr(request, key)) is not None}
    if written is None and (lacking := [key for key in keys[:2] if key not in given]):
        needs = {"project": "a project", "test": "a test command, such as `pytest {files}`"}
        fix = f"Give it {' and '.join(needs[key] for key in lacking)}."
        raise Invalid(f"{request.path} does not exist, so this is a new suite.", lacking[0], hint=fix)
    kept = {key: getattr(written, key) for key in keys} if written else {}
    checked = convert(msgspec.to_builtins(kept | given), Suite)
    suite = replace(written, **{key: getattr(checked, key) for key in keys}) if written else checked
    return suite if request.timeout is None else replace(suite, timeout=request.timeout)


def _finding(candidate: Candidate, result: Case | NoCase) -> Finding:
    finding = Finding(commit=candidate.case.solution, title=candidate.title)
    if isinstance(result, Case):
        return replace(finding, case=result.id, flags=result.flags)
    return replace(finding, dropped=result.why, reason=WHY[result.why], output=result.output[-OUTPUT_KEPT:])
