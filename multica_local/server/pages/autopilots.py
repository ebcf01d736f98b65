"""The pages that list autopilots and show one."""

from starlette.responses import Response

from multica_local.config.autopilots import Autopilot
from multica_local.model.records import AutopilotState
from multica_local.model.text import fingerprint
from multica_local.model.times import as_datetime
from multica_local.server.api import autopilots as api
from multica_local.server.list_queries import Page
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.routing import Call, Routes
from multica_local.store import autopilots as stored
from multica_local.work.autopilots import why_waiting

route = Routes()
RUNS = 30


@route("GET", "/autopilots")
async def autopilot_list(call: Call) -> Response:
    """Lists the autopilots. It skips the API's views, which work out much that a row does not show."""
    db, configured = call.ctx.db, call.ctx.config.autopilots
    states, statuses = stored.states(db), stored.last_statuses(db, list(configured))
    rows, waiting = [], stored.waiting_counts(db, list(configured))
    for name, autopilot in configured.items():
        state = states.get(name) or AutopilotState(name)
        rows.append((name, autopilot, state, statuses[name], as_datetime(state.next_tick_at), _triggers(autopilot)))
    return page(call, "autopilots", rows=rows, waiting=waiting)


@route("GET", "/autopilots/{name}")
async def autopilot_page(call: Call, name: str, query: Rows) -> Response:
    autopilot = await api.entries.get(call, name)
    runs = (await api.list_autopilot_runs(call, name, Page(limit=RUNS + 1, offset=query.offset)))[::-1]
    known = query.offset + len(runs)
    ctx = call.ctx
    waiting = stored.waiting(ctx.db, autopilot.name, RUNS)
    return page(
        call,
        "autopilot",
        autopilot=autopilot,
        query=query,
        runs=runs[:RUNS],
        pages=(known, RUNS),
        waiting=[(api.run_view(ctx, run), run.event, why_waiting(ctx, run)) for run in waiting],
        address_version=fingerprint(stored.state(ctx.db, autopilot.name).salt),
    )


def _triggers(autopilot: Autopilot) -> str:
    parts = [schedule.in_words] if (schedule := autopilot.schedule()) else []
    if autopilot.watch:
        parts.append(f"On a change to {', '.join(autopilot.patterns)}")
    if autopilot.webhook:
        parts.append("By webhook")
    return " · ".join(parts) or "By hand only"
