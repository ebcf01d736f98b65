"""Grades what an agent has left: runs the real tests on it, in a clean folder."""

from collections.abc import Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from multica_local.evals.graded_trees import tree_of_work
from multica_local.evals.grading_folder import CaseTests, GradingFolder, grading_folder
from multica_local.evals.suite_cases import digest_of
from multica_local.model.errors import Problem
from multica_local.model.eval_suites import Case, Suite
from multica_local.work.context import Context
from multica_local.workspaces.git_access import limited

SETUP_FAILS = "The project's `setup` fails."
OWN_FAIL = "The case's tests fail."
OTHERS_FAIL = "The project's other tests fail."
CANNOT_FAIL = "The tests pass even with a failing line added, so the work keeps them from running."
OUTPUT_KEPT = 4000

_sound = WeakKeyDictionary[Context, set[str]]()  # digests of the cases whose real change has passed since the start


class Outcome(StrEnum):
    SOLVED = auto()
    NOT_SOLVED = auto()
    FAULT = auto()  # ours, the setup's or the case's, and so not the agent's


class Grade(NamedTuple):
    outcome: Outcome
    reason: str
    output: str = ""  # the end of what the deciding command printed


async def grade(ctx: Context, suite: Suite, case: Case, folder: Path, hidden: Sequence[Path] = ()) -> Grade:
    """Grades the work in the repository whose top is `folder`, which is only read. The case must be filled in."""
    if folder.is_symlink() or not folder.is_dir():
        return Grade(Outcome.FAULT, f"The work's folder, {folder}, is gone.")
    try:
        async with grading_folder(ctx, suite, hidden) as grading:
            with limited(ctx):
                work = await tree_of_work(grading.scratch, grading.roles, case, folder)
            return await _grade(grading, case, work, _sound.setdefault(ctx, set()), digest_of(ctx, suite, case))
    except (Problem, OSError) as problem:
        return Grade(Outcome.FAULT, str(problem))


async def _grade(grading: GradingFolder, case: Case, work: str, sound: set[str], digest: str) -> Grade:
    """Blames the work only for what the real change does not do too."""
    tests = await grading.tests_of(case)
    if not tests.own:
        return Grade(Outcome.FAULT, "The case has no test to run. Mend its `tests`, or the suite's `test_files`.")
    theirs = await _judge(grading, case, tests, work)
    if theirs.outcome is Outcome.SOLVED:
        if not await _cannot_fail(grading, case, tests):
            return theirs
        is_set_up = (await grading.prepare(case, case.solution)).passed
        if not is_set_up:
            return Grade(Outcome.FAULT, f"Even with the real change: {SETUP_FAILS}")
        return theirs if await _cannot_fail(grading, case, tests) else Grade(Outcome.NOT_SOLVED, CANNOT_FAIL)
    if digest not in sound or theirs.reason is SETUP_FAILS:
        real = await _judge(grading, case, tests, case.solution)
        if real.outcome is not Outcome.SOLVED:
            return Grade(Outcome.FAULT, f"Even with the real change: {real.reason}", real.output)
        sound.add(digest)
    if theirs.reason is SETUP_FAILS and (await grading.prepare(case, work)).passed:
        return Grade(Outcome.FAULT, "The project's `setup` failed once, and then passed.", theirs.output)
    return theirs


async def _judge(grading: GradingFolder, case: Case, tests: CaseTests, work: str) -> Grade:
    if not (result := await grading.prepare(case, work)).passed:
        return Grade(Outcome.NOT_SOLVED, SETUP_FAILS, result.output[-OUTPUT_KEPT:])
    if not (own := await grading.test(tests.own)).passed:
        return Grade(Outcome.NOT_SOLVED, OWN_FAIL, own.output[-OUTPUT_KEPT:])
    if not (result := await grading.test(tests.others)).passed:
        return Grade(Outcome.NOT_SOLVED, OTHERS_FAIL, result.output[-OUTPUT_KEPT:])
    return Grade(Outcome.SOLVED, "All tests pass.", own.output[-OUTPUT_KEPT:])


async def _cannot_fail(grading: GradingFolder, case: Case, tests: CaseTests) -> bool:
    """Whether the test command passes tests that are broken, as it does when code exits early or replaces it."""
    await grading.spoil(case, tests.own)
    return (await grading.test(tests.own)).passed
