"""Stores diffs so that they outlast their repository, and reads them back."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from msgspec.structs import asdict

from multica_local.config.home import Home
from multica_local.git import diffs
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_of
from multica_local.git.scratch_repository import Changes, ScratchRepository
from multica_local.model.diffs import Details, Diff, Diffstat, Trees
from multica_local.model.enums import WorkspaceKind
from multica_local.model.errors import Conflict
from multica_local.model.history import Commit, History
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import first_few
from multica_local.model.undo import PartialUndo
from multica_local.model.workspaces import Changeset, Workspace
from multica_local.store import changesets, workspaces
from multica_local.work.changesets import StoredDiff
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading, scratch_repository

ONLY_IN_GIT = "Only a run in a git repository has one."


class IssueDiff(Diff):
    id: str | None = None  # a merge that is given this goes ahead only if the diff is still the same
    commits: tuple[Commit, ...] = ()  # those that a merge of its worktree would bring, oldest first


def id_of(changeset: Changeset | None) -> str:
    """Names the changes and the commits. Ours do not count, since a merge commits the edits that were made by hand."""
    commits = [commit.id for commit in commits_of(changeset) if not commit.ours]
    return sha256(repr((changeset and changeset.trees, commits)).encode()).hexdigest()[:16]


def commits_of(changeset: Changeset | None) -> tuple[Commit, ...]:
    return History.decode(changeset.history if changeset else None).commits


def objects_of(home: Home, issue_id: str) -> Path:
    """The folder with the git objects of an issue's diffs."""
    return home.diffs / issue_id


async def store(ctx: Context, scratch: ScratchRepository, issue_id: str, checkout: str, changes: Changes) -> StoredDiff:
    """Copies both sides of each changed file to the home."""
    if not changes:
        return StoredDiff(checkout, None, Diffstat())
    trees = await scratch.trees(changes)
    await scratch.keep(trees, objects_of(ctx.home, issue_id))
    return StoredDiff(checkout, trees, await diffs.diffstat(scratch, trees))


async def sum_of(ctx: Context, git: Git, issue_id: str, checkout: str, runs: Sequence[StoredDiff]) -> StoredDiff:
    """Adds up the diffs of those runs that worked in this checkout."""
    steps = [run for run in runs if run.trees and run.checkout == checkout]
    if len(steps) < 2:
        return steps[0] if steps else StoredDiff(checkout, None, Diffstat())
    trees = [run.trees for run in steps if run.trees]
    async with scratch_repository(ctx.home, git, trees[0].before, [objects_of(ctx.home, issue_id)]) as scratch:
        return await store(ctx, scratch, issue_id, checkout, await diffs.combined(scratch, trees))


def not_undone(ctx: Context, issue_id: str) -> dict[int, StoredDiff]:
    """The diffs of an issue's runs in place that are not undone, by task."""
    runs = changesets.of_runs_in_place(ctx.db, issue_id)
    return {run.task_id: diff for run in runs if run.task_id and (diff := still_in_effect(run))}


def still_in_effect(run: Changeset) -> StoredDiff | None:
    """The part of a run's diff that is not undone."""
    if partial := PartialUndo.decode(run.partial_undo):
        return stored_diff(run)._replace(trees=partial.trees, diffstat=partial.diffstat)
    return stored_diff(run) if run.trees and not run.undone else None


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
    kind = workspaces.get(ctx.db, task.workspace_id).kind
    in_git = kind is WorkspaceKind.WORKTREE or (kind is WorkspaceKind.IN_PLACE and layout_of(Path(task.work_dir)))
    cause = "None could be taken, as its transcript says." if in_git else ONLY_IN_GIT
    return Diff(None, [], f"There is no diff. {cause}")


async def of_workspace(ctx: Context, workspace: Workspace, path: str | None, notes: Sequence[str]) -> IssueDiff:
    changeset = changesets.of_workspace(ctx.db, workspace.id)
    if changeset and changeset.diffstat:
        return IssueDiff(
            **asdict(await _read(ctx, changeset, path, workspace.issue_id, notes)),
            id=id_of(changeset),
            commits=commits_of(changeset),
        )
    cause = f"There is no diff. {ONLY_IN_GIT} No such run of {workspace.issue_id} has ended here."
    return IssueDiff(None, [], " ".join([cause, *notes]))


def has_its_files(ctx: Context, changeset: Changeset) -> bool:
    return not changeset.trees or objects_of(ctx.home, changeset.issue_id).is_dir()


def trees_of(ctx: Context, changeset: Changeset) -> Trees:
    assert changeset.trees
    if not has_its_files(ctx, changeset):
        folder = objects_of(ctx.home, changeset.issue_id)
        raise Conflict(f"The files of this diff were removed from {folder}.", hint="Put them back from a backup.")
    return changeset.trees


async def _read(ctx: Context, changeset: Changeset, path: str | None, name: str, notes: Sequence[str]) -> Diff:
    if changeset.trees is None:
        return Diff(changeset.diffstat, [], " ".join([f"{name} changed no file.", *notes]))
    trees, objects = trees_of(ctx, changeset), objects_of(ctx.home, changeset.issue_id)
    async with reading(ctx) as git, scratch_repository(ctx.home, git, trees.before, [objects]) as scratch:
        found = await diffs.diff(scratch, trees, path)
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
