"""Routes for the server's status, and for pausing, resuming and stopping it."""

import os
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from multica_local import __version__
from multica_local.model.enums import TaskStatus
from multica_local.model.ids import TASK
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema
from multica_local.runtime.agent_warnings import warnings_for
from multica_local.runtime.preview import Preview, preview
from multica_local.server.api.usage_limits import LimitView, WindowView, limit_views, window_views
from multica_local.server.routing import Call, Routes
from multica_local.store import autopilots, inbox, issues, leases, run_locks, runtime, tasks
from multica_local.store.database_file import trouble
from multica_local.store.disk_use import DiskMeter, DiskUse
from multica_local.work import budgets, digest, fallbacks, heartbeat, transactions, usage_limits
from multica_local.work.agent_offers import is_in_use, no_agent_notice
from multica_local.work.context import Context
from multica_local.work.leases import describe
from multica_local.work.requests import Name, NewIssue

route = Routes()


class Holder(Struct):
    """A task that holds a directory. `issue_id` may also be a chat's or an autopilot run's."""

    task_id: str
    issue_id: str
    agent: str
    directory: str


class RuntimeView(Struct, kw_only=True):
    state: Literal["online", "paused", "stopping"]
    version: str
    url: str
    pid: int
    home: str
    config: str
    heartbeat_at: datetime | None
    slots: int
    holders: list[Holder]
    limits: list[LimitView]
    windows: list[WindowView]
    tasks: dict[TaskStatus, int]
    waiting_issues: int  # those whose start waits for a predecessor, and which so have no task yet
    unread: int
    agents: list[str]
    notices: list[str]


class StatusView(RuntimeView, kw_only=True):
    disk: DiskUse
    finished: list[digest.Finished]  # since the last look: the newest 20
    finished_total: int  # counted up to 1,000


class Look(Schema, frozen=True):
    through: Name | None = None  # the newest finished task that was shown


class Stop(Schema, frozen=True):
    drain: bool = False


def config_notice(ctx: Context) -> str | None:
    return ctx.settings.problem and f"{ctx.settings.problem} The last good configuration stays in force."


def _notices(ctx: Context) -> list[str]:
    found = [text for name in ctx.config.agents for text in warnings_for(ctx, name) if is_in_use(ctx, name)]
    found += filter(None, (budgets.why_limited(ctx, name) for name in ctx.config.agents))
    found += filter(None, (fallbacks.why_passed_over(ctx, name) for name in ctx.config.agents))
    found += (
        f"Autopilot {name}: {state.problem}"
        for name, state in autopilots.states(ctx.db).items()
        if state.problem and name in ctx.config.autopilots
    )
    found += (f"{lease.lock[:-1]} is held by {describe(lease)}." for lease in leases.current(ctx.db))
    if fault := ctx.db.flusher.fault:
        found.append(
            f"{trouble('flush', ctx.home.database, fault)} Until then, a power cut may lose the latest changes."
        )
    if not ctx.config.agents:
        found.append(no_agent_notice(ctx))
    found += filter(None, [config_notice(ctx)])
    if runtime.is_paused(ctx.db):
        found.append("The runtime is paused. Resume on the Queue page or `multica-local runtime resume` starts it.")
    return list(dict.fromkeys(found))


def runtime_view(ctx: Context) -> RuntimeView:
    return RuntimeView(
        state="stopping" if ctx.runtime.draining else "paused" if runtime.is_paused(ctx.db) else "online",
        version=__version__,
        url=ctx.runtime.url,
        pid=os.getpid(),
        home=str(ctx.home.root),
        config=str(ctx.settings.path),
        heartbeat_at=as_datetime(runtime.heartbeat_at(ctx.db) or None),
        slots=ctx.limits.max_concurrent_tasks,
        holders=[
            Holder(TASK.show(run_lock.task_id), run_lock.issue_id, run_lock.agent, run_lock.lock[:-1])
            for run_lock in run_locks.current(ctx.db)
        ],
        limits=limit_views(usage_limits.every(ctx)),
        windows=window_views(ctx),
        tasks=tasks.count_active(ctx.db),
        waiting_issues=issues.count_pending(ctx.db),
        unread=inbox.count_unread(ctx.db),
        agents=list(ctx.config.agents),
        notices=_notices(ctx),
    )


def status_view(ctx: Context, disk: DiskMeter) -> StatusView:
    return StatusView(
        **asdict(runtime_view(ctx)),
        disk=disk.use(),
        finished=digest.finished(ctx),
        finished_total=digest.count_finished(ctx),
    )


@route("GET", "/api/status")
async def get_status(call: Call) -> StatusView:
    """Read what is running, how much is waiting, and what is amiss."""
    return status_view(call.ctx, call.disk)


@route("POST", "/api/status/look")
async def mark_looked(call: Call, body: Look) -> StatusView:
    """Take what has been seen off `finished`: all of it, or up to the task named in `through`."""
    await transactions.commit(call.ctx, digest.look, TASK.parse(body.through) if body.through else None)
    return await get_status(call)


@route("POST", "/api/runtime/pause")
async def pause_runtime(call: Call) -> StatusView:
    """Start no more tasks, also after a restart. Runs go on."""
    await transactions.commit(call.ctx, heartbeat.set_paused, True)
    return await get_status(call)


@route("POST", "/api/runtime/resume")
async def resume_runtime(call: Call) -> StatusView:
    """Start tasks again."""
    await transactions.commit(call.ctx, heartbeat.set_paused, False)
    return await get_status(call)


@route("POST", "/api/runtime/stop", 202)
async def stop_runtime(call: Call, body: Stop) -> StatusView:
    """Stop the server. With `drain`, its runs finish first."""
    call.dispatcher.stop(body.drain)
    return await get_status(call)


@route("POST", "/api/preview")
async def preview_issue(call: Call, body: NewIssue) -> Preview:
    """Show the command line and prompt that this issue would get. Nothing is created."""
    return await preview(call.ctx, call.dispatcher.server_env, body)
