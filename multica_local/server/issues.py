from msgspec import Struct
from msgspec.structs import asdict

from multica_local.model.ids import TASK
from multica_local.model.records import Issue
from multica_local.model.shapes import Shape
from multica_local.model.words import IssueStatus
from multica_local.server.routing import Call, Routes
from multica_local.server.views import (
    CommentView,
    IssueView,
    Page,
    Span,
    TaskView,
    comment_view,
    issue_view,
    task_view,
)
from multica_local.store import comments, issues, tasks
from multica_local.work import comments as commenting
from multica_local.work import issues as editing
from multica_local.work import reruns
from multica_local.work.requests import IssueChange, NewComment, NewIssue, RowId

route = Routes()


class IssueFilter(Page, frozen=True):
    status: IssueStatus | None = None
    assignee: str | None = None


class IssueList(Struct):
    issues: list[IssueView]
    total: int


class PostedComment(CommentView):
    woke: list[str]


class Rerun(Shape, frozen=True):
    task_id: str | RowId | None = None


@route("POST", "/api/issues", 201, runs=True)
async def create_issue(call: Call, body: NewIssue) -> IssueView:
    """Create an issue, and queue a task for its assignee."""
    return issue_view(await call.commit_as_caller(editing.create, body))


@route("GET", "/api/issues", runs=True)
async def list_issues(call: Call, query: IssueFilter) -> IssueList:
    """List issues, newest first."""
    filters = {"status": query.status, "assignee": query.assignee}
    found, total = call.ctx.db.page(Issue, "issues", filters, query.limit, query.offset)
    return IssueList([issue_view(issue) for issue in found], total)


@route("GET", "/api/issues/{issue_id}", runs=True)
async def get_issue(call: Call, issue_id: int) -> IssueView:
    """Read an issue."""
    return issue_view(issues.get(call.ctx.db, issue_id))


@route("PUT", "/api/issues/{issue_id}", runs=True)
async def update_issue(call: Call, issue_id: int, body: IssueChange) -> IssueView:
    """Change any of an issue's fields."""
    return issue_view(await call.commit_as_caller(editing.update, issue_id, body))


@route("DELETE", "/api/issues/{issue_id}", 204)
async def delete_issue(call: Call, issue_id: int) -> None:
    """Delete an issue and its comments, and cancel its active tasks."""
    await call.ctx.commit(editing.delete, issue_id)


@route("GET", "/api/issues/{issue_id}/comments", runs=True)
async def list_comments(call: Call, issue_id: int, query: Span) -> list[CommentView]:
    """List an issue's comments, oldest first."""
    issue = issues.get(call.ctx.db, issue_id)
    return [comment_view(row) for row in comments.of_issue(call.ctx.db, issue.id, query.limit or -1, query.offset)]


@route("POST", "/api/issues/{issue_id}/comments", 201, runs=True)
async def add_comment(call: Call, issue_id: int, body: NewComment) -> PostedComment:
    """Comment on an issue. A person's comment wakes the assignee, unless it starts with /note."""
    comment, woken = await call.commit_as_caller(commenting.add, issue_id, body)
    return PostedComment(**asdict(comment_view(comment)), woke=[task.agent for task in woken])


@route("GET", "/api/issues/{issue_id}/task-runs")
async def list_task_runs(call: Call, issue_id: int, query: Span) -> list[TaskView]:
    """The execution log: an issue's tasks, oldest first."""
    issue = issues.get(call.ctx.db, issue_id)
    return [task_view(call.ctx, row) for row in tasks.of_issue(call.ctx.db, issue.id, query.limit or -1, query.offset)]


@route("POST", "/api/issues/{issue_id}/rerun", 202)
async def rerun_issue(call: Call, issue_id: int, body: Rerun) -> TaskView:
    """Run an issue afresh or, with `task_id`, retry that task."""
    if body.task_id is None:
        task = await call.ctx.commit(reruns.rerun, issue_id)
    else:
        task = await call.ctx.commit(reruns.retry, issue_id, TASK.parse(body.task_id))
    return task_view(call.ctx, tasks.get(call.ctx.db, task.id))  # it may have started by now
