from starlette.responses import Response

from multica_local.server import inbox as api
from multica_local.server.pages.rendering import page
from multica_local.server.pages.tasks import Rows
from multica_local.server.routing import Call, Routes

route = Routes()
ITEMS = 50


class Tray(Rows, frozen=True):
    archived: bool = False


@route("GET", "/inbox")
async def inbox_page(call: Call, query: Tray) -> Response:
    found = await api.list_inbox(call, api.ItemFilter(limit=ITEMS, offset=query.offset, archived=query.archived))
    return page(call, "inbox", query=query, found=found, size=ITEMS)
