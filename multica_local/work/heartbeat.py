"""Whether the runtime is online, and what the passing of time does to the queue."""

from multica_local.model.durations import show_duration
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.store import events, queue, runtime, tasks
from multica_local.work import budgets, lifecycle, retries
from multica_local.work.context import Context


def set_paused(ctx: Context, paused: bool) -> None:
    beat(ctx)
    runtime.set_paused(ctx.db, paused)


def come_online(ctx: Context) -> None:
    _count_offline(ctx, since=runtime.heartbeat_at(ctx.db))
    ctx.runtime.last_beat = ctx.clock.monotonic()
    beat(ctx)


def beat(ctx: Context) -> None:
    """Records that the runtime is alive, and does all that has fallen due."""
    monotonic = ctx.clock.monotonic()
    if tasks.any_active(ctx.db):
        if runtime.is_paused(ctx.db):
            _count_offline(ctx, since=ctx.db.now - (monotonic - ctx.runtime.last_beat))
        runtime.record_heartbeat(ctx.db)
    ctx.runtime.last_beat = monotonic
    retries.shorten_delays(ctx)
    for task in queue.due(ctx.db, ctx.db.now):
        lifecycle.reschedule(ctx, task, None)
    budgets.lift_expired(ctx)
    events.prune(ctx.db)


def seconds_to_next_beat(ctx: Context) -> float:
    """The time to the next deadline. It is never over a heartbeat, so that a jump of the wall clock is noticed."""
    waits = [float(ctx.limits.heartbeat)]
    if ctx.limits.queued_timeout and runtime.is_paused(ctx.db):
        waits.append(ctx.limits.queued_timeout - queue.longest_offline(ctx.db))
    wait = min(waits) - (ctx.clock.monotonic() - ctx.runtime.last_beat)
    for due_at in filter(None, (queue.next_due_at(ctx.db), budgets.next_limit_reset(ctx))):
        wait = min(wait, due_at - ctx.clock.now())
    return max(wait, 0.001)


def _count_offline(ctx: Context, since: float) -> None:
    queue.count_offline(ctx.db, since)
    if limit := ctx.limits.queued_timeout:
        error = f"No runtime could claim it for {show_duration(limit)}."
        for task in queue.offline_at_least(ctx.db, limit):
            lifecycle.finish(ctx, task, Outcome(Reason.QUEUED_EXPIRED, error))
