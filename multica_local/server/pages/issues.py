"""The board, the list and an issue's own page."""

from typing import NamedTuple

from msgspec.structs import asdict
from starlette.responses import Response

from multica_local.model.enums import IssueStatus, Priority
from multica_local.model.records import Comment
from multica_local.model.validation import Schema
from multica_local.providers import registry
from multica_local.server.api import inbox
from multica_local.server.api import issues as api
from multica_local.server.api.github import github_view
from multica_local.server.pages.queue import running, waiting
from multica_local.server.pages.rendering import fitting, page
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import CommentView, comment_view
from multica_local.server.views.issues import IssueView, issue_views
from multica_local.server.views.tasks import TaskView, task_views
from multica_local.server.views.workspaces import workspace_views
from multica_local.store import batch_reads, dependencies, issues, page_reads
from multica_local.work.agent_offers import offers
from multica_local.work.context import Context
from multica_local.work.requests import RowId

route = Routes()
CARDS, ROWS, GLANCE, COMMENTS, RUNS = 15, 50, 4, 30, 10
MOST_HELD = 200


class Choice(Schema, frozen=True):
    assignee: str | None = None
    priority: Priority | None = None
    project: str | None = None
    label: str | None = None
    q: api.Words | None = None


class ListChoice(Choice, frozen=True, kw_only=True):
    status: IssueStatus | None = None
    parent: str | None = None
    offset: RowId = 0


class Extent(Schema, frozen=True):
    """The query of an issue's page: how many of the newest comments and runs to skip."""

    comments: RowId = 0
    runs: RowId = 0


class Card(NamedTuple):
    issue: IssueView
    task: TaskView | None


class Thread(NamedTuple):
    first: CommentView
    replies: list[CommentView]


@route("GET", "/")
async def board(call: Call, query: Choice) -> Response:
    ctx, columns = call.ctx, []
    for status in IssueStatus:
        found = await _column(call, status, query)
        columns.append((status, _cards(ctx, found.issues), found.total))
    if query == Choice() and not any(total for _, _, total in columns):
        return page(call, "welcome", tools=registry.installed(ctx.environ), offers=offers(ctx))
    needs = await inbox.list_inbox(call, inbox.ItemFilter(limit=GLANCE))
    return page(
        call, "board", query=query, columns=columns, running=running(ctx), waiting=waiting(ctx, GLANCE), needs=needs
    )


@route("GET", "/issues")
async def issue_list(call: Call, query: ListChoice) -> Response:
    chosen = {key: value for key, value in asdict(query).items() if key != "q"}
    if query.q:
        found = await api.search_issues(call, api.Search(q=query.q, limit=ROWS, **chosen))
    else:
        found = await api.list_issues(call, api.IssueFilter(limit=ROWS, **chosen))
    return page(
        call,
        "list",
        query=query,
        cards=_cards(call.ctx, found.issues),
        total=found.total,
        size=ROWS,
        most_counted=api.MOST_COUNTED,
    )


@route("GET", "/issues/{issue_id}")
async def issue_page(call: Call, issue_id: str, query: Extent) -> Response:
    ctx, db = call.ctx, call.ctx.db
    issue = await api.get_issue(call, issue_id)
    runs, run_count = page_reads.latest_tasks(db, issue_id, RUNS, query.runs)
    said, comment_count = page_reads.latest_comments(db, issue_id, COMMENTS, query.comments)
    said = fitting(said, (len(comment.content) for comment in said))
    children = await api.list_issues(call, api.IssueFilter(parent=issue.id, limit=ROWS))
    stored = issues.get(db, issue_id)
    related = {
        "Parent": [issues.get(db, stored.parent_id)] if stored.parent_id else [],
        "Starts after": dependencies.predecessors(db, issue_id),
        "Comes before": dependencies.dependants(db, issue_id),
    }
    return page(
        call,
        "issue",
        issue=issue,
        query=query,
        workspaces=workspace_views(ctx, stored),
        from_github=github_view(ctx, stored.id, stored.workspace_id),
        runs=task_views(ctx, runs),
        run_pages=(run_count, RUNS),
        threads=_threads(ctx, said[::-1]),
        comment_pages=(comment_count, len(said)),
        children=_cards(ctx, children.issues[::-1]),
        child_count=children.total,
        related={name: issue_views(ctx, rows[:ROWS]) for name, rows in related.items() if rows},
    )


async def _column(call: Call, status: IssueStatus, query: Choice) -> api.IssueList:
    """Gives the cards that changed last, and also those that the open page has in focus or selected."""
    ctx, chosen = call.ctx, {key: value for key, value in asdict(query).items() if key != "q"}
    if query.q:
        return await api.search_issues(call, api.Search(q=query.q, status=status, limit=ROWS, **chosen))
    wanted = api.stored_filter(ctx, api.IssueFilter(status=status, **chosen))
    found, total = issues.last_changed(ctx.db, wanted, CARDS)
    if total > CARDS and (held := call.request.headers.get("multica-held", "").split()):
        kept, _ = issues.page(ctx.db, wanted._replace(among=(*held,)), MOST_HELD, 0)
        found += [issue for issue in kept if issue not in found]
    return api.IssueList(issue_views(ctx, found), total)


def _cards(ctx: Context, shown: list[IssueView]) -> list[Card]:
    tasks = batch_reads.card_tasks(ctx.db, [issue.id for issue in shown])
    telling = {task.issue_id: task for task in task_views(ctx, tasks)}
    return [Card(issue, telling.get(issue.id)) for issue in shown]


def _threads(ctx: Context, comments: list[Comment]) -> list[Thread]:
    """Groups comments into threads, with the one that was last added to at the end.

    A reply joins its parent's thread at any depth, even one begun on an older page.
    """
    threads: dict[int, Thread] = {}
    start_of: dict[int, Comment] = {}
    for comment in comments:
        parent = comment.parent_id
        start = comment if parent is None else start_of.get(parent) or page_reads.thread_start(ctx.db, parent)
        start_of[comment.id] = start
        threads[start.id] = thread = threads.pop(start.id, None) or Thread(comment_view(ctx, start), [])
        if comment.id != start.id:
            thread.replies.append(comment_view(ctx, comment))
    return list(threads.values())
