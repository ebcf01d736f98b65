"""Grades what an agent has left: runs the real tests on it, in a clean folder."""

from collections.abc import Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from multica_local.evals.graded_trees import Differences, differences, tree_of_work, without_differences
from multica_local.evals.grading_folder import CaseTests, GradingFolder, grading_folder
from multica_local.model.errors import Problem
from multica_local.model.eval_suites import Case, Suite
from multica_local.work.context import Context
from multica_local.workspaces.git_access import limited

SETUP_FAILS = "The project's `setup` fails."
OWN_FAIL = "The case's tests fail."
OTHERS_FAIL = "The project's other tests fail."
CANNOT_FAIL = "The tests pass even with a failing line added, so the work keeps them from running."
NEEDS_NO_CHANGE = "The case's tests pass with no change. They may be testing an installed copy of the project."
NO_TESTS = "The case has no test to run. Mend its `tests`, or the suite's `test_files`."
UNSTEADY = "The work failed once, and then passed."
OUTPUT_KEPT = 4000


class Outcome(StrEnum):
    SOLVED = auto()
    NOT_SOLVED = auto()
    FAULT = auto()  # ours, the setup's or the case's, and so not the agent's


class Grade(NamedTuple):
    outcome: Outcome
    reason: str
    output: str = ""  # the end of what the deciding command printed


async def changes_before_work(ctx: Context, suite: Suite, case: Case, folder: Path) -> Differences:
    """What `copy` and `setup` have done to a case's new repository, for `grade` to tell from the agent's work."""
    async with grading_folder(ctx, suite) as grading:
        with limited(ctx):
            tree = await tree_of_work(grading.scratch, grading.roles, case, folder)
            return await differences(grading.scratch, case, tree)


async def grade(
    ctx: Context, suite: Suite, case: Case, folder: Path, hidden: Sequence[Path] = (), before: Differences | None = None
) -> Grade:
    """Grades the work in the repository whose top is `folder`, which is only read. The case must be filled in.

    What was there `before` the work is left out, since `setup` runs again and may not bear its own output.
    """
    if folder.is_symlink() or not folder.is_dir():
        return Grade(Outcome.FAULT, f"The work's folder, {folder}, is gone.")
    try:
        async with grading_folder(ctx, suite, hidden) as grading:
            with limited(ctx):
                work = await tree_of_work(grading.scratch, grading.roles, case, folder)
                work = await without_differences(grading.scratch, case, work, before) if before else work
            if not (tests := await grading.tests_of(case)).own:
                return Grade(Outcome.FAULT, NO_TESTS)
            first = await _judge(grading, case, tests, work)
            if first.outcome is Outcome.SOLVED:
                return await _doubt_about_pass(grading, case, tests) or first
            return await _doubt_about_failure(grading, case, tests, work, first) or first
    except (Problem, OSError) as problem:
        return Grade(Outcome.FAULT, str(problem))


async def _doubt_about_pass(grading: GradingFolder, case: Case, tests: CaseTests) -> Grade | None:
    """Gives the grade that replaces a pass, unless the tests could have failed on this work and do fail without it."""
    if await _cannot_fail(grading, case, tests):
        if not (await grading.prepare(case, case.solution)).passed:
            return Grade(Outcome.FAULT, f"Even with the real change: {SETUP_FAILS}")
        if not await _cannot_fail(grading, case, tests):
            return Grade(Outcome.NOT_SOLVED, CANNOT_FAIL)
    is_set_up = (await grading.prepare(case, case.base)).passed
    if is_set_up and (result := await grading.test(tests.own, case.timeout)).passed:
        return Grade(Outcome.FAULT, NEEDS_NO_CHANGE, result.output[-OUTPUT_KEPT:])
    return None


async def _doubt_about_failure(
    grading: GradingFolder, case: Case, tests: CaseTests, work: str, first: Grade
) -> Grade | None:
    """Gives the fault that replaces a failure, unless the real change passes now and the work then fails again."""
    real = await _judge(grading, case, tests, case.solution)
    if real.outcome is not Outcome.SOLVED:
        return Grade(Outcome.FAULT, f"Even with the real change: {real.reason}", real.output)
    if (await _judge(grading, case, tests, work)).outcome is Outcome.SOLVED:
        return Grade(Outcome.FAULT, UNSTEADY, first.output)
    return None


async def _judge(grading: GradingFolder, case: Case, tests: CaseTests, work: str) -> Grade:
    if not (result := await grading.prepare(case, work)).passed:
        return Grade(Outcome.NOT_SOLVED, SETUP_FAILS, result.output[-OUTPUT_KEPT:])
    if not (own := await grading.test(tests.own, case.timeout)).passed:
        return Grade(Outcome.NOT_SOLVED, OWN_FAIL, own.output[-OUTPUT_KEPT:])
    if not (result := await grading.test(tests.others)).passed:
        return Grade(Outcome.NOT_SOLVED, OTHERS_FAIL, result.output[-OUTPUT_KEPT:])
    return Grade(Outcome.SOLVED, "All tests pass.", own.output[-OUTPUT_KEPT:])


async def _cannot_fail(grading: GradingFolder, case: Case, tests: CaseTests) -> bool:
    """Whether the test command passes tests that are broken, as it does when code exits early or replaces it."""
    await grading.spoil(case, tests.own)
    return (await grading.test(tests.own, case.timeout)).passed
