"""Routes for issues, their comments and their tasks."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from multica_local.github import issues as github_issues
from multica_local.model import imports
from multica_local.model.enums import IssueStatus, Priority
from multica_local.model.github import Address
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.labels import parse_labels
from multica_local.model.records import Issue, Task
from multica_local.model.validation import Schema, about
from multica_local.server.errors import refuse_if_outdated
from multica_local.server.list_queries import Page, Span, as_stored
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import CommentView, PostedComment, comment_views, posted_view
from multica_local.server.views.issues import IssueView, issue_view, issue_views, version_of
from multica_local.server.views.tasks import TaskView, task_view, task_views
from multica_local.store import batch_reads, comments, issues, labels, search, tasks
from multica_local.work import comments as commenting
from multica_local.work import importing, issue_creation, issue_deletion, issue_updates, retries, transactions
from multica_local.work.context import Context
from multica_local.work.requests import Import, IssueChange, Name, NewComment, NewIssue, PathText, RowId
from multica_local.workspaces.git_access import reading

route = Routes()
MOST_COUNTED = 200
Words = Annotated[str, Meta(max_length=1000), about('Words, and "phrases" in double quotes.')]


class IssueFilter(Page, frozen=True, kw_only=True):
    status: IssueStatus | None = None
    assignee: Name | None = None
    priority: Priority | None = None
    project: Name | None = None
    directory: PathText | None = None
    parent: Name | None = None
    waiting: Annotated[bool, about("Only those whose start waits for a predecessor.")] = False
    label: Annotated[str, Meta(max_length=1000), about("Labels, with commas between. It has them all.")] | None = None


class Search(IssueFilter, frozen=True, kw_only=True):
    q: Words


class IssueList(Struct):
    issues: list[IssueView]
    total: int


class Label(Struct):
    name: str
    issues: int


class Woken(Struct):
    woke: list[str]


class Rerun(Schema, frozen=True):
    task_id: Name | RowId | None = None


@route("POST", "/api/issues", 201, runs=True)
async def create_issue(call: Call, body: NewIssue) -> IssueView:
    """Create an issue, and queue a task for its assignee."""
    return issue_view(call.ctx, await call.commit_as_caller(issue_creation.create, body))


@route("GET", "/api/issues", runs=True)
async def list_issues(call: Call, query: IssueFilter) -> IssueList:
    """List issues, newest first."""
    found, total = issues.page(call.ctx.db, stored_filter(call.ctx, query), query.limit, query.offset)
    return IssueList(issue_views(call.ctx, found, call.workspace_id), total)


@route("GET", "/api/issues/search", runs=True)
async def search_issues(call: Call, query: Search) -> IssueList:
    """Find issues by the words of their title, description or comments. `total` stops at 200, or past this page."""
    db, end = call.ctx.db, query.offset + query.limit
    enough = max(MOST_COUNTED, end + 1)
    wanted = stored_filter(call.ctx, query)
    number = ISSUE.number_in(query.q)
    first = issues.page(db, wanted._replace(among=(ISSUE.show(number),)), 1, 0)[0] if number else []
    by_words = search.find(db, query.q, wanted.conditions(), enough)
    ids = list(dict.fromkeys([*(issue.id for issue in first), *by_words]))[:enough]
    return IssueList(
        issue_views(call.ctx, batch_reads.issues(db, ids[query.offset : end]), call.workspace_id), len(ids)
    )


def stored_filter(ctx: Context, query: IssueFilter) -> issues.Filter:
    return issues.Filter(
        status=query.status,
        assignee=as_stored(ctx, query.assignee, issues.any_assigned_to),
        priority=query.priority,
        project=query.project,
        directory=query.directory,
        parent_id=ISSUE.canonical(query.parent) if query.parent else None,
        pending=query.waiting,
        labels=(*parse_labels(query.label, "label"),),
    )


class ImportedIssue(IssueView, kw_only=True):
    left_out: Annotated[list[str], about("What stands before it, or after the last, and is in no issue.")]
    existed: Annotated[bool, about("It was imported from GitHub before.")]


@route("GET", "/api/labels", runs=True)
async def list_labels(call: Call) -> list[Label]:
    """List the labels in use, with how many issues have each."""
    return [Label(*counted) for counted in labels.in_use(call.ctx.db).items()]


@route("POST", "/api/issues/import", 201)
async def import_issues(call: Call, body: Import) -> list[ImportedIssue]:
    """Create issues from a checklist, from GitHub's JSON or from an issue's address there: all of them, or none."""
    if address := Address.parse(body.text):
        async with reading(call.ctx) as git:
            drafts = [await github_issues.read(git, address)]
    else:
        drafts = imports.parse(body.text)

    def imported(ctx: Context) -> list[ImportedIssue]:
        found = importing.import_issues(ctx, body, drafts)
        views = zip(issue_views(ctx, [each.issue for each in found]), found, strict=True)
        return [ImportedIssue(**asdict(view), left_out=each.left_out, existed=each.existed) for view, each in views]

    return await (transactions.dry_run if body.dry_run else transactions.commit)(call.ctx, imported)


@route("GET", "/api/issues/{issue_id}", runs=True)
async def get_issue(call: Call, issue_id: str) -> IssueView:
    """Read an issue."""
    return issue_view(call.ctx, issues.get(call.ctx.db, issue_id), call.workspace_id)


@route("PUT", "/api/issues/{issue_id}", runs=True)
async def update_issue(call: Call, issue_id: str, body: IssueChange) -> IssueView:
    """Change any of an issue's fields. What has not started follows the change, and a run that has goes on."""

    def update(ctx: Context, by: Task | None) -> Issue:
        refuse_if_outdated(call, issue_id, version_of(issues.get(ctx.db, issue_id)))
        return issue_updates.update(ctx, issue_id, body, by)

    return issue_view(call.ctx, await call.commit_as_caller(update), call.workspace_id)


@route("DELETE", "/api/issues/{issue_id}", 204)
async def delete_issue(call: Call, issue_id: str) -> None:
    """Delete an issue and its comments, and cancel its active tasks."""
    await transactions.commit(call.ctx, issue_deletion.delete, issue_id)


@route("GET", "/api/issues/{issue_id}/comments", runs=True)
async def list_comments(call: Call, issue_id: str, query: Span) -> list[CommentView]:
    """List an issue's comments, oldest first."""
    issue = issues.get(call.ctx.db, issue_id)
    found = comments.of_issue(call.ctx.db, issue.id, query.limit or -1, query.offset, call.workspace_id)
    return comment_views(call.ctx, found)


@route("POST", "/api/issues/{issue_id}/comments", 201, runs=True)
async def add_comment(call: Call, issue_id: str, body: NewComment) -> PostedComment:
    """Comment on an issue. It wakes those it mentions; a person's, failing that, whom it replies to or the assignee."""
    comment, queued = await call.commit_as_caller(commenting.add, issue_id, body)
    return posted_view(call.ctx, comment, queued)


@route("POST", "/api/issues/{issue_id}/comments/preview")
async def preview_comment(call: Call, issue_id: str, body: NewComment) -> Woken:
    """Tell whom a comment would wake. Nothing is posted."""
    _, queued = await transactions.dry_run(call.ctx, commenting.add, issue_id, body)
    return Woken([task.agent for task in queued])


@route("GET", "/api/issues/{issue_id}/task-runs")
async def list_task_runs(call: Call, issue_id: str, query: Span) -> list[TaskView]:
    """List an issue's tasks, oldest first: its execution log."""
    issue = issues.get(call.ctx.db, issue_id)
    return task_views(call.ctx, tasks.of_issue(call.ctx.db, issue.id, query.limit or -1, query.offset))


@route("POST", "/api/issues/{issue_id}/rerun", 202)
async def rerun_issue(call: Call, issue_id: str, body: Rerun) -> TaskView:
    """Run an issue afresh or, with `task_id`, retry that task."""
    if body.task_id is None:
        task = await transactions.commit(call.ctx, retries.rerun, issue_id)
    else:
        task = await transactions.commit(call.ctx, retries.retry, issue_id, TASK.parse(body.task_id))
    return task_view(call.ctx, tasks.get(call.ctx.db, task.id))  # it may have started by now
