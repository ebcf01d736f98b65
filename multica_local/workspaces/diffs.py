"""Stores diffs so that they outlast their repository, and reads them back."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from msgspec.structs import asdict

from multica_local.git import diffs
from multica_local.git.command import Git
from multica_local.git.layout import layout_of
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.model.diffs import Diff, Diffstat, Trees
from multica_local.model.errors import Conflict
from multica_local.model.ids import TASK, label
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Changeset
from multica_local.runtime.review.desks import scratch_repository, store_of
from multica_local.store import changesets
from multica_local.work.context import Context
from multica_local.work.reviewing import StoredDiff
from multica_local.workspaces.git_access import reading

ONLY_IN_GIT = "Only a run in a git repository has one."


class IssueDiff(Diff):
    id: str | None = None  # a merge that is given this goes ahead only if the diff is still the same


def id_of(review: Changeset | None) -> str:
    return sha256(repr(review and review.trees).encode()).hexdigest()[:16]


async def keep(
    ctx: Context, scratch_repo: ScratchRepository, issue_id: int, checkout: str, changes: Changes
) -> StoredDiff:
    if not changes:
        return StoredDiff(checkout, None, Diffstat())
    trees = await scratch_repo.trees(changes)
    await scratch_repo.keep(trees, store_of(ctx.home, issue_id))
    return StoredDiff(checkout, trees, await diffs.diffstat(scratch_repo, trees))


async def sum_of(ctx: Context, git: Git, issue_id: int, checkout: str, runs: Sequence[StoredDiff]) -> StoredDiff:
    """The diff of an issue that works in place."""
    steps = [run for run in runs if run.trees and run.checkout == checkout]
    if len(steps) < 2:
        return steps[0] if steps else StoredDiff(checkout, None, Diffstat())
    trees = [run.trees for run in steps if run.trees]
    async with scratch_repository(ctx.home, git, trees[0].before, [store_of(ctx.home, issue_id)]) as scratch_repo:
        return await keep(ctx, scratch_repo, issue_id, checkout, await diffs.combined(scratch_repo, trees))


def standing(ctx: Context, issue_id: int) -> dict[int, StoredDiff]:
    """The diffs of its runs that are not undone, by task."""
    return {run.task_id: kept_of(run) for run in changesets.of_runs(ctx.db, issue_id) if run.trees and not run.undone}


def kept_of(review: Changeset) -> StoredDiff:
    return StoredDiff(review.checkout or "", review.trees, review.diffstat or Diffstat())


async def of_task(ctx: Context, task: Task, path: str | None) -> Diff:
    name, review = TASK.show(task.id), changesets.find(ctx.db, task.issue_id, task.id)
    if review and review.diffstat:
        return await _read(ctx, review, path, name, [f"{name} is undone."] if review.undone else [])
    if task.completed_at is None:
        return Diff(None, [], f"There is no diff yet: {name} is {task.status}.")
    if not task.started_at:
        return Diff(None, [], f"There is no diff: {name} never started.")
    in_git = task.worktree or (not task.managed and layout_of(Path(task.work_dir)))
    return Diff(
        None, [], f"There is no diff. {'None could be taken, as its transcript says.' if in_git else ONLY_IN_GIT}"
    )


async def of_issue(ctx: Context, issue: Issue, path: str | None, notes: Sequence[str]) -> IssueDiff:
    review = changesets.find(ctx.db, issue.id)
    if review and review.diffstat:
        return IssueDiff(**asdict(await _read(ctx, review, path, label(issue.id), notes)), id=id_of(review))
    return IssueDiff(None, [], f"There is no diff. {ONLY_IN_GIT} No such run of {label(issue.id)} has ended.")


def is_whole(ctx: Context, review: Changeset) -> bool:
    return not review.trees or store_of(ctx.home, review.issue_id).is_dir()


def stored(ctx: Context, review: Changeset) -> Trees:
    assert review.trees
    if not is_whole(ctx, review):
        store = store_of(ctx.home, review.issue_id)
        raise Conflict(f"The files of this diff were removed from {store}. Put them back from a backup.")
    return review.trees


async def _read(ctx: Context, review: Changeset, path: str | None, name: str, notes: Sequence[str]) -> Diff:
    if review.trees is None:
        return Diff(review.diffstat, [], " ".join([f"{name} changed no file.", *notes]))
    trees, store = stored(ctx, review), store_of(ctx.home, review.issue_id)
    async with reading(ctx) as git, scratch_repository(ctx.home, git, trees.before, [store]) as scratch_repo:
        found = await diffs.diff(scratch_repo, trees, path)
    found.note = " ".join(filter(None, [*notes, found.note])) or None
    return found
