"""Proves that a change makes a case: its tests fail twice before it, and pass twice after it."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from multica_local.evals.file_roles import Group
from multica_local.evals.grading_folder import GradingFolder
from multica_local.model.durations import Duration
from multica_local.model.eval_mining import Dropped
from multica_local.model.eval_suites import Case
from multica_local.workspaces.project_commands import CommandResult

TIMES = 2
# Before the change, tests hang if they take this many times as long as after it, and at least these seconds.
HANG_FACTOR, LEAST_HANG = 5, 10
SUMMARY = 2000  # characters at the end of a runner's output, where it tends to list what failed


class NoCase(Exception):
    def __init__(self, why: Dropped, output: str = "") -> None:
        self.why, self.output = why, output


async def validated(folder: GradingFolder, case: Case, suspects: set[Group]) -> Case:
    """Gives the case, with the test files that fail even with its solution. Raises NoCase if it is none.

    `suspects` holds the tests that have failed at other commits. They are tried alone first, and this adds to them.
    """
    if not (tests := await folder.tests_of(case)).own:
        raise NoCase(Dropped.NO_TESTS)
    await _prepare(folder, case, case.base)
    may_hang = await _hangs(folder, tests.own, case.timeout or LEAST_HANG, until_first=True)
    await _prepare(folder, case, case.solution)
    result, seconds = await folder.timed_test(tests.own, case.timeout)
    if not result.passed:
        failing = await _failing_among(folder, tests.own, result)
        if len(failing) in (0, len(tests.own)):
            raise NoCase(Dropped.FAILS_AFTER, result.output)
        try:
            return await validated(folder, _without(case, failing), suspects)
        except NoCase:
            raise NoCase(Dropped.FAILS_AFTER, result.output) from None
    if may_hang:  # or else they are only slow
        limit = case.timeout or Duration(max(LEAST_HANG, math.ceil(HANG_FACTOR * seconds)))
        await _prepare(folder, case, case.base)
        if await _hangs(folder, tests.own, limit):
            case = replace(case, timeout=limit)  # with more time, grading might pass the old code
        await _prepare(folder, case, case.solution)
    failing = await _failing_others(folder, tests.others, suspects)
    if not (result := await folder.test(tests.own, case.timeout)).passed:
        raise NoCase(Dropped.FLAKY, result.output)
    return _without(case, failing)


async def _prepare(folder: GradingFolder, case: Case, commit: str) -> None:
    if not (result := await folder.prepare(case, commit)).passed:
        raise NoCase(Dropped.SETUP_FAILS, result.output)


async def _hangs(folder: GradingFolder, own: Sequence[Group], limit: float, until_first: bool = False) -> bool:
    """Runs tests that must fail each time, and says whether any run lasted to the limit. Raises NoCase at a pass."""
    has_hung = False
    for earlier in range(TIMES):
        result, seconds = await folder.timed_test(own, limit)
        if result.passed:
            raise NoCase(Dropped.FLAKY if earlier else Dropped.PASSES_BEFORE)
        if (has_hung := has_hung or seconds >= limit) and until_first:
            break
    return has_hung


async def _failing_others(folder: GradingFolder, others: Sequence[Group], suspects: set[Group]) -> list[Group]:
    """Leaves out tests until the rest have passed twice in a row, and gives those that it left out."""
    failing = [group for group in others if group in suspects and not (await folder.test([group])).passed]
    passes = unexplained = 0
    while passes < TIMES:
        rest = [group for group in others if group not in failing]
        if (result := await folder.test(rest)).passed:
            passes += 1
            continue
        found = await _failing_among(folder, rest, result)
        passes, unexplained, failing = 0, unexplained + (not found), failing + found
        if unexplained == TIMES:
            raise NoCase(Dropped.FLAKY, result.output)
    suspects.difference_update(others)
    suspects.update(failing)
    return failing


async def _failing_among(folder: GradingFolder, groups: Sequence[Group], failure: CommandResult) -> list[Group]:
    """Finds some of the tests that fail alone, given that these have failed together. Only exit codes decide."""
    if len(groups) == 1:
        return list(groups)
    named = [group for group in groups if any(file in failure.output[-SUMMARY:] for file in group)]
    if len(named) <= len(groups) // 2 and (found := [g for g in named if not (await folder.test([g])).passed]):
        return found
    found = []
    for half in (groups[: len(groups) // 2], groups[len(groups) // 2 :]):
        if not (result := await folder.test(half)).passed:
            found += await _failing_among(folder, half, result)
    return found


def _without(case: Case, groups: Sequence[Group]) -> Case:
    failing = {*case.failing, *(file for group in groups for file in group)}
    tests = tuple(file for file in case.tests if file not in failing)
    return replace(case, tests=tests, failing=tuple(sorted(failing)))
