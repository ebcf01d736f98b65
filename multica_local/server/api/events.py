"""The event stream. It reads committed rows, so a slow client costs no memory and misses nothing."""

from collections.abc import AsyncIterable, AsyncIterator
from itertools import takewhile
from math import inf
from typing import Annotated, Any

import anyio.lowlevel
import msgspec
from starlette.responses import Response, StreamingResponse

from multica_local.model.enums import IssueKind
from multica_local.model.errors import Invalid, quote
from multica_local.model.events import Event, MessagesAdded
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.sign_ins import SignIn
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes, encode
from multica_local.server.views.tasks import message_view
from multica_local.store import events, issues, messages
from multica_local.store.database import Database
from multica_local.store.events import StoredEvent
from multica_local.work import sign_ins
from multica_local.work.context import Context
from multica_local.work.requests import Name, RowId

route = Routes()
EVENTS_AT_ONCE = 100
KEEP_ALIVE = 25.0  # seconds; a proxy cuts a stream that is silent for a minute


class EventStream(StreamingResponse):
    """An answer of server-sent events, which neither a cache nor a proxy such as nginx may hold back."""

    def __init__(self, frames: AsyncIterable[bytes]) -> None:
        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        super().__init__(frames, media_type="text/event-stream", headers=headers)


class EventFilter(Schema, frozen=True):
    issue: Name | None = None
    task: Name | None = None
    after: Annotated[RowId | None, about("For a client that cannot send `Last-Event-ID`.")] = None
    brief: Annotated[bool, about("Leaves the messages out of `messages` events.")] = False


@route("GET", "/api/events")
async def stream_events(call: Call, query: EventFilter) -> Response:
    """Stream server-sent events, from now on or from after the `Last-Event-ID` header."""
    last_event_id = call.request.headers.get("last-event-id", "").strip()
    if last_event_id and not (last_event_id.isascii() and last_event_id.isdigit() and len(last_event_id) < 16):
        raise Invalid(
            f"Last-Event-ID: {quote(last_event_id)} is no event's id.",
            "Last-Event-ID",
            hint="Send the last one you got, or leave it out.",
        )
    issue_id = ISSUE.canonical(query.issue) if query.issue else None
    task_id = TASK.parse(query.task) if query.task else None
    after = int(last_event_id) if last_event_id else query.after
    position = events.last_id(call.ctx.db) if after is None else after
    return EventStream(_stream(call.ctx, position, issue_id, task_id, query.brief, call.sign_in))


async def _stream(
    ctx: Context, position: int, issue_id: str | None, task_id: int | None, brief: bool, sign_in: SignIn | None
) -> AsyncIterator[bytes]:
    def time_left() -> float:
        return sign_ins.time_left(ctx, sign_in) if sign_in else inf

    with ctx.events.listening(Event) as committed:
        edits = ctx.settings.outside_edits
        yield b"retry: 1000\n\n"
        while time_left():
            committed.clear()
            if not events.first_id(ctx.db) - 1 <= position <= events.last_id(ctx.db):
                position = events.last_id(ctx.db)
                yield _frame(position, {"type": "reset"})
            if edits != ctx.settings.outside_edits and not (issue_id or task_id):  # reads notice these, and store none
                edits = ctx.settings.outside_edits
                yield _frame(position, {"type": "config", "at": as_datetime(ctx.clock.now())})
            batch = events.after(ctx.db, position, EVENTS_AT_ONCE)
            for stored in takewhile(lambda _: time_left(), batch):
                position, fields = stored.id, msgspec.to_builtins(stored.event)
                if issue_id in (None, fields.get("issue_id")) and task_id in (None, fields.get("task_id")):
                    yield _frame(stored.id, _as_shown(ctx.db, stored, fields, brief))
                    await anyio.lowlevel.checkpoint()
            if batch:
                await anyio.lowlevel.checkpoint()
            elif ctx.events.closed:
                return
            elif sign_in is None:
                await committed.wait()
            else:
                with ctx.clock.move_on_after(min(time_left(), KEEP_ALIVE)) as quiet:
                    await committed.wait()
                if quiet.cancelled_caught:
                    yield b":\n\n"


def _frame(event_id: int, fields: dict[str, Any]) -> bytes:
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event_id, fields["type"].encode(), encode(fields))


def _as_shown(db: Database, stored: StoredEvent, fields: dict[str, Any], brief: bool) -> dict[str, Any]:
    """Turns an event's fields into the stream's: with its time, ids as people see them, and messages in full."""
    fields["at"] = as_datetime(stored.at)
    if (issue_id := fields.pop("issue_id", None)) and (kind := issues.kind_of(db, issue_id)) is not IssueKind.AUTOPILOT:
        fields[f"{kind}_id"] = issue_id
    if "task_id" in fields:
        fields["task_id"] = TASK.show(fields["task_id"])
    if isinstance(event := stored.event, MessagesAdded):
        rows = [] if brief else messages.after(db, event.task_id, event.first - 1, event.last - event.first + 1)
        fields["messages"] = [message_view(message) for message in rows]
        del fields["first"], fields["last"]
    return fields
