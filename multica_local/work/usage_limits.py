"""Which agents a usage limit or a reserve holds back, and until when."""

import shlex
from collections.abc import Iterator, Sequence

from multica_local.config.schema import Agent
from multica_local.model.enums import InboxKind, OnLimit
from multica_local.model.errors import NotFound, quote
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.text import rfc3339
from multica_local.model.usage_limits import DEFAULT_MODEL, Cooldown, CooldownCause, Window, WindowReport, covers
from multica_local.providers.registry import provider_of
from multica_local.store import cooldowns, inbox
from multica_local.work.context import Context

OVERDUE_WAIT = 60.0
"""For a limit whose reset time has passed by our clock, and evidently not by the provider's."""
# An agent that was passed over keeps its item, since its balance or its login still needs mending.
ITEM_KINDS = {CooldownCause.LIMIT: InboxKind.USAGE_LIMIT, CooldownCause.RESERVE: InboxKind.BUDGET}


def alone(name: str, agent: Agent) -> tuple[str, str]:
    """The tool and account of a cooldown that is about only this agent."""
    return f"{agent.provider}:{name}", ""


def account_of(name: str, agent: Agent) -> tuple[str, str]:
    """The tool and account whose limits an agent shares. The user's own program shares only a named account's."""
    if agent.account or provider_of(agent.provider).program:
        return agent.provider, (agent.account or "").casefold()
    return alone(name, agent)


def applies(found: Cooldown | Window, name: str, agent: Agent) -> bool:
    is_its_own = (found.tool, found.account) in (account_of(name, agent), alone(name, agent))
    return is_its_own and covers(found.model, agent.model)


def stored_for(ctx: Context, name: str, cause: CooldownCause) -> list[Cooldown]:
    agent = ctx.config.agents[name]
    return [found for found in cooldowns.current(ctx.db) if found.cause is cause and applies(found, name, agent)]


def hold_of(ctx: Context, name: str) -> Cooldown | None:
    """The limit or reserve that holds the agent back for longest, if any does."""
    holds = [*stored_for(ctx, name, CooldownCause.LIMIT), *map(_as_reserve, _windows_past_share(ctx, name))]
    return max(holds, key=lambda hold: hold.until, default=None)


def every(ctx: Context) -> dict[Cooldown, list[str]]:
    """Each cooldown and reserve, with the agents that it is about."""
    agents = ctx.config.agents
    found = {it: [name for name in agents if applies(it, name, agents[name])] for it in cooldowns.current(ctx.db)}
    for name in agents:
        for window in _windows_past_share(ctx, name):
            found.setdefault(_as_reserve(window), []).append(name)
    return found


def why_held(ctx: Context, name: str) -> str | None:
    if (hold := hold_of(ctx, name)) is None:
        return None
    if hold.cause is CooldownCause.LIMIT:
        return (
            f"{label(hold)} hit a usage limit in {TASK.show(hold.task_id)}, which resets at {rfc3339(hold.until)}. "
            f"To try sooner, {how_to_lift(hold)}."
        )
    window = max(_windows_past_share(ctx, name), key=lambda window: window.resets_at)
    return (
        f"{name} waits until {rfc3339(hold.until)}: {window.percent:.0f}% of the {window.name} window of {label(hold)} "
        f"is used, and its `window_percent` is {ctx.config.agents[name].budget.window_percent}. To go on, raise that."
    )


def label(found: Cooldown | Window) -> str:
    """Names what is held or counted, such as `claude (account work, model opus)`."""
    parts = [f"{key} {value}" for key, value in _narrowing(found)]
    return f"{found.tool} ({', '.join(parts)})" if parts else found.tool


def how_to_lift(cooldown: Cooldown) -> str:
    options = [word for key, value in _narrowing(cooldown) for word in (f"--{key}", value)]
    return f"use Lift on the Queue page, or `multica-local runtime lift {shlex.join([cooldown.tool, *options])}`"


def start_cooldown(ctx: Context, task: Task, resets_at: float, model: str | None) -> None:
    """Holds the account of a task that met a limit. `model` is as in `Outcome.limited_model`."""
    if (agent := ctx.config.agents.get(task.agent)) is None:
        return
    until = resets_at if resets_at > ctx.db.now else ctx.db.now + OVERDUE_WAIT
    named, own = (model or "").casefold(), (agent.model or DEFAULT_MODEL).casefold()
    models = {named} if named or model is None else {own}
    if not covers(named, agent.model):  # its tool chose that model by itself, and would again
        models.add(own)
    for held in sorted(models):
        cooldowns.add(ctx.db, Cooldown(*account_of(task.agent, agent), held, CooldownCause.LIMIT, until, task.id))
    is_waited_out = agent.on_limit is OnLimit.WAIT or agent.fallback  # or else the failure's own item says it
    if is_waited_out and not task.is_case:
        inbox.add(ctx.db, InboxKind.USAGE_LIMIT, f"Agent {task.agent}", why_held(ctx, task.agent) or "")


def save_windows(ctx: Context, task: Task, reports: Sequence[WindowReport]) -> None:
    """Stores what a run tells of its account's windows, and tells the inbox of each agent that this holds back."""
    if (agent := ctx.config.agents.get(task.agent)) is None:
        return
    were_free = [name for name in ctx.config.agents if not _windows_past_share(ctx, name)]
    for report in reports:
        about = (*account_of(task.agent, agent), report.name, report.model.casefold())
        resets_at = report.resets + (ctx.db.now if report.is_relative else 0)
        cooldowns.save_window(ctx.db, Window(*about, report.percent, resets_at, ctx.db.now, task.id))
    for name in (name for name in were_free if _windows_past_share(ctx, name) and not task.is_case):
        inbox.add(ctx.db, InboxKind.BUDGET, f"Agent {name}", why_held(ctx, name) or "")


def lift(ctx: Context, tool: str | None, account: str | None, model: str | None) -> dict[Cooldown, list[str]]:
    """Ends the cooldowns that match what is given. A reserve's window is forgotten, until a run tells it again."""

    def matches(found: Cooldown) -> bool:
        pairs = ((tool, found.tool), (account, found.account), (model, found.model))
        return all(wanted is None or wanted.casefold() == actual.casefold() for wanted, actual in pairs)

    lifted = {found: agents for found, agents in every(ctx).items() if matches(found)}
    if not lifted and (asked := " ".join(filter(None, (tool, account, model)))):
        fix = "The Queue page and `multica-local status` show those that do."
        raise NotFound(f"No usage limit holds {quote(asked)}.", "tool", hint=fix)
    for cooldown in lifted:
        cooldowns.delete(ctx.db, cooldown)
    for window in cooldowns.windows(ctx.db):
        if _as_reserve(window) in lifted:
            cooldowns.delete_window(ctx.db, window)
    _archive_ended_holds(ctx, lifted)
    return lifted


def lift_expired(ctx: Context) -> None:
    ended = {found: agents for found, agents in every(ctx).items() if found.until <= ctx.db.now}
    for cooldown in ended:
        cooldowns.delete(ctx.db, cooldown)
    for window in cooldowns.windows(ctx.db):
        if window.resets_at <= ctx.db.now:
            cooldowns.delete_window(ctx.db, window)
    _archive_ended_holds(ctx, ended)


def reset_times(ctx: Context) -> Iterator[float]:
    yield from (cooldown.until for cooldown in cooldowns.current(ctx.db))
    yield from (window.resets_at for window in cooldowns.windows(ctx.db))


def _archive_ended_holds(ctx: Context, ended: dict[Cooldown, list[str]]) -> None:
    """Archives the inbox's word that an agent is held, unless something else of that kind still holds it."""

    def items(holds: dict[Cooldown, list[str]]) -> set[tuple[InboxKind, str]]:
        return {(ITEM_KINDS[hold.cause], name) for hold in holds if hold.cause in ITEM_KINDS for name in holds[hold]}

    for kind, name in items(ended) - items(every(ctx)) if ended else ():
        inbox.archive_titled(ctx.db, kind, f"Agent {name}")


def _windows_past_share(ctx: Context, name: str) -> list[Window]:
    agent = ctx.config.agents[name]
    if (share := agent.budget.window_percent) is None:
        return []
    return [window for window in cooldowns.windows(ctx.db) if window.percent >= share and applies(window, name, agent)]


def _as_reserve(window: Window) -> Cooldown:
    return Cooldown(window.tool, window.account, window.model, CooldownCause.RESERVE, window.resets_at, window.task_id)


def _narrowing(found: Cooldown | Window) -> list[tuple[str, str]]:
    return [(key, value) for key, value in (("account", found.account), ("model", found.model)) if value]
