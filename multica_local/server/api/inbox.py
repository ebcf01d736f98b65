"""Routes for the inbox."""

from typing import Annotated

from msgspec import Meta, Struct

from multica_local.model.validation import Schema, about
from multica_local.server.list_queries import Page
from multica_local.server.routing import Call, Routes
from multica_local.server.views.tasks import TaskView, task_view
from multica_local.store import inbox as stored
from multica_local.store import tasks
from multica_local.work import inbox, transactions
from multica_local.work.inbox import ItemView, item_view, item_views
from multica_local.work.requests import RowId

route = Routes()
Ids = Annotated[list[RowId], Meta(max_length=10_000)]


class ItemFilter(Page, frozen=True):
    archived: bool = False
    unread: bool = False


class ItemList(Struct):
    items: list[ItemView]
    total: int
    unread: int


class Choice(Schema, frozen=True):
    ids: Annotated[Ids | None, about("All the items, if it is left out.")] = None


class Marked(Struct):
    count: int


class Retried(Struct):
    tasks: list[TaskView]
    refusals: list[str]


@route("GET", "/api/inbox")
async def list_inbox(call: Call, query: ItemFilter) -> ItemList:
    """List what needs a person, newest first."""
    found, total = stored.page(call.ctx.db, query.archived, query.unread, query.limit, query.offset)
    return ItemList(item_views(call.ctx, found), total, stored.count_unread(call.ctx.db))


@route("GET", "/api/inbox/items/{item_id}")
async def get_inbox_item(call: Call, item_id: int) -> ItemView:
    """Read one item."""
    return item_view(call.ctx, stored.get(call.ctx.db, item_id))


@route("POST", "/api/inbox/read")
async def mark_read(call: Call, body: Choice) -> Marked:
    """Mark items as read."""
    return Marked(await transactions.commit(call.ctx, inbox.mark, body.ids, False))


@route("POST", "/api/inbox/archive")
async def archive(call: Call, body: Choice) -> Marked:
    """Take items off the list."""
    return Marked(await transactions.commit(call.ctx, inbox.mark, body.ids, True))


@route("POST", "/api/inbox/retry-all", 202)
async def retry_all(call: Call) -> Retried:
    """Retry each failed task on the list, and archive its item."""
    retried, refusals = await transactions.commit(call.ctx, inbox.retry_all)
    return Retried([task_view(call.ctx, tasks.get(call.ctx.db, task.id)) for task in retried], refusals)
