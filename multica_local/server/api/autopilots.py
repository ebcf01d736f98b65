"""Routes for autopilots, their firings and their webhooks."""

from datetime import datetime
from itertools import islice
from typing import Annotated

from msgspec import Struct
from starlette.responses import Response

from multica_local.config.schema import plain_data
from multica_local.model.enums import AutopilotMode, FiringSource, FiringStatus, IssueKind
from multica_local.model.events import (
    FiringMoved,
)
from multica_local.model.ids import TASK
from multica_local.model.records import Firing
from multica_local.model.times import as_datetime
from multica_local.server.api.config_entries import Entries, Values, Version
from multica_local.server.list_queries import Page
from multica_local.server.openapi import like
from multica_local.server.routing import Call, Routes, json_response, read_body
from multica_local.store import autopilots as stored
from multica_local.store import issues
from multica_local.triggers import webhook
from multica_local.work import autopilots, config_edits, transactions
from multica_local.work.config_edits import AUTOPILOTS, known
from multica_local.work.context import Context

route = Routes()
TIMES_SHOWN = 3


class RunView(Struct, kw_only=True):
    """One firing of an autopilot. For a skipped one, `failure_reason` is the cause in words."""

    id: int
    autopilot: str
    source: FiringSource
    status: FiringStatus
    issue_id: str | None
    task_id: str | None
    failure_reason: str | None
    error: str | None
    scheduled_at: datetime | None
    created_at: datetime
    completed_at: datetime | None


class AutopilotView(Struct, kw_only=True):
    name: str
    assignee: str
    project: str | None
    mode: AutopilotMode
    paused: bool
    schedule: str | None
    next_times: list[datetime]
    watch: tuple[str, ...]
    watching: bool
    webhook_url: str | None
    problem: str | None
    waiting: int
    last_run: RunView | None
    settings: Annotated[Values, like("Autopilot")]
    version: Version


def run_view(ctx: Context, run: Firing) -> RunView:
    is_issue = run.issue_id and issues.kind_of(ctx.db, run.issue_id) is IssueKind.ISSUE
    return RunView(
        id=run.id,
        autopilot=run.autopilot,
        source=run.source,
        status=run.status,
        issue_id=run.issue_id if is_issue else None,
        task_id=TASK.show_if_any(run.task_id),
        failure_reason=run.failure_reason,
        error=run.detail,
        scheduled_at=as_datetime(run.scheduled_at),
        created_at=as_datetime(run.created_at),
        completed_at=as_datetime(run.completed_at),
    )


def _view(call: Call, name: str) -> AutopilotView:
    ctx = call.ctx
    autopilot, state = ctx.config.autopilots[name], stored.state(ctx.db, name)
    schedule, last = autopilot.schedule(), stored.history(ctx.db, name, 1, 0)
    address = f"{ctx.runtime.url}/webhooks/{webhook.address(ctx, name, call.guard.owner_token)}"
    return AutopilotView(
        name=name,
        assignee=autopilot.assignee,
        project=autopilot.project,
        mode=autopilot.mode,
        paused=state.paused,
        schedule=schedule.in_words if schedule else None,
        next_times=[as_datetime(at) for at in islice(schedule.after(ctx.clock.now()), TIMES_SHOWN)] if schedule else [],
        watch=autopilot.patterns,
        watching=bool(state.watching and not state.problem),
        webhook_url=address if autopilot.webhook else None,
        problem=state.problem,
        waiting=stored.count(ctx.db, name, FiringStatus.WAITING),
        last_run=run_view(ctx, last[0]) if last else None,
        settings=plain_data(autopilot.without_secrets()),
        version=config_edits.version(ctx, AUTOPILOTS, name),
    )


entries = Entries(route, AUTOPILOTS, _view, "A run under way goes on.")


@route("POST", "/api/autopilots/{name}/trigger")
async def trigger_autopilot(call: Call, name: str) -> RunView:
    """Fire an autopilot by hand. The answer comes once its `when` command has had its say."""
    ctx = call.ctx
    with ctx.events.listening(FiringMoved) as moved:
        run = await transactions.commit(ctx, autopilots.fire_by_hand, known(ctx, AUTOPILOTS, name))
        while run.status is FiringStatus.WAITING and not ctx.events.closed:
            await moved.wait()
            moved.clear()
            run = stored.get_run(ctx.db, run.id)
    return run_view(ctx, run)


@route("POST", "/api/autopilots/{name}/pause")
async def pause_autopilot(call: Call, name: str) -> AutopilotView:
    """Keep an autopilot's triggers from firing it."""
    await transactions.commit(call.ctx, autopilots.set_paused, known(call.ctx, AUTOPILOTS, name), True)
    return await entries.get(call, name)


@route("POST", "/api/autopilots/{name}/resume")
async def resume_autopilot(call: Call, name: str) -> AutopilotView:
    """Let its triggers fire it again, with a clean count of failures."""
    await transactions.commit(call.ctx, autopilots.set_paused, known(call.ctx, AUTOPILOTS, name), False)
    return await entries.get(call, name)


@route("POST", "/api/autopilots/{name}/rotate")
async def rotate_webhook(call: Call, name: str) -> AutopilotView:
    """Give its webhook a new address. The old one stops working."""
    await transactions.commit(call.ctx, webhook.rotate, known(call.ctx, AUTOPILOTS, name))
    return await entries.get(call, name)


@route("GET", "/api/autopilots/{name}/runs")
async def list_autopilot_runs(call: Call, name: str, query: Page) -> list[RunView]:
    """List an autopilot's latest firings, oldest first. `offset` counts back from the newest."""
    runs = stored.history(call.ctx.db, known(call.ctx, AUTOPILOTS, name), query.limit, query.offset)
    return [run_view(call.ctx, run) for run in reversed(runs)]


@route("POST", "/webhooks/{name}", public=True)
async def receive_webhook(call: Call, name: str) -> Annotated[Response, webhook.Receipt]:
    """Deliver any JSON to an autopilot. `name` is the secret end of its `webhook_url`, and no token is needed."""
    autopilot = webhook.addressed(call.ctx, name, call.guard.owner_token)  # first, so that no stranger's body is kept
    body = await read_body(call.request, webhook.MAX_PAYLOAD)
    return json_response(await transactions.commit(call.ctx, webhook.deliver, autopilot, call.request.headers, body))
