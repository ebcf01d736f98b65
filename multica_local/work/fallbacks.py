"""Who runs an agent's tasks while a usage limit holds it, and whether a task that met one goes on.

A waiting task always belongs to the agent that was asked for. Only its claim gives it to a stand-in, so whoever is
free first gets it, and a retry is the first agent's again.
"""

from collections.abc import Iterator

from multica_local.model.enums import InboxKind, OnLimit, Trigger
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Task
from multica_local.model.text import rfc3339
from multica_local.model.usage_limits import Cooldown, CooldownCause
from multica_local.model.workspaces import Workspace
from multica_local.store import comments, cooldowns, inbox, tasks
from multica_local.work import usage_limits
from multica_local.work.budgets import over_budget, why_limited
from multica_local.work.context import Context

BRIEF_WAIT = 300.0  # a rate limit that ends within this is not worth a new session
PASSED_OVER_FOR = 3600.0
MOST_WAITS = 20  # in a row, since a service may name a near reset time for ever
# These would fail each task that a stand-in is given, where the first agent only has to wait.
UNUSABLE = (
    Reason.PROVIDER_QUOTA_LIMIT,
    Reason.PROVIDER_AUTH_OR_ACCESS,
    Reason.MISSING_CONFIG,
    Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE,
    Reason.RUNTIME_MISSING_EXECUTABLE,
    Reason.RUNTIME_VERSION_UNSUPPORTED,
)


def free_agent(ctx: Context, name: str) -> str | None:
    """The agent that may run this agent's tasks now, slots aside: itself, or its first fallback that is not held."""
    if over_budget(ctx, name):  # a cap of the user's own is not to be got round
        return None
    for other in _choices(ctx, name) or [name]:
        hold = usage_limits.hold_of(ctx, other)
        if hold and other == name and _is_brief(ctx, hold):
            return None
        if not hold and (other == name or not over_budget(ctx, other)):
            return other
    return None


def why_none_is_free(ctx: Context, name: str) -> str | None:
    if free_agent(ctx, name):
        return None
    causes = (why_limited(ctx, it) for it in (name, *_choices(ctx, name)))
    return " ".join(dict.fromkeys(filter(None, causes)))


def hand_over(ctx: Context, task: Task, workspace: Workspace, stand_in: str) -> Task:
    """Gives a task that was just claimed to a stand-in. Its issue is told, unless the stand-in had the work already."""
    others = (it for it in tasks.in_workspace(ctx.db, workspace) if it.dispatched_at and it.id != task.id)
    earlier_runners = [it.agent for it in others if it.asked_agent == task.agent]
    if earlier_runners[-1:] != [stand_in]:
        hold = usage_limits.hold_of(ctx, task.agent)
        why = f"is held until {rfc3339(hold.until)}" if hold else "is passed over for now"
        comments.add_system(ctx.db, task.issue_id, f"{stand_in} takes over from {task.agent}, which {why}.", task.id)
    return tasks.update(ctx.db, task, agent=stand_in, stands_in_for=task.agent)


def pass_over_if_unusable(ctx: Context, ended: Task) -> None:
    """Keeps further work from a stand-in that cannot work, or from an agent with fallbacks whose balance is spent."""
    agent = ctx.config.agents.get(ended.agent)
    if not (agent and _shows_unusable(ctx, ended)):
        return
    hold = usage_limits.hold_of(ctx, ended.asked_agent)
    until = max(ctx.db.now + PASSED_OVER_FOR, hold.until if hold else 0)
    cooldown = Cooldown(*usage_limits.alone(ended.agent, agent), "", CooldownCause.UNUSABLE, until, ended.id)
    cooldowns.add(ctx.db, cooldown)
    inbox.add(ctx.db, InboxKind.USAGE_LIMIT, f"Agent {ended.agent}", why_passed_over(ctx, ended.agent) or "")


def why_passed_over(ctx: Context, name: str) -> str | None:
    for cooldown in usage_limits.stored_for(ctx, name, CooldownCause.UNUSABLE):
        reason = tasks.get(ctx.db, cooldown.task_id).failure_reason
        return (
            f"{name} failed {TASK.show(cooldown.task_id)} with `{reason}`, so work that has another agent passes it "
            f"over until {rfc3339(cooldown.until)}. Once that is mended, {usage_limits.how_to_lift(cooldown)}."
        )
    return None


def is_queued_again(ctx: Context, failed: Task) -> bool:
    """Whether a task that met a limit, or that a stand-in could not run, is queued again without using an attempt."""
    name = failed.asked_agent
    met_limit = failed.resets_at and failed.failure_reason is not Reason.AGENT_BLOCKED
    if name not in ctx.config.agents or not (met_limit or _shows_unusable(ctx, failed)):
        return False
    if sum(1 for _ in _waits_before(ctx, failed)) >= MOST_WAITS or not (met_limit or _choices(ctx, name)):
        return False
    if failed.is_case:  # it has no stand-in, and nobody would retry it
        return bool(met_limit)
    would_wait = ctx.config.agents[name].on_limit is OnLimit.WAIT
    if not failed.admits_stand_in:
        return bool(met_limit and would_wait)
    return would_wait or free_agent(ctx, name) is not None


def _choices(ctx: Context, name: str) -> list[str]:
    """The agent and its fallbacks, less those that are passed over."""
    fallback = ctx.config.agents[name].fallback
    if not fallback:
        return [name]
    return [it for it in (name, *fallback) if not usage_limits.stored_for(ctx, it, CooldownCause.UNUSABLE)]


def _shows_unusable(ctx: Context, ended: Task) -> bool:
    asked = ctx.config.agents.get(ended.asked_agent)
    reasons = UNUSABLE if ended.stands_in_for else (Reason.PROVIDER_QUOTA_LIMIT,)
    return bool(asked and asked.fallback and ended.failure_reason in reasons and not ended.resets_at)


def _is_brief(ctx: Context, hold: Cooldown) -> bool:
    task = tasks.get(ctx.db, hold.task_id)
    is_rate_limit = hold.cause is CooldownCause.LIMIT and task.failure_reason is Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT
    return is_rate_limit and hold.until - (task.completed_at or 0) <= BRIEF_WAIT


def _waits_before(ctx: Context, task: Task) -> Iterator[Task]:
    while task.trigger is Trigger.AUTO_RETRY and task.parent_task_id:
        task = tasks.get(ctx.db, task.parent_task_id)
        if not task.resets_at:
            return
        yield task
