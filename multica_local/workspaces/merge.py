"""Plans the commit that merges a worktree's work into its target, and marks its issue done once that has landed."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git
from multica_local.git.repository import Repository
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.errors import Conflict, Problem
from multica_local.model.merge_queue import MergeState, QueuedMerge
from multica_local.model.text import first_few
from multica_local.model.workspaces import Worktree
from multica_local.store import changesets, issues, workspaces
from multica_local.store import merge_queue as stored
from multica_local.work import (
    auto_merge,
    candidates,
    check_results,
    merge_entries,
    merge_queue,
    transactions,
    worktree_records,
)
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.workspaces import task_option
from multica_local.workspaces import merge_target
from multica_local.workspaces.check import checked_project
from multica_local.workspaces.conflicts import conflict_error, refuse_markers
from multica_local.workspaces.git_access import holding, limited
from multica_local.workspaces.merge_target import MergeTarget
from multica_local.workspaces.saving import save
from multica_local.workspaces.stack import Candidate, Result
from multica_local.workspaces.worktrees import checkout_of, left_out, measure


class NothingToMerge(Conflict):
    code = "nothing_to_merge"


async def finish_merge(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Concludes a merge that a crash cut short, if the target has the work."""
    if worktree.state is WorktreeState.OPEN and worktree.landing:
        repository = (await checkout_of(ctx, git, worktree)).repository
        if await repository.has_landed(worktree.target, worktree.landing):
            tip = await repository.tip(worktree.target) or worktree.landing
            await transactions.record(ctx, _conclude, worktree, Result(tip, await repository.tree_of(worktree.landing)))


class Merge:
    """An entry of the merge queue, as a `Change` that can land."""

    done, commit_column = "merged", "landing"

    def __init__(self, ctx: Context, entry: QueuedMerge) -> None:
        worktree = workspaces.worktree(ctx.db, entry.workspace_id)
        assert worktree
        self._ctx, self._entry, self.worktree = ctx, entry, worktree

    @property
    def is_attended(self) -> bool:
        return self._entry.attended

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Repository]:
        ctx, entry = self._ctx, self._entry
        async with holding(ctx, LeasePurpose.MERGE, entry.issue_id, own_lock(ctx.home, entry.folder)) as git:
            with limited(ctx):
                await self._refresh(git)
            yield self._repository

    async def plan(self, target: MergeTarget, ahead: Sequence[Candidate]) -> Candidate:
        if stored.get(self._ctx.db, self._entry.id).automatic:
            stacked = {each.change.worktree.workspace_id for each in ahead}
            auto_merge.refuse_unapproved_commits(self._ctx, self.worktree, stacked)
        ctx, worktree, candidate = self._ctx, self.worktree, await self._candidate(target, ahead)
        is_empty = candidate.commit == target.tip and _changed_nothing(ctx, worktree)
        if is_empty and (elsewhere := _work_elsewhere(ctx, worktree)):
            cause = f"Nothing was merged: this worktree of {worktree.issue_id} changed no file."
            raise NothingToMerge(cause, hint=elsewhere)
        return candidate

    def advance_to(self, ctx: Context, state: MergeState) -> bool:
        merge_entries.move(ctx, self._entry.id, state)
        return stored.get(ctx.db, self._entry.id).state is state

    def columns_for(self, candidate: Candidate, result: Result) -> dict[str, str]:
        return {"landed_on": candidate.target.tip, "landing_note": f"{result.note} {self._left_out}".rstrip()}

    def conclude(self, ctx: Context, result: Result) -> None:
        _conclude(ctx, self.worktree, result)

    async def reject(self, problem: Problem) -> None:
        await transactions.record(self._ctx, merge_entries.reject, self._entry.id, problem)

    async def _refresh(self, git: Git) -> None:
        ctx = self._ctx
        if (entry := stored.get(ctx.db, self._entry.id)).ended_at is not None:
            raise entry.refusal
        worktree = worktree_records.idle_open_worktree(ctx, workspaces.get(ctx.db, entry.workspace_id))
        checkout = await checkout_of(ctx, git, worktree)
        if not (was_saved := await _is_saved_and_measured(ctx, checkout, worktree)):
            worktree = await save(ctx, checkout, worktree)
            await measure(ctx, checkout, worktree)
        if entry.tree is None:
            await transactions.record(ctx, merge_queue.pin, entry)
        else:
            merge_queue.refuse_unless_as_shown(ctx, entry)
        await refuse_markers(ctx, checkout.repository, worktree, "merged")
        # A repository in a worktree that is clean is a submodule, or else is in the diff.
        self._left_out = await left_out(checkout) if not was_saved or (checkout.folder / ".gitmodules").exists() else ""
        self._repository, self.worktree = checkout.repository, worktree

    async def _candidate(self, target: MergeTarget, ahead: Sequence[Candidate]) -> Candidate:
        ctx, repository, worktree = self._ctx, self._repository, self.worktree
        issue, tip, head = issues.get(ctx.db, worktree.issue_id), target.tip, worktree.head
        fork, squash = await repository.fork_point(tip, head), self._entry.squash
        if fork == tip == worktree.base and not worktree.builds_on:
            tree = await repository.tree_of(head)  # the target has not moved, so there is nothing to work out
        else:
            stacked = {candidate.change.worktree.workspace_id for candidate in ahead}
            trial = await merge_target.trial(ctx, repository, worktree, tip, stacked)
            if conflicts := trial.merged.conflicts:
                cause = f"Nothing was merged: {issue.id} conflicts with {target.branch}"
                raise conflict_error(ctx, worktree, cause, conflicts)
            tree, squash = trial.merged.tree, squash or trial.must_squash
        if fork == head or (squash and tree == await repository.tree_of(tip)):
            return Candidate(self, target, tip, await repository.tree_of(tip))
        if squash:
            message = f"{issue.title} ({issue.id})"
            return Candidate(self, target, await repository.commit(tree, [tip], message), tree, message)
        if fork == tip:
            return Candidate(self, target, head, tree)
        commit = await repository.commit(tree, [tip, head], f"Merge {issue.id}: {issue.title}")
        return Candidate(self, target, commit, tree)


async def _is_saved_and_measured(ctx: Context, checkout: Checkout, worktree: Worktree) -> bool:
    """Whether all is as its last run left it. To ask that takes a fraction of the time of saving it again."""
    known = changesets.of_workspace(ctx.db, worktree.workspace_id)
    return bool(
        known
        and worktree.conflicts == worktree.unmarked == "[]"
        and known.measured_tree == await checkout.repository.tree_of(worktree.head)
        and await checkout.is_clean_at(worktree.head, workspaces.extras(ctx.db, worktree))
    )


def _conclude(ctx: Context, worktree: Worktree, result: Result) -> None:
    assert worktree.landing
    candidates.pick_merged(ctx, workspaces.get(ctx.db, worktree.workspace_id))
    target, tip = worktree.target, result.commit[:12]
    if worktree.landing != worktree.landed_on:
        news = f"Merged into `{target}`, which is now at {tip}."
    elif _changed_nothing(ctx, worktree):
        news = f"It changed no file, so nothing was merged, and `{target}` stays at {tip}."
    else:
        news = f"`{target}` had its work already, and stays at {tip}."
    news += worktree.landing_note
    left = worktree_records.others_open(ctx, worktree)
    if others := [other.folder for other in left if not workspaces.get(ctx.db, other.workspace_id).is_unpicked]:
        news += f" Its other worktrees stay until you discard them: {first_few(others)}."
    if entry := stored.of_workspace(ctx.db, worktree.workspace_id):
        merge_entries.end(ctx, entry.id, MergeState.MERGED, news=news)
    worktree_records.merged(ctx, worktree, news)
    if worktree.landing != worktree.landed_on:
        check_results.save_for_landing(ctx, worktree, checked_project(ctx, worktree.issue_id), result.tree)


def _changed_nothing(ctx: Context, worktree: Worktree) -> bool:
    changeset = changesets.of_workspace(ctx.db, worktree.workspace_id)
    return not changeset.files if changeset else worktree.head == worktree.base


def _work_elsewhere(ctx: Context, worktree: Worktree) -> str | None:
    """How to merge the newest of its issue's other worktrees that holds work, if one does."""
    for other in reversed(worktree_records.others_open(ctx, worktree)):
        if not _changed_nothing(ctx, other):
            command = (
                f"multica-local issue merge {other.issue_id}{task_option(ctx, other.workspace_id, other.issue_id)}"
            )
            return f"Its worktree {other.folder} holds work. Merge that from the issue's page, or with `{command}`."
    return None
