"""Budgets: the caps on what an agent spends in a day and in a run."""

from datetime import date, timedelta

from multica_local.config.schema import NO_BUDGET, Agent
from multica_local.model.enums import InboxKind, TaskStatus
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Task, Usage
from multica_local.model.text import rfc3339
from multica_local.model.times import start_of
from multica_local.model.usage_limits import Cooldown, CooldownCause
from multica_local.providers.registry import provider_of
from multica_local.store import cooldowns, inbox, usage
from multica_local.work import usage_limits
from multica_local.work.context import Context

NO_PRICES = "tokens and no cost, so the model's prices are unknown and a cap in dollars cannot be kept"
GIVE_PRICES = "Cap its tokens instead, or give the tool the model's prices."
DOLLARS_PER_TOKEN = 25e-6
"""For an agent that has never had a cost: about what the dearest models take, reads from the cache included."""


def account_for(ctx: Context, task: Task) -> None:
    """Holds an agent whose cap in dollars this finished task could not keep, and tells the inbox of a spent budget."""
    agent = ctx.config.agents.get(task.agent)
    if agent and lacks_prices(agent, task.usage, task.status is TaskStatus.COMPLETED):
        about = usage_limits.alone(task.agent, agent)
        cooldowns.add(ctx.db, Cooldown(*about, "", CooldownCause.NO_PRICES, _next_midnight(ctx.db.now), task.id))
    if agent and task.started_at and not task.is_case and (notice := over_budget(ctx, task.agent)):
        inbox.add(ctx.db, InboxKind.BUDGET, f"Agent {task.agent}", notice)


def lift_expired(ctx: Context) -> None:
    """Ends the cooldowns that are over, and those for want of prices that no longer matter."""
    usage_limits.lift_expired(ctx)
    for cooldown in (found for found in cooldowns.current(ctx.db) if found.cause is CooldownCause.NO_PRICES):
        agent = ctx.config.agents.get(cooldown.tool.partition(":")[2])
        if agent and not _caps_dollars(agent):
            cooldowns.delete(ctx.db, cooldown)


def next_limit_reset(ctx: Context) -> float | None:
    times = [*usage_limits.reset_times(ctx)]
    if any(agent.budget != NO_BUDGET for agent in ctx.config.agents.values()):
        times.append(_next_midnight(ctx.clock.now()))
    return min(times, default=None)


def why_limited(ctx: Context, name: str) -> str | None:
    return usage_limits.why_held(ctx, name) or over_budget(ctx, name)


def over_budget(ctx: Context, name: str) -> str | None:
    agent, now = ctx.config.agents[name], ctx.clock.now()
    budget = agent.budget
    if budget == NO_BUDGET:
        return None
    for cooldown in usage_limits.stored_for(ctx, name, CooldownCause.NO_PRICES) if _caps_dollars(agent) else ():
        return (
            f"{name} waits until {rfc3339(cooldown.until)}: {TASK.show(cooldown.task_id)} reported {NO_PRICES}. "
            f"{GIVE_PRICES} To try again, {usage_limits.how_to_lift(cooldown)}."
        )
    runs, tokens, dollars = usage.spent_today(ctx.db, name, now)
    if budget.dollars_per_day and (uncosted := usage.uncosted_tokens(ctx.db, name, start_of(date.fromtimestamp(now)))):
        dollars += uncosted * (usage.dollars_per_token(ctx.db, name) or DOLLARS_PER_TOKEN)
    caps = {"runs": budget.runs_per_day, "tokens": budget.tokens_per_day, "dollars": budget.dollars_per_day}
    for (unit, cap), spent in zip(caps.items(), (runs, tokens, dollars), strict=True):
        if cap and spent >= cap - 1e-9:  # a sum of cents may fall a hair short
            renewal = rfc3339(_next_midnight(now))
            return f"{name} has reached its budget of {cap:,} {unit} a day, which renews at {renewal}."
    return None


def over_run_cap(agent: Agent, used: Usage | None) -> Outcome | None:
    budget = agent.budget
    if used and lacks_prices(agent, used, completed=False):
        return Outcome(Reason.BUDGET_EXCEEDED, f"The tool reported {NO_PRICES}. {GIVE_PRICES}")
    if used and budget.tokens_per_run and used.counted_tokens > budget.tokens_per_run:
        return Outcome(Reason.BUDGET_EXCEEDED, f"The run passed its cap of {budget.tokens_per_run:,} tokens.")
    if used and budget.dollars_per_run and (used.cost_usd or 0) > budget.dollars_per_run:
        return Outcome(Reason.BUDGET_EXCEEDED, f"The run passed its cap of ${budget.dollars_per_run:,}.")
    return None


def _caps_dollars(agent: Agent) -> bool:
    return bool(agent.budget.dollars_per_day or agent.budget.dollars_per_run)


def lacks_prices(agent: Agent, used: Usage, completed: bool) -> bool:
    uncounted = _caps_dollars(agent) and used.counted_tokens > 0 and used.cost_usd is None
    return uncounted and (completed or not provider_of(agent.provider).tells_cost_last)


def _next_midnight(now: float) -> float:
    return start_of(date.fromtimestamp(now) + timedelta(1))
