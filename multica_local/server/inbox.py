from datetime import datetime

from msgspec import Struct

from multica_local.model.ids import ISSUE, TASK
from multica_local.model.records import InboxItem
from multica_local.server.routing import Call, Routes
from multica_local.server.views import Page, moment

route = Routes()


class ItemView(Struct):
    id: int
    kind: str
    issue_id: str
    task_id: str | None
    title: str
    body: str
    created_at: datetime


class ItemList(Struct):
    items: list[ItemView]
    total: int


@route("GET", "/api/inbox")
async def list_inbox(call: Call, query: Page) -> ItemList:
    """List what needs a person, newest first."""
    found, total = call.ctx.db.page(InboxItem, "inbox", {}, query.limit, query.offset)
    return ItemList([_view(item) for item in found], total)


def _view(item: InboxItem) -> ItemView:
    issue_id, task_id = ISSUE.show(item.issue_id), TASK.show_if_any(item.task_id)
    return ItemView(item.id, item.kind, issue_id, task_id, item.title, item.body, moment(item.created_at))
