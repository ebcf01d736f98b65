"""Puts merges or a revert on a target: stack them, check the result, bisect a failure, and move the branch.

A batch holds its worktrees only to plan and to land. It plans again after each check, and lands only a tree that has
passed, so a bisection needs no state but the trees that failed.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from multica_local.config.schema import Project
from multica_local.git.fast_forward import InTheWay
from multica_local.git.repository import Repository, refuse_if_busy
from multica_local.model.errors import Conflict, Problem
from multica_local.model.merge_queue import CheckFailed, MergeState, TargetFails
from multica_local.model.text import first_few
from multica_local.work import check_results, transactions
from multica_local.work.context import Context
from multica_local.workspaces import merge_target, merge_workspace
from multica_local.workspaces.check import checked_project
from multica_local.workspaces.git_access import limited
from multica_local.workspaces.merge_target import MergeTarget
from multica_local.workspaces.merge_workspace import CommandFailed, MergeChecker
from multica_local.workspaces.stack import Candidate, Change, Result, next_size
from multica_local.workspaces.target_move import move_target

MOST_CHECKS = 5  # that come to nothing, because what they checked has changed meanwhile


async def land(ctx: Context, changes: Sequence[Change], no_check: bool) -> None:
    """Lands changes of one project and target, in order. The target only moves to a tree that has passed the check.

    It returns early once it has found the change that fails, and leaves those behind that for another batch. What it
    raises concerns all that have not landed.
    """
    async with AsyncExitStack() as turn:
        await _Batch(ctx, [*changes], no_check, turn).land()


class _Batch:
    """Lands changes together. It plans again after each check, so whatever changed meanwhile is checked too."""

    _repository: Repository  # under the lease of a change that is held

    def __init__(self, ctx: Context, changes: list[Change], no_check: bool, turn: AsyncExitStack) -> None:
        self._ctx, self._changes, self._no_check, self._turn = ctx, changes, no_check, turn
        self._failures: dict[str, CommandFailed | InTheWay] = {}  # by tree
        self._checked: set[str] = set()
        self._last_checked: str | None = None
        self._wasted_checks = 0
        self._checker: MergeChecker | None = None

    async def land(self) -> None:
        while self._changes:
            project = checked_project(self._ctx, self._changes[0].worktree.issue_id)
            async with AsyncExitStack() as held:
                if not (stack := await self._stack(held)):
                    return
                self._count_wasted_check(stack)
                part = stack[: next_size(stack, self._failures)]
                if part and (result := await self._cleared(project, part)):
                    await self._move(part, result)
                    continue
            if not part:
                await self._reject_failing_change(project, stack[0])
                return
            assert project
            await self._check(project, part)

    async def _stack(self, held: AsyncExitStack) -> list[Candidate]:
        """Holds each change and plans it on the one before, as far as a tree that is known to fail.

        One that can no longer land is turned down. One that does not fit on the others waits until it is the first.
        """
        stack: list[Candidate] = []
        for change in [*self._changes]:
            try:
                self._repository = await held.enter_async_context(change.held())
            except Problem as problem:
                await self._reject(change, problem)
                continue
            target = stack[-1].target._replace(tip=stack[-1].commit) if stack else await self._target_of(change)
            try:
                with limited(self._ctx):
                    stack.append(await change.plan(target, stack))
            except Problem as problem:
                if not stack:
                    await self._reject(change, problem)
            if next_size(stack, self._failures) < len(stack):
                break
        return stack

    async def _target_of(self, change: Change) -> MergeTarget:
        with limited(self._ctx):
            target = await merge_target.find(self._ctx, self._repository, change.worktree)
        if target.place:
            refuse_if_busy(target.place)
        return target

    def _count_wasted_check(self, stack: Sequence[Candidate]) -> None:
        if self._last_checked and all(candidate.tree != self._last_checked for candidate in stack):
            self._wasted_checks += 1
        self._last_checked = None

    async def _cleared(self, project: Project | None, part: list[Candidate]) -> Result | None:
        """The result as it may land, with what the check changed in it. None if it has yet to be checked."""
        top, result = part[-1], Result(part[-1].commit, part[-1].tree)
        if project is None or top.commit == part[0].target.tip:
            return result
        tree = check_results.passed_tree(self._ctx, top.change.worktree.checkout, project, top.tree)
        if tree == top.tree:
            is_new = tree in self._checked
            note = " The check passed on the result." if is_new else " That very tree had passed the check."
            return result._replace(note=note + " So `--no-check` skipped nothing." * self._no_check)
        if self._no_check:
            return result._replace(note=" The check was skipped, with `--no-check`.")
        if tree is None:
            return None
        parent, message = top.commit, f"Apply the check's changes ({_names(part)})"
        if top.message and len(part) == 1:
            parent, message = top.target.tip, top.message
        with limited(self._ctx):
            commit = await self._repository.commit(tree, [parent], message)
        return Result(commit, tree, " The check changed files, and passed on the result.")

    async def _move(self, part: list[Candidate], result: Result) -> None:
        if len(part) > 1:
            result = result._replace(note=f"{result.note} These landed together: {_names(part)}.")
        try:
            if await move_target(self._ctx, self._repository, part, result):
                for candidate in part:
                    self._changes.remove(candidate.change)
        except InTheWay as problem:  # it may concern only one of them, which a bisection finds
            self._failures[part[-1].tree] = problem

    async def _check(self, project: Project, part: list[Candidate]) -> None:
        top, target = part[-1], part[0].target
        if self._wasted_checks >= MOST_CHECKS:
            cause = f"Nothing was {top.change.done}: {target.branch} or the work changed during {MOST_CHECKS} checks."
            raise Conflict(cause, hint="Try again when both are at rest.")
        checker = await self._checker_for(project, top)
        if not await checker.target_is_at(target.tip):  # whoever had the workspace before us has moved it
            return
        await transactions.record(self._ctx, self._note_checking, [candidate.change for candidate in part])
        self._checked.add(top.tree)
        self._last_checked = top.tree
        try:
            await checker.check(top.commit, top.tree, [candidate.change.worktree for candidate in part])
        except CommandFailed as failure:
            self._failures[top.tree] = failure

    def _note_checking(self, ctx: Context, checked: list[Change]) -> None:
        for change in self._changes:
            change.advance_to(ctx, MergeState.CHECKING if change in checked else MergeState.WAITING)

    async def _checker_for(self, project: Project, candidate: Candidate) -> MergeChecker:
        """Takes the merge workspace, and keeps it for the rest of the batch."""
        branch = candidate.target.branch
        if self._checker is None or (self._checker.project, self._checker.target) != (project, branch):
            await self._turn.aclose()
            held = merge_workspace.held(self._ctx, project, branch, candidate.change.worktree)
            self._checker = await self._turn.enter_async_context(held)
        return self._checker

    async def _reject_failing_change(self, project: Project | None, first: Candidate) -> None:
        """Rejects the change that fails. No agent is troubled with a failure that the target has without it."""
        change, branch, failure = first.change, first.target.branch, self._failures[first.tree]
        if isinstance(failure, InTheWay):
            await self._reject(change, failure)
            return
        start = f"Nothing was {change.done}: the project's `{failure.name}` fails on {branch}"
        if project and not change.is_attended:
            try:
                await (await self._checker_for(project, first)).check_unless_passed(first.target.tip, change.worktree)
            except CommandFailed as own:
                raise TargetFails(f"{start} by itself.", own.printed) from None
        summary = f"{start} with {change.worktree.issue_id} {change.done}."
        await self._reject(change, CheckFailed(summary, failure.printed))

    async def _reject(self, change: Change, problem: Problem) -> None:
        self._changes.remove(change)
        await change.reject(problem)


def _names(part: Sequence[Candidate]) -> str:
    return first_few([candidate.change.worktree.issue_id for candidate in part])
