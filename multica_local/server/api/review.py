"""Routes for diffs, reviews, undo, discard and takeovers."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from multica_local.model.diffs import Diff
from multica_local.model.enums import WorktreeState
from multica_local.model.undo import PlannedFile
from multica_local.model.validation import Schema
from multica_local.runtime import takeover
from multica_local.runtime.takeover import Takeover
from multica_local.server.api.issues import PostedComment, get_issue
from multica_local.server.api.tasks import get_task
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import comment_view
from multica_local.server.views.issues import IssueView
from multica_local.server.views.tasks import TaskView
from multica_local.server.views.workspaces import WorkspaceView, workspace_views
from multica_local.store import issues, tasks, workspaces
from multica_local.work import reviews, transactions
from multica_local.work.requests import FilePath, NewReview, ViewedFiles, WorkspaceChoice
from multica_local.work.workspaces import chosen
from multica_local.work.worktree_records import is_left
from multica_local.workspaces import (
    diff_reading,
    drop_files,
    remove,
    snapshots,
    undo,
    worktrees,
)
from multica_local.workspaces.diff_reading import IssueDiff, Wanted

route = Routes()


class OneFile(Schema, frozen=True):
    path: Annotated[str | None, Meta(description="Only this file, with a higher limit.")] = None
    ignore_whitespace: Annotated[bool, Meta(description="Leaves out the lines in which only that changed.")] = False


class WorkspaceFile(OneFile, frozen=True):
    task: Annotated[str | None, Meta(description="Chooses the workspace in which this task worked.")] = None
    since_review: Annotated[bool, Meta(description="Only what is new since you last reviewed or merged it.")] = False
    commit: Annotated[str | None, Meta(description="Only this one of its `commits`.")] = None


class OfWorkspace(Schema, frozen=True):
    task: WorkspaceChoice = None


class Drop(OfWorkspace, frozen=True, kw_only=True):
    paths: Annotated[list[FilePath], Meta(min_length=1, description="From the top of the repository.")]
    diff: Annotated[str | None, Meta(description="The `id` of the diff that was reviewed.")] = None


class Dropped(IssueView, kw_only=True):
    news: str  # what was taken out, and where it is kept


class NewTakeover(Schema, frozen=True):
    attached: Annotated[bool, Meta(description="It ends by itself once the lock on `lock_file` is dropped.")] = False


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


class Restore(Schema, frozen=True):
    paths: Annotated[
        Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1)] | None,
        Meta(description="Only these files and folders, from the top of the repository."),
    ] = None
    dry_run: Annotated[bool, Meta(description="Only list what would be done.")] = False


class Undone(TaskView, kw_only=True):
    """A task, with the fields of a `Restoration`."""

    files: list[PlannedFile]
    restored: list[str]
    left: list[str]
    kept: str | None
    news: str
    dry_run: bool
    refusal: str | None


@route("GET", "/api/tasks/{task_id}/diff")
async def get_task_diff(call: Call, task_id: int, query: OneFile) -> Diff:
    """Show what a run changed, committed or not."""
    await snapshots.store_late_diffs(call.ctx)
    return await diff_reading.of_task(call.ctx, tasks.get(call.ctx.db, task_id), Wanted(**asdict(query)))


@route("GET", "/api/issues/{issue_id}/diff")
async def get_issue_diff(call: Call, issue_id: str, query: WorkspaceFile) -> IssueDiff:
    """Show what an issue's worktree holds, or what its runs in place add up to."""
    await snapshots.store_late_diffs(call.ctx)
    wanted = Wanted(query.path, query.ignore_whitespace, query.since_review, query.commit)
    return await worktrees.workspace_diff(call.ctx, chosen(call.ctx, issue_id, query.task), wanted)


@route("GET", "/api/issues/{issue_id}/workspaces")
async def list_workspaces(call: Call, issue_id: str) -> list[WorkspaceView]:
    """List the places in which an issue's tasks work, oldest first."""
    return workspace_views(call.ctx, issues.get(call.ctx.db, issue_id))


@route("POST", "/api/issues/{issue_id}/review", 201)
async def review_issue(call: Call, issue_id: str, body: NewReview) -> PostedComment:
    """Send comments on lines to the agent, as one comment and one follow-up."""
    comment, queued = await transactions.commit(call.ctx, reviews.add, issue_id, body)
    return PostedComment(**asdict(comment_view(call.ctx, comment)), woke=[task.agent for task in queued])


@route("POST", "/api/issues/{issue_id}/viewed", 204)
async def mark_viewed(call: Call, issue_id: str, body: ViewedFiles) -> None:
    """Mark files of a diff as viewed, or clear that. A mark lapses when the file's change does not stay the same."""
    await transactions.commit(call.ctx, reviews.set_viewed, issue_id, body)


@route("POST", "/api/issues/{issue_id}/drop")
async def drop_from_change(call: Call, issue_id: str, body: Drop) -> Dropped:
    """Take files out of an issue's change, with no agent. What they held is kept."""
    news = await drop_files.drop(call.ctx, chosen(call.ctx, issue_id, body.task), body.paths, body.diff)
    return Dropped(**asdict(await get_issue(call, issue_id)), news=news)


@route("POST", "/api/tasks/{task_id}/undo")
async def undo_task(call: Call, task_id: int, body: Restore) -> Undone:
    """Put back the files that a run changed in place. If one was edited since, it is a 409 `edited_since`."""
    return await _set_undone(call, task_id, True, body)


@route("POST", "/api/tasks/{task_id}/redo")
async def redo_task(call: Call, task_id: int, body: Restore) -> Undone:
    """Bring back the files that were undone. One that was edited since is left."""
    return await _set_undone(call, task_id, False, body)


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


@route("GET", "/api/tasks/{task_id}/takeover")
async def plan_takeover(call: Call, task_id: int) -> Takeover:
    """Give the command that opens a task's session in its tool's own interface. Nothing is stopped."""
    return await takeover.show(call.ctx, tasks.get(call.ctx.db, task_id))


@route("POST", "/api/tasks/{task_id}/takeover")
async def begin_takeover(call: Call, task_id: int, body: NewTakeover) -> Takeover:
    """Stop a task if it runs, and hold its directory for a person."""
    return await takeover.begin(call.ctx, tasks.get(call.ctx.db, task_id), body.attached)


@route("DELETE", "/api/tasks/{task_id}/takeover", 204)
async def end_takeover(call: Call, task_id: int) -> None:
    """Let runs use the directory again."""
    await transactions.commit(call.ctx, takeover.end, tasks.get(call.ctx.db, task_id).id)


async def _set_undone(call: Call, task_id: int, undone: bool, body: Restore) -> Undone:
    operation = undo.preview if body.dry_run else undo.set_undone
    report = await operation(call.ctx, tasks.get(call.ctx.db, task_id), undone, body.paths)
    return Undone(**asdict(await get_task(call, task_id)), **asdict(report))
