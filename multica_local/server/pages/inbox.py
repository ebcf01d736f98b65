"""The inbox's page."""

from starlette.responses import Response

from multica_local.server.api import inbox as api
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.routing import Call, Routes
from multica_local.work import digest

route = Routes()
ITEMS = 50


class Tray(Rows, frozen=True):
    archived: bool = False


@route("GET", "/inbox")
async def inbox_page(call: Call, query: Tray) -> Response:
    found = await api.list_inbox(call, api.ItemFilter(limit=ITEMS, offset=query.offset, archived=query.archived))
    finished, total = digest.finished(call.ctx), digest.count_finished(call.ctx)
    return page(call, "inbox", query=query, found=found, size=ITEMS, finished=finished, finished_total=total)
