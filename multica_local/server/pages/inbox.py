"""The inbox's page."""

from starlette.responses import Response

from multica_local.model.enums import InboxKind
from multica_local.model.ids import TASK
from multica_local.server.api import inbox as api
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.routing import Call, Routes
from multica_local.server.views.tasks import task_views
from multica_local.store import tasks
from multica_local.work import digest

route = Routes()
ITEMS = 50


class InboxQuery(Rows, frozen=True):
    archived: bool = False


@route("GET", "/inbox")
async def inbox_page(call: Call, query: InboxQuery) -> Response:
    found = await api.list_inbox(call, api.ItemFilter(limit=ITEMS, offset=query.offset, archived=query.archived))
    finished, total = digest.finished(call.ctx), digest.count_finished(call.ctx)
    failed = {item.task_id for item in found.items if item.kind is InboxKind.TASK_FAILED and item.task_id}
    views = task_views(call.ctx, [tasks.get(call.ctx.db, TASK.parse(task_id)) for task_id in sorted(failed)])
    retryable = {task.id: task for task in views if task.worth_retrying}
    return page(
        call,
        "inbox",
        query=query,
        retryable=retryable,
        found=found,
        size=ITEMS,
        finished=finished,
        finished_total=total,
    )
