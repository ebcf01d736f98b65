from starlette.responses import Response

from multica_local.server.api import autopilots as api
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.routing import Call, Routes
from multica_local.server.views import Page

route = Routes()
RUNS = 30


@route("GET", "/autopilots")
async def autopilot_list(call: Call) -> Response:
    return page(call, "autopilots", autopilots=await api.entries.every(call))


@route("GET", "/autopilots/{name}")
async def autopilot_page(call: Call, name: str, query: Rows) -> Response:
    autopilot = await api.entries.get(call, name)
    runs = (await api.list_autopilot_runs(call, name, Page(limit=RUNS + 1, offset=query.offset)))[::-1]
    known = query.offset + len(runs)
    return page(call, "autopilot", autopilot=autopilot, query=query, runs=runs[:RUNS], pages=(known, RUNS))
