"""The event stream. It reads committed rows, so a slow client costs no memory and misses nothing."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

import anyio.lowlevel
from msgspec import Meta
from starlette.responses import Response, StreamingResponse

from multica_local.model.errors import Invalid, quote
from multica_local.model.ids import ISSUE, JOB, TASK, kind_of
from multica_local.model.records import Event
from multica_local.model.validation import Schema
from multica_local.server.routing import Call, Routes, encode
from multica_local.server.views import message_view, moment
from multica_local.store import events, messages
from multica_local.store.database import Database
from multica_local.work.context import Context
from multica_local.work.requests import RowId

route = Routes()
EVENTS_AT_ONCE = 100


class EventFilter(Schema, frozen=True):
    issue: str | None = None
    task: str | None = None
    after: Annotated[RowId | None, Meta(description="For a client that cannot send `Last-Event-ID`.")] = None
    brief: Annotated[bool, Meta(description="Leaves the messages out of `messages` events.")] = False


@route("GET", "/api/events")
async def stream_events(call: Call, query: EventFilter) -> Response:
    """Stream server-sent events, from now on or from after the `Last-Event-ID` header."""
    given = call.request.headers.get("last-event-id", "").strip()
    if given and not (given.isascii() and given.isdigit() and len(given) < 16):
        raise Invalid(
            f"Last-Event-ID: {quote(given)} is no event's id.",
            "Last-Event-ID",
            hint="Send the last one you got, or leave it out.",
        )
    issue_id = ISSUE.parse(query.issue) if query.issue else None
    task_id = TASK.parse(query.task) if query.task else None
    position = int(given) if given else events.last_id(call.ctx.db) if query.after is None else query.after
    stream = _stream(call.ctx, position, issue_id, task_id, query.brief)
    return StreamingResponse(stream, media_type="text/event-stream", headers={"cache-control": "no-store"})


async def _stream(
    ctx: Context, position: int, issue_id: int | None, task_id: int | None, brief: bool
) -> AsyncIterator[bytes]:
    with ctx.listening() as committed:
        yield b"retry: 1000\n\n"
        while True:
            committed.clear()
            if not events.first_id(ctx.db) - 1 <= position <= events.last_id(ctx.db):
                position = events.last_id(ctx.db)
                yield _frame(position, "reset", {})
            batch = events.after(ctx.db, position, EVENTS_AT_ONCE)
            for event in batch:
                position = event.id
                if issue_id in (None, event.issue_id) and task_id in (None, event.task_id):
                    yield _frame(event.id, event.kind, dict(_fields(ctx.db, event, brief)))
                    await anyio.lowlevel.checkpoint()
            if batch:
                await anyio.lowlevel.checkpoint()
            elif ctx.closed:
                return
            else:
                await committed.wait()


def _frame(event_id: int, kind: str, fields: dict[str, Any]) -> bytes:
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event_id, kind.encode(), encode({"type": kind, **fields}))


def _fields(db: Database, event: Event, brief: bool) -> Iterator[tuple[str, object]]:
    yield "at", moment(event.at)
    if event.issue_id and (kind := kind_of(event.issue_id)) is not JOB:
        yield f"{kind.noun}_id", kind.show(event.issue_id)
    if event.name:
        yield "autopilot", event.name
    if event.task_id:
        yield "task_id", TASK.show(event.task_id)
    if event.status:
        yield "status", event.status
    if event.task_id and event.first and event.last:
        rows = [] if brief else messages.after(db, event.task_id, event.first - 1, event.last - event.first + 1)
        yield "messages", [message_view(message) for message in rows]
    elif event.first:
        yield f"{event.kind}_id", event.first
