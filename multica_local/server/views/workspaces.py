"""Workspaces and their worktrees as the API shows them."""

from msgspec import Struct

from multica_local.config.editor import EditorLinks
from multica_local.model.diffs import Diffstat
from multica_local.model.enums import (
    CheckResult,
    LeasePurpose,
    WorkspaceKind,
    WorktreeState,
)
from multica_local.model.ids import TASK
from multica_local.model.records import Issue
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.server.views.checks import Checked, checked_view
from multica_local.server.views.dev_servers import DevView, dev_view, editor_links
from multica_local.server.views.merge_queue import Queued, places
from multica_local.store import changesets, leases, workspaces
from multica_local.store import tasks as stored_tasks
from multica_local.work import check_results, verdict_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.verdict_records import VerdictView
from multica_local.workspaces.standings import Standing, standing_of


class WorktreeView(Struct, kw_only=True):
    state: WorktreeState
    path: str
    target: str | None  # the branch that a merge goes into; None from a detached HEAD
    pull_request: str | None
    landing: bool  # a merge or a revert of it is under way, and may be waiting for the check
    queued: Queued | None  # its place in the merge queue
    standing: Standing | None  # with its target; None unless it awaits a decision, and has been compared


class WorkspaceView(Struct, kw_only=True):
    id: int
    kind: WorkspaceKind
    current: bool  # new tasks work in it, unless it is merged or discarded
    candidate: str | None  # its agent, if it is one of the issue's candidates
    picked: bool
    path: str
    task_id: str | None  # the last task that worked in it, by which `task` chooses it
    branch: str | None
    worktree: WorktreeView | None
    diffstat: Diffstat | None
    check: CheckResult | None
    checked: Checked | None
    verdict: VerdictView | None
    dev: DevView
    editor: EditorLinks | None  # None while its folder is not there


def workspace_views(ctx: Context, issue: Issue) -> list[WorkspaceView]:
    """The issue's current workspace and those in which a task has worked, oldest first."""
    latest = stored_tasks.latest_by_workspace(ctx.db, issue.id)
    every = workspaces.of_issue(ctx.db, issue.id)
    return [
        workspace_view(ctx, issue, each, latest.get(each.id))
        for each in every
        if each.id in latest or (each.candidate if issue.candidates else each.id == issue.workspace_id)
    ]


def workspace_view(ctx: Context, issue: Issue, workspace: Workspace, task_id: int | None) -> WorkspaceView:
    worktree, changeset = workspaces.worktree(ctx.db, workspace.id), changesets.of_workspace(ctx.db, workspace.id)
    verdicts = verdict_records.views(ctx, {workspace.id: changeset} if changeset else {}, [workspace.id])
    return WorkspaceView(
        id=workspace.id,
        kind=workspace.kind,
        current=workspace.id == issue.workspace_id,
        candidate=workspace.candidate,
        picked=workspace.picked,
        path=f"{ctx.home.work}/{workspace.folder}" if workspace.folder else workspace.directory or "",
        task_id=TASK.show_if_any(task_id),
        branch=worktree.branch if worktree else None,
        worktree=worktree_view(ctx, worktree, places(ctx)),
        diffstat=changeset.diffstat if changeset else None,
        check=check_results.to_show(changeset),
        checked=checked_view(changeset),
        verdict=verdicts.get(workspace.id),
        dev=dev_view(ctx, issue, workspace),
        editor=editor_links(ctx, workspace),
    )


def worktree_view(ctx: Context, worktree: Worktree | None, queued: dict[int, Queued]) -> WorktreeView | None:
    if worktree is None:
        return None
    path, held = f"{ctx.home.work}/{worktree.folder}", (LeasePurpose.MERGE, own_lock(ctx.home, worktree.folder))
    place = queued.get(worktree.workspace_id)
    is_landing = bool(place) or any((lease.purpose, lease.lock) == held for lease in leases.current(ctx.db))
    return WorktreeView(
        state=worktree.state,
        path=path,
        target=worktree.target,
        pull_request=worktree.pull_request,
        landing=is_landing,
        queued=place,
        standing=standing_of(ctx, worktree),
    )
