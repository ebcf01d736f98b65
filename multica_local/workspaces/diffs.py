"""Stores diffs so that they outlast their repository, and reads them back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec.structs import asdict

from multica_local.config.home import Home
from multica_local.git import diffs
from multica_local.git.command import Git, shown
from multica_local.git.layout import top_of
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.git.snapshots import is_taken
from multica_local.model.diffs import Apart, ChangesApart, Details, Diff, Diffstat, Mark, NotShown, Origin, Trees
from multica_local.model.enums import WorkspaceKind
from multica_local.model.errors import Conflict, NotFound, Problem, quote
from multica_local.model.history import Commit, History
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.model.tool_settings import is_tool_setting
from multica_local.model.undo import PartialUndo
from multica_local.model.workspaces import Changeset, Workspace
from multica_local.store import changesets, run_locks, tasks, tool_settings, workspaces
from multica_local.work.changesets import StoredDiff
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading, scratch_repository

ONLY_IN_GIT = "Only a run in a git repository has one."
NOT_STORED = (
    "could not be stored yet, as happens when the home's disk is full. "
    "The snapshot is kept, and each look at the diff tries again."
)


class DiffChanged(Conflict):
    code = "diff_changed"


class IssueDiff(Diff):
    id: str | None = None  # a merge that is given this goes ahead only if the diff is still the same
    commits: tuple[Commit, ...] = ()  # those that a merge of its worktree would bring, oldest first
    must_squash: bool = False  # they land as one, to leave out commits that they build on


def id_of(changeset: Changeset | None) -> str:
    """Names the changes and the commits. Ours do not count, since a merge commits the edits that were made by hand."""
    commits = [commit.id for commit in history_of(changeset).commits if not commit.ours]
    return sha256(repr((changeset and changeset.trees, commits)).encode()).hexdigest()[:16]


def refuse_if_changed(ctx: Context, workspace: Workspace, diff_id: str | None, done: str) -> None:
    """Raises if the caller has named the diff that it saw, and the workspace has another now."""
    if diff_id and diff_id != id_of(changesets.of_workspace(ctx.db, workspace.id)):
        cause = f"Nothing was {done}: {workspace.issue_id} has changed since you saw its diff."
        raise DiffChanged(cause, "diff", hint="Look at it again.")


def history_of(changeset: Changeset | None) -> History:
    return History.decode(changeset.history if changeset else None)


def objects_of(home: Home, issue_id: str) -> Path:
    """The folder with the git objects of an issue's diffs."""
    return home.diffs / issue_id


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
    if wanted := [*(trees or ()), *(tree for group in details.apart for tree in group.trees)]:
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


async def of_task(ctx: Context, task: Task, path: str | None) -> Diff:
    name, changeset = TASK.show(task.id), changesets.of_task(ctx.db, task.id)
    if changeset and changeset.diffstat:
        return _with_undo(await _read(ctx, changeset, path, name, []), changeset, name)
    if task.completed_at is None:
        return Diff(None, [], f"There is no diff yet: {name} is {task.status}.")
    if not task.started_at:
        return Diff(None, [], f"There is no diff: {name} never started.")
    return Diff(None, [], f"There is no diff. {_why_none(ctx, task)}")


def _why_none(ctx: Context, task: Task) -> str:
    """Says why a run that has ended has no diff."""
    if is_taken(snapshot_of(ctx.home, task.id)):
        return f"It {NOT_STORED}"
    changeset = changesets.of_task(ctx.db, task.id)
    if failure := changeset and Details.decode(changeset.details).failure:
        return failure
    kind = workspaces.get(ctx.db, task.workspace_id).kind
    in_git = kind is WorkspaceKind.WORKTREE or (kind is WorkspaceKind.IN_PLACE and top_of(Path(task.work_dir)))
    return "None could be taken, as its transcript says." if in_git else ONLY_IN_GIT


async def of_workspace(ctx: Context, workspace: Workspace, path: str | None, notes: Sequence[str]) -> IssueDiff:
    changeset = changesets.of_workspace(ctx.db, workspace.id)
    late = [TASK.show(task.id) for task in with_late_diffs(ctx) if task.workspace_id == workspace.id]
    if late and workspace.kind is WorkspaceKind.IN_PLACE:
        notes = [f"The diff of {first_few(late)} {NOT_STORED}", *notes]
        if not (changeset and changeset.diffstat):
            return IssueDiff(None, [], " ".join(notes))
    if changeset and changeset.diffstat:
        listed = history_of(changeset)
        return IssueDiff(
            **asdict(await _read(ctx, changeset, path, workspace.issue_id, notes)),
            id=id_of(changeset),
            commits=listed.commits,
            must_squash=listed.must_squash,
        )
    runs = changesets.of_runs_in_place(ctx.db, workspace.issue_id)
    failure = Details.decode(runs[-1].details).failure if runs and runs[-1].workspace_id == workspace.id else None
    cause = "There is no diff. " + (failure or f"{ONLY_IN_GIT} No such run of {workspace.issue_id} has ended here.")
    return IssueDiff(None, [], " ".join([cause, *notes]))


def has_its_files(ctx: Context, changeset: Changeset) -> bool:
    return not changeset.trees or objects_of(ctx.home, changeset.issue_id).is_dir()


def trees_of(ctx: Context, changeset: Changeset) -> Trees:
    assert changeset.trees
    if not has_its_files(ctx, changeset):
        folder = objects_of(ctx.home, changeset.issue_id)
        raise Conflict(f"The files of this diff were removed from {folder}.", hint="Put them back from a backup.")
    return changeset.trees


def _set_apart_tool_settings(ctx: Context, changeset: Changeset, diff: Diff) -> None:
    """Names the changed settings, also those that git ignores, and moves them to the top."""
    names = [name for file in diff.files for name in (file.old_path, file.path) if name]
    names += (each.path for each in diff.not_shown)
    for change in tool_settings.changes(ctx.db):
        is_its = change.issue_id == changeset.issue_id and changeset.task_id in (None, change.task_id)
        if is_its and changeset.checkout and Path(change.path).is_relative_to(changeset.checkout):
            names.append(os.path.relpath(change.path, changeset.checkout))
    diff.tool_settings = sorted(set(filter(is_tool_setting, names)))
    diff.files.sort(key=lambda file: {file.old_path, file.path}.isdisjoint(diff.tool_settings))


async def _read(ctx: Context, changeset: Changeset, path: str | None, name: str, notes: Sequence[str]) -> Diff:
    details, found = Details.decode(changeset.details), Diff(changeset.diffstat, [], None)
    trees, objects = changeset.trees and trees_of(ctx, changeset), objects_of(ctx.home, changeset.issue_id)
    groups = details.apart if objects.is_dir() else []
    if some := trees or (groups[0].trees if groups else None):
        async with reading(ctx) as git, scratch_repository(ctx.home, git, some.before, [objects]) as scratch:
            found = await diffs.diff(scratch, trees, path) if trees else found
            for group in groups:
                if files := (await diffs.diff(scratch, group.trees, path)).files:
                    found.apart.append(ChangesApart(group.origin, files))
    marks = {shown(each): marks for each, marks in details.marks.items()}
    for file in found.files:
        file.marks = sorted({*marks.get(file.path, ()), *marks.get(file.old_path or "", ())})
    named = (NotShown(shown(each), reason) for each, reason in sorted(details.not_shown.items()))
    found.not_shown = [each for each in named if path in (None, each.path)]
    _set_apart_tool_settings(ctx, changeset, found)
    if trees and path is not None and not (found.files or found.apart or found.not_shown):
        raise NotFound(
            f"path: {quote(path)} is not in this diff.", "path", hint="Give it from the top of the repository."
        )
    if not trees:
        notes = [f"{name} changed no file{' that can be shown' if details.not_shown else ''}.", *notes]
    found.note = " ".join(filter(None, [*notes, found.note])) or None
    return found


def _with_undo(diff: Diff, run: Changeset, name: str) -> Diff:
    """Marks the files of a run's diff that are undone, and says so in its note."""
    partial = PartialUndo.decode(run.partial_undo)
    paths = [*map(shown, partial.paths)] if partial else []
    if paths or run.undone:
        note = f"{name} is partly undone: {first_few(paths)}." if paths else f"{name} is undone."
        diff.note, undone = " ".join(filter(None, [note, diff.note])), set(paths)
        for file in diff.files:
            file.undone = not paths or undone.issuperset(filter(None, [file.path, file.old_path]))
    return diff
