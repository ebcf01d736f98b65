"""Diffs, and what a person does about them."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from multica_local.model.diffs import Diff
from multica_local.model.shapes import Shape
from multica_local.runtime import diffs, merging, takeover, undoing, worktrees
from multica_local.runtime.takeover import Takeover
from multica_local.server.issues import PostedComment, get_issue
from multica_local.server.routing import Call, Routes
from multica_local.server.tasks import get_task
from multica_local.server.views import IssueView, TaskView, comment_view
from multica_local.store import issues, tasks
from multica_local.work import reviewing
from multica_local.work.requests import NewReview

route = Routes()


class OneFile(Shape, frozen=True):
    path: Annotated[str | None, Meta(description="Only this file, with a higher limit.")] = None


class Merge(Shape, frozen=True):
    squash: bool = False


class Attachment(Shape, frozen=True):
    attached: Annotated[bool, Meta(description="It ends by itself once the lock on `lock_file` is dropped.")] = False


class Undone(TaskView):
    restored: list[str]
    left: list[str]  # submodules, and files of which no copy was kept


@route("GET", "/api/tasks/{task_id}/diff")
async def get_task_diff(call: Call, task_id: int, query: OneFile) -> Diff:
    """What a run changed, committed or not."""
    return await diffs.of_task(call.ctx, tasks.get(call.ctx.db, task_id), query.path)


@route("GET", "/api/issues/{issue_id}/diff")
async def get_issue_diff(call: Call, issue_id: int, query: OneFile) -> Diff:
    """What an issue's worktree holds, or what its runs in place add up to."""
    return await worktrees.issue_diff(call.ctx, issues.get(call.ctx.db, issue_id), query.path)


@route("POST", "/api/issues/{issue_id}/review", 201)
async def review_issue(call: Call, issue_id: int, body: NewReview) -> PostedComment:
    """Send comments on lines to the agent, as one comment and one follow-up."""
    comment, woken = await call.ctx.commit(reviewing.add_review, issue_id, body)
    return PostedComment(**asdict(comment_view(comment)), woke=[task.agent for task in woken])


@route("POST", "/api/tasks/{task_id}/undo")
async def undo_task(call: Call, task_id: int) -> Undone:
    """Put back the files that a run changed in place. If one was edited since, it is a 409 `edited_since`."""
    return await _set_undone(call, task_id, True)


@route("POST", "/api/tasks/{task_id}/redo")
async def redo_task(call: Call, task_id: int) -> Undone:
    """Undo an undo."""
    return await _set_undone(call, task_id, False)


@route("POST", "/api/issues/{issue_id}/merge")
async def merge_issue(call: Call, issue_id: int, body: Merge) -> IssueView:
    """Merge an issue's worktree, remove it, and mark the issue done. A conflict is a 409 `merge_conflict`."""
    await merging.merge(call.ctx, issues.get(call.ctx.db, issue_id), body.squash)
    return await get_issue(call, issue_id)


@route("POST", "/api/issues/{issue_id}/resolve", 202)
async def resolve_issue(call: Call, issue_id: int) -> TaskView:
    """Start the conflicting merge in the issue's worktree, and ask its assignee to resolve it."""
    task = await merging.resolve(call.ctx, issues.get(call.ctx.db, issue_id))
    return await get_task(call, task.id)


@route("POST", "/api/issues/{issue_id}/discard")
async def discard_issue(call: Call, issue_id: int) -> IssueView:
    """Remove an issue's worktrees, and cancel it. A branch that holds work stays."""
    await merging.discard(call.ctx, issues.get(call.ctx.db, issue_id))
    return await get_issue(call, issue_id)


@route("POST", "/api/issues/{issue_id}/pr")
async def open_pull_request(call: Call, issue_id: int) -> IssueView:
    """Push an issue's branch, and open a pull request with `gh` unless it has one."""
    await merging.pull_request(call.ctx, issues.get(call.ctx.db, issue_id))
    return await get_issue(call, issue_id)


@route("GET", "/api/tasks/{task_id}/takeover")
async def plan_takeover(call: Call, task_id: int) -> Takeover:
    """The command that opens a task's session in its tool's own interface. Nothing is stopped or held."""
    return takeover.plan(call.ctx, tasks.get(call.ctx.db, task_id))[0]


@route("POST", "/api/tasks/{task_id}/takeover")
async def begin_takeover(call: Call, task_id: int, body: Attachment) -> Takeover:
    """Stop a task if it runs, and hold its directory for a person."""
    return await takeover.begin(call.ctx, tasks.get(call.ctx.db, task_id), body.attached)


@route("DELETE", "/api/tasks/{task_id}/takeover", 204)
async def end_takeover(call: Call, task_id: int) -> None:
    """Let runs use the directory again."""
    await call.ctx.commit(takeover.end, tasks.get(call.ctx.db, task_id).id)


async def _set_undone(call: Call, task_id: int, undone: bool) -> Undone:
    restored = await undoing.set_undone(call.ctx, tasks.get(call.ctx.db, task_id), undone)
    return Undone(**asdict(await get_task(call, task_id)), **restored._asdict())
