"""Routes that list workspaces and worktrees, and discard them."""

from msgspec import Struct

from multica_local.model.enums import WorktreeState
from multica_local.server.api.issues import get_issue
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView
from multica_local.server.views.workspaces import WorkspaceView, workspace_views
from multica_local.store import issues, workspaces
from multica_local.work.requests import OfWorkspace
from multica_local.work.workspaces import chosen
from multica_local.work.worktree_records import is_left
from multica_local.workspaces import (
    remove,
)

route = Routes()


class Discarded(Struct):
    id: str
    issue: IssueView | None  # None if it is deleted
    news: list[str]  # what became of each worktree's branch and files


class ListedWorktree(Struct):
    issue_id: str
    title: str | None  # None if its issue is deleted
    state: WorktreeState
    path: str
    repository: str
    branch: str


@route("GET", "/api/issues/{issue_id}/workspaces")
async def list_workspaces(call: Call, issue_id: str) -> list[WorkspaceView]:
    """List the places in which an issue's tasks work, oldest first."""
    return workspace_views(call.ctx, issues.get(call.ctx.db, issue_id))


@route("POST", "/api/issues/{issue_id}/discard")
async def discard_issue(call: Call, issue_id: str, body: OfWorkspace) -> Discarded:
    """Remove an issue's worktrees, or one, and cancel it if none is left. A branch that holds work stays."""
    only = None if body.task is None else chosen(call.ctx, issue_id, body.task)
    news = await remove.discard(call.ctx, issue_id, only)
    issue = await get_issue(call, issue_id) if issues.find(call.ctx.db, issue_id) else None
    return Discarded(issue_id, issue, news)


@route("GET", "/api/worktrees")
async def list_worktrees(call: Call) -> list[ListedWorktree]:
    """List the worktrees that are still there, with those that reruns and deleted issues have left."""
    ctx = call.ctx
    return [
        ListedWorktree(
            row.issue_id,
            issue.title if (issue := issues.find(ctx.db, row.issue_id)) else None,
            row.state,
            str(ctx.home.work / row.folder),
            row.checkout,
            row.branch,
        )
        for row in workspaces.every_worktree(ctx.db)
        if is_left(ctx, row)
    ]
