"""Routes for tasks and their transcripts."""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Any

import anyio.lowlevel
from msgspec import Struct
from starlette.responses import Response, StreamingResponse

from multica_local.model.enums import TaskStatus
from multica_local.model.errors import NotFound
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.validation import Schema
from multica_local.server.list_queries import Limit, Page, as_stored
from multica_local.server.routing import Call, Routes, encode
from multica_local.server.views.comments import CommentView, comment_view
from multica_local.server.views.tasks import MessageView, TaskView, message_view, task_view, task_views
from multica_local.store import messages, tasks
from multica_local.store.database import Database
from multica_local.work import retries, steering, transactions
from multica_local.work.requests import Name, NewSteer, RowId

route = Routes()
MESSAGES_AT_ONCE = 250


class TaskFilter(Page, frozen=True):
    status: TaskStatus | None = None
    agent: Name | None = None
    issue: Name | None = None


class TaskList(Struct):
    tasks: list[TaskView]
    total: int


class Since(Schema, frozen=True):
    since: RowId = 0
    limit: Limit | None = None


class Steered(Struct):
    comment: CommentView
    task: TaskView | None  # that will deliver it; None while the issue waits for others


class LaunchView(Struct):
    settings: dict[str, Any]
    command: list[str]
    prompt: str


@route("GET", "/api/tasks")
async def list_tasks(call: Call, query: TaskFilter) -> TaskList:
    """List tasks, newest first."""
    issue_id = ISSUE.canonical(query.issue) if query.issue else None
    agent = as_stored(call.ctx, query.agent, tasks.any_of_agent)
    found, total = tasks.page(call.ctx.db, query.status, agent, issue_id, query.limit, query.offset)
    return TaskList(task_views(call.ctx, found), total)


@route("GET", "/api/tasks/{task_id}")
async def get_task(call: Call, task_id: int) -> TaskView:
    """Read a task."""
    return task_view(call.ctx, tasks.get(call.ctx.db, task_id))


@route("POST", "/api/tasks/{task_id}/cancel")
async def cancel_task(call: Call, task_id: int) -> TaskView:
    """Cancel a task. One that has finished is returned unchanged."""
    return task_view(call.ctx, await call.dispatcher.cancel(task_id))


@route("POST", "/api/tasks/{task_id}/steer", 201)
async def steer_task(call: Call, task_id: int, body: NewSteer) -> Steered:
    """Send a running task a message, which it gets at its next step. If it has ended, a follow-up is queued."""
    comment, task = await transactions.commit(call.ctx, steering.steer, task_id, body)
    return Steered(comment_view(call.ctx, comment), await get_task(call, task.id) if task else None)


@route("POST", "/api/tasks/{task_id}/retry", 202)
async def retry_task(call: Call, task_id: int) -> TaskView:
    """Try a failed or cancelled task again, of an issue or a chat."""
    task = await transactions.commit(call.ctx, retries.retry, tasks.get(call.ctx.db, task_id).issue_id, task_id)
    return await get_task(call, task.id)


@route("GET", "/api/tasks/{task_id}/launch")
async def get_launch(call: Call, task_id: int) -> LaunchView:
    """Read the settings, command line and prompt that a task ran with, less secrets."""
    launch = tasks.launch(call.ctx.db, tasks.get(call.ctx.db, task_id).id)
    if launch is None:
        raise NotFound(
            f"{TASK.show(task_id)} has not launched its tool, so it has no prompt.",
            hint="Ask again once it has started.",
        )
    settings, command, prompt = launch
    return LaunchView(json.loads(settings), json.loads(command), prompt)


@route("GET", "/api/tasks/{task_id}/messages")
async def list_messages(call: Call, task_id: int, query: Since) -> Annotated[Response, list[MessageView]]:
    """Read a task's transcript, after the message numbered `since`."""
    task = tasks.get(call.ctx.db, task_id)
    last = messages.last_seq(call.ctx.db, task.id)
    if query.limit:
        last = min(last, query.since + query.limit)
    return StreamingResponse(_array(call.ctx.db, task.id, query.since, last), media_type="application/json")


async def _array(db: Database, task_id: int, since: int, last: int) -> AsyncIterator[bytes]:
    """Streams messages as a JSON array, so that a long transcript takes little memory and holds up no request."""
    yield b"["
    for start in range(since, last, MESSAGES_AT_ONCE):
        page = messages.after(db, task_id, start, min(MESSAGES_AT_ONCE, last - start))
        yield (b"," if start > since else b"") + encode([message_view(message) for message in page])[1:-1]
        await anyio.lowlevel.checkpoint()
    yield b"]"
