"""Puts a commit on a target, for a merge or a revert: plan it, check its tree, and only then move the branch."""

import logging
from contextlib import AsyncExitStack
from typing import NamedTuple, Protocol

import anyio

from multica_local.config.schema import Project
from multica_local.git.checkout import Checkout
from multica_local.git.repository import Repository, refuse_if_busy
from multica_local.git.write_journal import FastForward
from multica_local.model.enums import IssueStatus
from multica_local.model.errors import Conflict, Problem
from multica_local.model.records import Issue
from multica_local.model.text import fenced
from multica_local.model.workspaces import Worktree
from multica_local.store import issues, workspaces
from multica_local.work import changesets, check_results, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces import merge_target, merge_workspace
from multica_local.workspaces.check import checked_project
from multica_local.workspaces.checkout_writes import advance
from multica_local.workspaces.git_access import limited
from multica_local.workspaces.merge_target import MergeTarget
from multica_local.workspaces.merge_workspace import CommandFailed, MergeChecker
from multica_local.workspaces.worktrees import measure

MOST_CHECKS = 5
OUTPUT_SHOWN = 4000

log = logging.getLogger(__name__)


class CheckFailed(Conflict):
    code = "check_failed"


class Candidate(NamedTuple):
    """What the target is to become."""

    target: MergeTarget
    commit: str  # the target's tip, if there is nothing to land
    tree: str
    message: str | None = None  # if it must be one commit on the tip
    note: str = ""  # for the issue, on how it was checked


class Change(Protocol):
    """A merge or a revert, whose caller holds its worktree's lease."""

    done: str  # as in "Nothing was merged"
    commit_column: str  # of the worktree, for the commit that is about to land
    worktree: Worktree

    async def refresh(self) -> tuple[Repository, Worktree]:
        """Looks at the work anew, and raises if it can no longer land."""

    async def plan(self, target: MergeTarget) -> Candidate: ...

    def columns_for(self, candidate: Candidate) -> dict[str, str]:
        """Gives what else to store on the worktree before the branch moves, for recovery to conclude from."""

    async def conclude(self, candidate: Candidate) -> str:
        """Records that it has landed, and gives the news."""


async def land(ctx: Context, issue: Issue, change: Change, no_check: bool) -> str:
    """Lands the change once the tree that it gives has passed the project's check. If this raises, nothing moved.

    The target is held only to plan and to land. After a check all is planned anew, so a target or a worktree that
    changed meanwhile gives another tree, which is checked in its turn.
    """
    checker: MergeChecker | None = None
    checks = 0
    async with AsyncExitStack() as turn:
        while True:
            project = _project_now(ctx, issue, change)
            with limited(ctx):
                repository, worktree = await change.refresh()
            async with merge_target.held(ctx, repository, worktree) as target:
                if target.place:
                    refuse_if_busy(target.place)
                candidate = await change.plan(target)
                if cleared := await _cleared(ctx, repository, issue, project, candidate, no_check, checks > 0):
                    if news := await _move_target(ctx, repository, issue, change, cleared):
                        return news
                    continue
            assert project
            if checker is None or checker.target != target.branch:
                await turn.aclose()
                held = merge_workspace.held(ctx, repository, project, target.branch, worktree)
                checker = await turn.enter_async_context(held)
                continue  # those that were ahead of it may have moved the target
            if (checks := checks + 1) > MOST_CHECKS:
                cause = f"Nothing was {change.done}: {target.branch} or the work changed during {MOST_CHECKS} checks."
                raise Conflict(cause, hint="Try again when both are at rest.")
            try:
                await checker.check(candidate.commit, candidate.tree)
            except CommandFailed as failure:
                raise await _report_failure(ctx, issue, change, target, failure) from None


async def has_landed(repository: Repository, branch: str | None, commit: str | None) -> bool:
    tip = await repository.tip(branch)
    return bool(commit and tip and await repository.contains(tip, commit))


def _project_now(ctx: Context, issue: Issue, change: Change) -> Project | None:
    """The project whose check applies. Raises if the issue was cancelled or deleted since the request came."""
    if issues.get(ctx.db, issue.id).status is IssueStatus.CANCELLED is not issue.status:
        raise Conflict(f"Nothing was {change.done}: {issue.id} was cancelled meanwhile.", hint="Ask again to go ahead.")
    return checked_project(ctx, issue.id)


async def _cleared(
    ctx: Context,
    repository: Repository,
    issue: Issue,
    project: Project | None,
    candidate: Candidate,
    no_check: bool,
    has_checked: bool,
) -> Candidate | None:
    """The candidate as it may land, with what the check changed in it. None if it has yet to be checked."""
    if project is None or candidate.commit == candidate.target.tip:
        return candidate
    tree = check_results.passed_tree(ctx, str(repository.layout.top), project, candidate.tree)
    if tree == candidate.tree:
        note = " The check passed on the result." if has_checked else " That very tree had passed the check."
        return candidate._replace(note=note + " So `--no-check` skipped nothing." * no_check)
    if no_check:
        return candidate._replace(note=" The check was skipped, with `--no-check`.")
    if tree is None:
        return None
    parent = candidate.target.tip if candidate.message else candidate.commit
    commit = await repository.commit(tree, [parent], candidate.message or f"Apply the check's changes ({issue.id})")
    return candidate._replace(commit=commit, tree=tree, note=" The check changed files, and passed on the result.")


async def _move_target(
    ctx: Context, repository: Repository, issue: Issue, change: Change, candidate: Candidate
) -> str | None:
    """Moves the branch, and gives the news. None if someone moved it first."""
    target = candidate.target
    values = {"target": target.branch, change.commit_column: candidate.commit, **change.columns_for(candidate)}
    change.worktree = await transactions.commit(ctx, worktree_records.update, change.worktree, **values)
    try:
        if candidate.commit != target.tip and target.place:
            move = FastForward(issue.id, target.branch, target.tip, candidate.commit)
            await advance(ctx, repository, target.place, move)
        elif candidate.commit != target.tip:
            with anyio.CancelScope(shield=True):
                await repository.set_branch(target.branch, candidate.commit, target.tip)
    except BaseException as error:  # once the branch has moved, not even a stop makes it a failure
        with anyio.CancelScope(shield=True):
            if not await has_landed(repository, target.branch, candidate.commit):
                await transactions.record(ctx, worktree_records.update, change.worktree, **{change.commit_column: None})
                if isinstance(error, Conflict) and await repository.tip(target.branch) != target.tip:
                    return None
                raise
    with anyio.CancelScope(shield=True):
        news = await change.conclude(candidate)
        await ctx.db.flusher.flush()
        if candidate.commit != target.tip:
            await _measure_parent(ctx, repository, target.branch)
    return news


async def _measure_parent(ctx: Context, repository: Repository, branch: str) -> None:
    """Updates the diff of the worktree that is on this branch, if one is. A failure does not undo the landing."""
    if parent := workspaces.worktree_on_branch(ctx.db, str(repository.layout.top), branch):
        await transactions.record(ctx, check_results.outdate, parent.workspace_id)
        try:
            with limited(ctx):
                await measure(ctx, Checkout(repository, ctx.home.work / parent.folder, parent.branch), parent)
        except Problem as problem:
            log.warning("The diff of %s is behind until it is next read: %s", parent.issue_id, problem)


async def _report_failure(
    ctx: Context, issue: Issue, change: Change, target: MergeTarget, failure: CommandFailed
) -> CheckFailed:
    """Puts the failure on the issue, since whoever asked may have left by now, and gives it as the answer."""
    output = failure.result.output
    end = output if len(output) <= OUTPUT_SHOWN else f"[...]\n{output[-OUTPUT_SHOWN:]}"
    printed = str(failure.result._replace(output=end))
    cause = (
        f"Nothing was {change.done}: the project's `{failure.name}` fails on {target.branch} with {issue.id} "
        f"{change.done}."
    )
    await transactions.record(ctx, changesets.add_comment, issue.id, f"{cause}\n\n{fenced(printed)}")
    fix = "Have that mended and try again, or go ahead without the check: `--no-check`."
    return CheckFailed(f"{cause}\n{printed}", hint=fix)
