"""Fires autopilots on their schedules. A tick's time is its key, so none is ever taken twice."""

from itertools import islice, takewhile

from multica_local.config.autopilots import Autopilot
from multica_local.model.enums import FiringSource, FiringStatus, OnMissedTick
from multica_local.model.events import (
    ConfigChanged,
)
from multica_local.model.records import AutopilotState
from multica_local.model.schedule import Schedule
from multica_local.store import autopilots as stored
from multica_local.work import autopilots, transactions
from multica_local.work.context import Context

ON_TIME = 60.0
MOST_RECORDED = 2000
MISSED = "It was missed while the computer slept or the server was down."


async def fire_schedules(ctx: Context) -> None:
    with ctx.events.listening(ConfigChanged) as reconfigured:
        while True:
            reconfigured.clear()
            due_at = await transactions.record(ctx, tick)
            # No longer than a heartbeat, since the wall clock may jump.
            wait = min(due_at - ctx.clock.now(), ctx.limits.heartbeat) if due_at else float("inf")
            with ctx.clock.move_on_after(wait):
                await reconfigured.wait()


def tick(ctx: Context) -> float | None:
    """Takes the ticks that have come, and gives the time of the next."""
    states, coming = stored.states(ctx.db), []
    for name in states.keys() | ctx.config.autopilots.keys():
        autopilot, state = ctx.config.autopilots.get(name), states.get(name) or AutopilotState(name)
        schedule = autopilot.schedule() if autopilot else None
        line, next_at = (str(schedule), next(schedule.after(ctx.db.now), None)) if schedule else (None, None)
        if autopilot and schedule and line == state.schedule and state.next_tick_at and not state.paused:
            _take_ticks(ctx, name, autopilot, schedule, state.next_tick_at)
        if (line, next_at) != (state.schedule, state.next_tick_at):
            stored.update(ctx.db, name, schedule=line, next_tick_at=next_at)
        coming.append(next_at)
    return min(filter(None, coming), default=None)


def _take_ticks(ctx: Context, name: str, autopilot: Autopilot, schedule: Schedule, first: float) -> None:
    if first > ctx.db.now:
        return
    *missed, last = islice(takewhile(lambda at: at <= ctx.db.now, schedule.after(first - 1)), MOST_RECORDED + 1)
    for at in missed:
        _offer(ctx, name, at, MISSED)
    if len(missed) == MOST_RECORDED and (latest := schedule.last(ctx.db.now)) > last:
        _offer(ctx, name, last, f"{MISSED} So were the later ones, too many to list.")
        last = latest
    late = ctx.db.now - last > ON_TIME
    _offer(ctx, name, last, _cause_to_skip(ctx, name, autopilot, late, catching_up=late or bool(missed)))


def _cause_to_skip(ctx: Context, name: str, autopilot: Autopilot, late: bool, catching_up: bool) -> str | None:
    if late and autopilot.missed is OnMissedTick.SKIP:
        return MISSED
    # A run that slept along with the computer did not stand in for the missed ticks, so their firing follows it.
    may_wait = (
        catching_up and autopilot.missed is OnMissedTick.FIRE and not stored.first(ctx.db, name, FiringStatus.WAITING)
    )
    if autopilots.is_busy(ctx, name) and not may_wait:
        return autopilots.OVERLAP
    if (count := stored.awaiting_review(ctx.db, name)) >= ctx.limits.max_awaiting_review:
        return f"{count} of its issues still await review."
    return None


def _offer(ctx: Context, name: str, at: float, skip: str | None) -> None:
    autopilots.offer(ctx, name, FiringSource.CRON, skip, key=f"tick {at:.0f}", scheduled_at=at)
