"""Routes for usage limits and subscriptions' windows."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from multica_local.model.ids import TASK
from multica_local.model.times import as_datetime
from multica_local.model.usage_limits import Cooldown, CooldownCause
from multica_local.model.validation import Schema
from multica_local.server.routing import Call, Routes
from multica_local.store import cooldowns
from multica_local.work import transactions, usage_limits
from multica_local.work.context import Context
from multica_local.work.requests import Name

route = Routes()


class LimitView(Struct, kw_only=True):
    tool: str
    account: str | None
    model: str | None
    label: str  # those three, for people
    cause: CooldownCause
    agents: list[str]
    resets_at: datetime
    task_id: str


class WindowView(Struct, kw_only=True):
    """How much of a subscription's window was used at `seen_at`, when the run `task_id` told."""

    tool: str
    account: str | None
    model: str | None
    label: str
    name: str
    used_percent: float
    resets_at: datetime
    seen_at: datetime
    task_id: str
    agents: dict[str, int | None]  # those that use it, each with its `window_percent`


class Lift(Schema, frozen=True):
    tool: Name | None = None
    account: Name | None = None
    model: Name | None = None


def limit_views(limits: Mapping[Cooldown, list[str]]) -> list[LimitView]:
    return [
        LimitView(
            tool=limit.tool,
            account=limit.account or None,
            model=limit.model or None,
            label=usage_limits.label(limit),
            cause=limit.cause,
            agents=agents,
            resets_at=as_datetime(limit.until),
            task_id=TASK.show(limit.task_id),
        )
        for limit, agents in limits.items()
    ]


def window_views(ctx: Context) -> list[WindowView]:
    return [
        WindowView(
            tool=window.tool,
            account=window.account or None,
            model=window.model or None,
            label=usage_limits.label(window),
            name=window.name,
            used_percent=window.percent,
            resets_at=as_datetime(window.resets_at),
            seen_at=as_datetime(window.seen_at),
            task_id=TASK.show(window.task_id),
            agents={
                name: agent.budget.window_percent
                for name, agent in ctx.config.agents.items()
                if usage_limits.applies(window, name, agent)
            },
        )
        for window in cooldowns.windows(ctx.db)
    ]


@route("POST", "/api/runtime/lift")
async def lift_limits(call: Call, body: Lift) -> list[LimitView]:
    """Let agents that a usage limit holds start before its reset time: of one `tool`, `account` or `model`, or all."""
    return limit_views(await transactions.commit(call.ctx, usage_limits.lift, body.tool, body.account, body.model))
