"""The event stream. It reads committed rows, so a slow client costs no memory and misses nothing."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import anyio.lowlevel
from starlette.responses import Response, StreamingResponse

from multica_local.model.errors import Invalid, quote
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.records import Event
from multica_local.model.shapes import Shape
from multica_local.server.routing import Call, Routes, encode
from multica_local.server.views import message_view, moment
from multica_local.store import events, messages
from multica_local.store.database import Change, Database
from multica_local.work.context import Context

route = Routes()
EVENTS_AT_ONCE = 100


class EventFilter(Shape, frozen=True):
    issue: str | None = None


@route("GET", "/api/events")
async def stream_events(call: Call, query: EventFilter) -> Response:
    """Server-sent events, from now on or from after the `Last-Event-ID` header."""
    given = call.request.headers.get("last-event-id", "").strip()
    if given and not (given.isascii() and given.isdigit() and len(given) < 16):
        raise Invalid(f"Last-Event-ID: {quote(given)} is no event's id. Send the last one you got, or leave it out.")
    issue_id = ISSUE.parse(query.issue) if query.issue else None
    stream = _stream(call.ctx, int(given) if given else events.last_id(call.ctx.db), issue_id)
    return StreamingResponse(stream, media_type="text/event-stream", headers={"cache-control": "no-store"})


async def _stream(ctx: Context, position: int, issue_id: int | None) -> AsyncIterator[bytes]:
    committed = asyncio.Event()

    def listen(_: Sequence[Change]) -> None:
        committed.set()

    ctx.listeners.append(listen)
    try:
        yield b"retry: 1000\n\n"
        while True:
            committed.clear()
            if not events.first_id(ctx.db) - 1 <= position <= events.last_id(ctx.db):
                position = events.last_id(ctx.db)
                yield _frame(position, "reset", {})
            batch = events.after(ctx.db, position, EVENTS_AT_ONCE)
            for event in batch:
                position = event.id
                if issue_id in (None, event.issue_id):
                    yield _frame(event.id, event.kind, dict(_fields(ctx.db, event)))
                    await anyio.lowlevel.checkpoint()
            if batch:
                await anyio.lowlevel.checkpoint()
            elif ctx.closed:
                return
            else:
                await committed.wait()
    finally:
        ctx.listeners.remove(listen)


def _frame(event_id: int, kind: str, fields: dict[str, Any]) -> bytes:
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event_id, kind.encode(), encode({"type": kind, **fields}))


def _fields(db: Database, event: Event) -> Iterator[tuple[str, object]]:
    yield "at", moment(event.at)
    if event.issue_id:
        yield "issue_id", ISSUE.show(event.issue_id)
    if event.task_id:
        yield "task_id", TASK.show(event.task_id)
    if event.status:
        yield "status", event.status
    if event.task_id and event.first and event.last:
        rows = messages.after(db, event.task_id, event.first - 1, event.last - event.first + 1)
        yield "messages", [message_view(message) for message in rows]
    elif event.first:
        yield f"{event.kind}_id", event.first
