"""What is recorded of a run's and a workspace's changes: the diff, and an undo."""

from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import asdict, replace

from multica_local.model.diffs import Details, Diffstat, Trees
from multica_local.model.enums import WorkspaceKind
from multica_local.model.history import History
from multica_local.model.records import Task
from multica_local.model.workspaces import Changeset
from multica_local.store import changesets, comments, issues, workspaces
from multica_local.work import check_results
from multica_local.work.context import Context


class StoredDiff(NamedTuple):
    """A diff whose files are in the home's `diffs/`."""

    checkout: str
    trees: Trees | None  # None if nothing changed
    diffstat: Diffstat
    details: Details = Details()


def diff_id_of(changeset: Changeset | None) -> str:
    """Names the changes and the commits. Ours do not count, since a merge commits the edits that were made by hand."""
    return sha256(repr((changeset and changeset.trees, History.of(changeset).ids_of_others)).encode()).hexdigest()[:16]


def save_run_diff(ctx: Context, task: Task, diff: StoredDiff) -> None:
    _save_for_run(ctx, task, **_columns(diff))


def save_diff_failure(ctx: Context, task: Task, cause: str) -> None:
    _save_for_run(ctx, task, details=Details(failure=cause).encode())


def save_unrecorded(ctx: Context, task: Task, cause: str) -> None:
    """Notes that a run's changes could not all be recorded. Its own diff may be stored even so."""
    _save_for_run(ctx, task, details=replace(details_of(ctx, task), unrecorded=cause).encode())


def details_of(ctx: Context, task: Task) -> Details:
    known = changesets.of_task(ctx.db, task.id)
    return Details.decode(known.details if known else None)


def save_workspace_diff(
    ctx: Context, workspace_id: int, diff: StoredDiff, made_from: str | None = None, history: History | None = None
) -> None:
    listed = history.encode() if history else None
    _save_for_workspace(ctx, workspace_id, **_columns(diff), made_from=made_from, history=listed)


def save_history(ctx: Context, workspace_id: int, history: History) -> None:
    _save_for_workspace(ctx, workspace_id, history=history.encode())


def set_undone(ctx: Context, task: Task, run: Changeset, whole: StoredDiff, notice: str) -> None:
    """Records an undo or a redo, with the issue's new diff, and a comment that tells the agent's next run."""
    _save_for_run(ctx, task, undone=run.undone, partial_undo=run.partial_undo)
    check_results.outdate(ctx, task.workspace_id)
    for workspace in workspaces.of_issue(ctx.db, task.issue_id):  # those in one checkout share their sum
        known = changesets.of_workspace(ctx.db, workspace.id)
        if workspace.kind is WorkspaceKind.IN_PLACE and known and known.checkout in (None, run.checkout):
            save_workspace_diff(ctx, workspace.id, whole)
    add_comment(ctx, task.issue_id, notice, task.id)


def add_comment(
    ctx: Context, issue_id: str, notice: str, task_id: int | None = None, candidate_id: int | None = None
) -> None:
    """Comments on what became of an issue's files, unless the issue is deleted."""
    if issues.find(ctx.db, issue_id):
        comments.add_system(ctx.db, issue_id, notice, task_id, candidate_id)


def _columns(diff: StoredDiff) -> dict[str, object]:
    before, after = diff.trees or (None, None)
    columns = {"checkout": diff.checkout, "before": before, "after": after, "details": diff.details.encode()}
    return {**columns, **asdict(diff.diffstat)}


def _save_for_run(ctx: Context, task: Task, **values: object) -> None:
    changesets.save(ctx.db, task.issue_id, task.workspace_id, task.id, **values)


def _save_for_workspace(ctx: Context, workspace_id: int, **values: object) -> None:
    changesets.save(ctx.db, workspaces.get(ctx.db, workspace_id).issue_id, workspace_id, None, **values)
