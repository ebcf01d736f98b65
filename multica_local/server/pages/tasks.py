"""A task's page with its transcript."""

from typing import NamedTuple

from starlette.responses import Response

from multica_local.model.enums import IssueKind, ProviderName
from multica_local.model.evals import CaseResult
from multica_local.model.ids import TASK
from multica_local.model.records import StoredMessage, Task
from multica_local.model.validation import Schema
from multica_local.server.api import tasks as api
from multica_local.server.pages.rendering import fitting, page, render
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import comment_views
from multica_local.server.views.tasks import MessageView, TaskView, message_view, task_view
from multica_local.store import comments, evals, issues, messages, page_reads, tasks
from multica_local.work.context import Context
from multica_local.work.requests import RowId

route = Routes()
WINDOW = 100


class Place(Schema, frozen=True):
    """A position in a transcript. With neither key, it is the end."""

    after: RowId | None = None
    before: RowId | None = None


class Entry(NamedTuple):
    """A task, with what it is for."""

    task: TaskView
    owner: str | None
    title: str
    latest: MessageView | None = None
    result: CaseResult | None = None  # that it works on, in an eval


class Window(NamedTuple):
    task_id: str
    messages: list[MessageView]
    total: int
    is_log: bool  # lines from a plain program, which are not Markdown


@route("GET", "/tasks/{task_id}")
async def task_page(call: Call, task_id: int) -> Response:
    ctx = call.ctx
    task = tasks.get(ctx.db, task_id)
    attempts = [task_view(ctx, other) for other in page_reads.attempts(ctx.db, task.id)]
    waiting = comment_views(ctx, comments.waiting_for(ctx.db, task.id))
    return page(
        call, "task", entry=entry_of(ctx, task), attempts=attempts, window=window(ctx, task.id), waiting=waiting
    )


@route("GET", "/tasks/{task_id}/transcript")
async def transcript(call: Call, task_id: int, query: Place) -> Response:
    return render(call.request, "messages", window=window(call.ctx, tasks.get(call.ctx.db, task_id).id, query))


@route("GET", "/tasks/{task_id}/prompt")
async def prompt_page(call: Call, task_id: int) -> Response:
    entry = entry_of(call.ctx, tasks.get(call.ctx.db, task_id))
    return page(call, "prompt", entry=entry, launch=await api.get_launch(call, task_id))


def window(ctx: Context, task_id: int, place: Place = Place()) -> Window:  # noqa: B008
    total = messages.last_seq(ctx.db, task_id)
    if place.after is not None:
        rows = _fitting(messages.after(ctx.db, task_id, place.after, WINDOW))
    else:
        end = total if place.before is None else max(0, min(total, place.before - 1))
        rows = _fitting(messages.after(ctx.db, task_id, max(0, end - WINDOW), min(end, WINDOW))[::-1])[::-1]
    is_log = page_reads.provider_of(ctx.db, task_id) == ProviderName.COMMAND
    return Window(TASK.show(task_id), [message_view(row) for row in rows], total, is_log)


def _fitting(rows: list[StoredMessage]) -> list[StoredMessage]:
    """Takes as many messages as can be rendered at once. A call's text is not parsed, so more of it fits."""
    return fitting(rows, (len(row.content or "") + (len(row.input or "") + len(row.output or "")) // 8 for row in rows))


def entry_of(ctx: Context, task: Task) -> Entry:
    issue = issues.find(ctx.db, task.issue_id)
    owner = issue.id if issue and issue.kind in (IssueKind.ISSUE, IssueKind.CHAT) else None
    title = issue.title if issue else f"{task.issue_id}, which was deleted"
    return Entry(task_view(ctx, task), owner, title, result=None if owner else evals.result_of(ctx.db, task.issue_id))
