"""Records the results of checks. Each names its tree, and is out of date while its folder holds another."""

import json
from contextvars import ContextVar

from multica_local.config.schema import Project
from multica_local.model.enums import CheckResult
from multica_local.model.records import Task
from multica_local.model.workspaces import Changeset, Worktree
from multica_local.store import changesets, check_results, issues, workspaces
from multica_local.work.context import Context
from multica_local.work.directories import project_of

compared_folders = ContextVar("compared_folders", default=frozenset[str]())
"""The folders whose files were compared with their results for the request that is being answered."""


def to_show(changeset: Changeset | None) -> CheckResult | None:
    """Gives the result for an answer. Files change with no event, so a pass counts only if they were just compared."""
    if changeset is None:
        return None
    is_sure = was_compared(changeset)
    return CheckResult.UNVERIFIED if changeset.check is CheckResult.PASSED and not is_sure else changeset.check


def was_compared(changeset: Changeset) -> bool:
    return changeset.checked_in is None or changeset.checked_in in compared_folders.get()


def watch_unchecked(ctx: Context, task: Task, folder: str, tree: str | None) -> None:
    """Has the folder of a workspace with no check compared with this tree, so that its verdict can lapse."""
    issue, known = issues.find(ctx.db, task.issue_id), changesets.of_workspace(ctx.db, task.workspace_id)
    project = issue and project_of(ctx.config, issue.project, issue.directory)
    if not (project and project.check and known and known.check_result):
        values = {"check_result": None, "checked_tree": tree, "checked_in": folder, "outdated": tree is None}
        changesets.save(ctx.db, task.issue_id, task.workspace_id, None, **values)


def save_for_run(
    ctx: Context, task: Task, project: Project, folder: str, tree: str | None, result: CheckResult
) -> None:
    """Records a run's result as its workspace's too. A merge takes a worktree's pass as proof for that tree."""
    values = {"check_result": result, "checked_tree": tree, "checked_in": folder, "outdated": tree is None}
    for task_id in (task.id, None):
        changesets.save(ctx.db, task.issue_id, task.workspace_id, task_id, **values)
    if tree and (worktree := workspaces.worktree(ctx.db, task.workspace_id)):
        save_for_tree(ctx, worktree.checkout, project, tree, tree, result)


def save_for_tree(
    ctx: Context, checkout: str, project: Project, start_tree: str, tree: str, result: CheckResult
) -> None:
    """Records that the check, started on `start_tree`, ended with this result on `tree`."""
    if result is CheckResult.PASSED:
        check_results.set_passed(ctx.db, checkout, _command(project), start_tree, tree)
    else:
        check_results.set_failed(ctx.db, checkout, _command(project), tree)


def passed_tree(ctx: Context, checkout: str, project: Project, tree: str) -> str | None:
    """This tree if it has passed the project's check, or what the check made of it if that has."""
    return check_results.passed(ctx.db, checkout, _command(project), tree)


def note_tree(ctx: Context, folder: str, tree: str | None) -> None:
    """Marks the results in a folder by the tree that it holds now. None is for one that cannot be read."""
    for changeset in check_results.wrongly_marked(ctx.db, folder, tree):
        _set_outdated(ctx, changeset, not changeset.outdated)


def announce(ctx: Context, folder: str) -> None:
    """Tells the open pages to read the results in a folder again."""
    for changeset in check_results.current_in_folder(ctx.db, folder):
        if not changeset.task_id and (issue := issues.find(ctx.db, changeset.issue_id)):
            issues.announce(ctx.db, issue)


def outdate(ctx: Context, workspace_id: int) -> None:
    """Marks a workspace's results as out of date, since its files have changed. The next look may clear that."""
    for changeset in check_results.current_in_workspace(
        ctx.db, workspaces.get(ctx.db, workspace_id).issue_id, workspace_id
    ):
        _set_outdated(ctx, changeset, True)


def close(ctx: Context, worktree: Worktree, tree: str | None) -> None:
    """Marks a worktree's results by its last tree. They stay so, since its folder goes."""
    folder = str(ctx.home.work / worktree.folder)
    note_tree(ctx, folder, tree)
    check_results.forget_folder(ctx.db, folder)


def save_for_landing(ctx: Context, worktree: Worktree, project: Project | None, tree: str) -> None:
    """Makes a merged workspace's result one about the tree that landed."""
    known = changesets.of_workspace(ctx.db, worktree.workspace_id)
    if project and passed_tree(ctx, worktree.checkout, project, tree) == tree:
        values = {"check_result": CheckResult.PASSED, "checked_tree": tree, "outdated": False}
        changesets.save(ctx.db, worktree.issue_id, worktree.workspace_id, None, **values)
    elif known and known.check_result:
        _set_outdated(ctx, known, known.checked_tree != tree)


def _command(project: Project) -> str:
    return json.dumps([project.path, project.check])


def _set_outdated(ctx: Context, changeset: Changeset, outdated: bool) -> None:
    changesets.save(ctx.db, changeset.issue_id, changeset.workspace_id, changeset.task_id, outdated=outdated)
