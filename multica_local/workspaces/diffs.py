"""Stores diffs so that they outlast their repository."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from multica_local.config.home import Home
from multica_local.git import diffs
from multica_local.git.command import Git
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.git.snapshots import is_taken
from multica_local.model.diffs import Apart, Details, Diffstat, Mark, Origin, Trees
from multica_local.model.errors import Conflict, NotFound, Problem, quote
from multica_local.model.ids import TASK
from multica_local.model.merge_queue import DiffChanged
from multica_local.model.records import Task
from multica_local.model.undo import PartialUndo
from multica_local.model.workspaces import Changeset, Workspace
from multica_local.store import changesets, run_locks, tasks
from multica_local.work.changesets import StoredDiff, diff_id_of
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading, scratch_repository


def refuse_if_changed(ctx: Context, workspace: Workspace, diff_id: str | None, done: str) -> None:
    """Raises if the caller has named the diff that it saw, and the workspace has another now."""
    if diff_id and diff_id != diff_id_of(changesets.of_workspace(ctx.db, workspace.id)):
        raise DiffChanged(workspace.issue_id, done)


def not_in_diff(field: str, path: str) -> NotFound:
    cause = f"{field}: {quote(path)} is not in this diff."
    return NotFound(cause, field, hint="Give it from the top of the repository.")


def objects_of(home: Home, issue_id: str) -> Path:
    """The folder with the git objects of an issue's diffs."""
    return home.diffs / issue_id


@asynccontextmanager
async def opened(ctx: Context, issue_id: str, an_id: str, *more: Path) -> AsyncIterator[ScratchRepository]:
    """A repository that reads the files of an issue's diffs, and those in `more` object folders."""
    stores = [objects_of(ctx.home, issue_id), *more]
    async with reading(ctx) as git, scratch_repository(ctx.home, git, an_id, stores) as scratch:
        yield scratch


async def changed_paths(ctx: Context, changeset: Changeset) -> list[str]:
    """All the paths of a stored diff, where its listing has only so many."""
    if changeset.trees is None:
        return []
    async with opened(ctx, changeset.issue_id, changeset.trees.before) as scratch:
        return [*await scratch.changes(*changeset.trees)]


def snapshot_of(home: Home, task_id: int) -> Path:
    """The folder with a run's snapshot, until its diff is stored."""
    return home.snapshots / TASK.show(task_id)


def with_late_diffs(ctx: Context) -> list[Task]:
    """The tasks that have ended and still have a snapshot."""
    names = [folder.name for folder in ctx.home.snapshots.glob(f"{TASK.prefix}-*") if is_taken(folder)]
    running = {run_lock.task_id for run_lock in run_locks.current(ctx.db)} if names else set()
    found = []
    for name in names:
        with suppress(Problem):
            if (task_id := TASK.parse(name)) not in running:
                found.append(tasks.get(ctx.db, task_id))
    return sorted((task for task in found if task.completed_at), key=lambda task: task.id)


async def store(
    ctx: Context,
    scratch: ScratchRepository,
    issue_id: str,
    checkout: str,
    changes: Changes,
    details: Details | None = None,
) -> StoredDiff:
    """Copies both sides of each changed file to the home, with those of the changes that are listed apart."""
    details, trees = details or Details(), await scratch.trees(changes) if changes else None
    if wanted := [*(trees or ()), *(details.ignored or ()), *(tree for group in details.apart for tree in group.trees)]:
        await scratch.keep(wanted, objects_of(ctx.home, issue_id))
    return StoredDiff(checkout, trees, await diffs.diffstat(scratch, trees) if trees else Diffstat(), details)


async def sum_of(ctx: Context, git: Git, issue_id: str, checkout: str, runs: Sequence[StoredDiff]) -> StoredDiff:
    """Adds up the diffs of those runs that worked in this checkout."""
    runs, details = [run for run in runs if run.checkout == checkout], Details()
    for run in runs:
        details.apart += run.details.apart
        details.not_shown |= run.details.not_shown
        for path, marks in run.details.marks.items():
            details.marks[path] = sorted({*details.marks.get(path, ()), *marks})
    steps = [run for run in runs if run.trees]
    if len(steps) < 2:
        return (steps[0] if steps else StoredDiff(checkout, None, Diffstat()))._replace(details=details)
    trees = [run.trees for run in steps if run.trees]
    async with scratch_repository(ctx.home, git, trees[0].before, [objects_of(ctx.home, issue_id)]) as scratch:
        total = await diffs.combined(scratch, trees)
        brought = {item for group in details.apart for item in (await scratch.changes(*group.trees)).items()}
        for changes in total.between:
            if others := {path: pair for path, pair in changes.items() if (path, pair) not in brought}:
                details.apart.append(Apart(Origin.BETWEEN_RUNS, await scratch.trees(others)))
        for path in total.mixed:
            details.marks.setdefault(path, []).append(Mark.EDITED_BETWEEN_RUNS)
        return await store(ctx, scratch, issue_id, checkout, total.changes, details)


def not_undone(ctx: Context, issue_id: str) -> dict[int, StoredDiff]:
    """The diffs of an issue's runs in place that are not undone, by task."""
    runs = changesets.of_runs_in_place(ctx.db, issue_id)
    return {run.task_id: diff for run in runs if run.task_id and (diff := still_in_effect(run))}


def still_in_effect(run: Changeset) -> StoredDiff | None:
    """The part of a run's diff that is not undone."""
    if partial := PartialUndo.decode(run.partial_undo):
        rest = stored_diff(run)._replace(trees=partial.trees, diffstat=partial.diffstat)
        for path in partial.paths:
            rest.details.marks.pop(path, None)
            rest.details.not_shown.pop(path, None)
        return rest
    return stored_diff(run) if run.diffstat and not run.undone else None


def stored_diff(changeset: Changeset) -> StoredDiff:
    details = Details.decode(changeset.details)
    return StoredDiff(changeset.checkout or "", changeset.trees, changeset.diffstat or Diffstat(), details)


def has_its_files(ctx: Context, changeset: Changeset) -> bool:
    return not changeset.trees or objects_of(ctx.home, changeset.issue_id).is_dir()


def trees_of(ctx: Context, changeset: Changeset) -> Trees:
    assert changeset.trees
    stored_objects(ctx, changeset)
    return changeset.trees


def stored_objects(ctx: Context, changeset: Changeset) -> Path:
    """The folder with a diff's files. Raises if it was removed."""
    if not (folder := objects_of(ctx.home, changeset.issue_id)).is_dir():
        raise Conflict(f"The files of this diff were removed from {folder}.", hint="Put them back from a backup.")
    return folder
