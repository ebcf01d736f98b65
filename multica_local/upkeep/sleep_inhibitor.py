"""Keeps the computer from idle sleep while work runs or is soon to start. A closed lid still puts it to sleep."""

import logging
import sys
from contextlib import nullcontext, suppress
from math import inf

import anyio
import psutil

from multica_local.model.events import RuntimeChanged, TaskMoved, TaskUpdated
from multica_local.process.marks import new_mark
from multica_local.process.spawn import UNCONFINED, Command
from multica_local.process.tree import ProcessTree
from multica_local.store import queue, run_locks, runtime, tasks
from multica_local.work import budgets
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context

DELAY = 1.0  # shorter runs are not worth a process
GRACE = 1.0
NIGHT = 12 * 3600.0
LOOK_AGAIN = 300.0
INHIBITORS = {
    "linux": ("systemd-inhibit", "--what=idle", "--who=multica-local", "--why=An agent is at work"),
    "darwin": ("caffeinate", "-i"),
}
UNTIL_OUR_END = "cat"  # of a pipe that the system closes even if we crash
log = logging.getLogger(__name__)


async def keep_awake(ctx: Context) -> None:
    while True:
        if not _is_needed(ctx):
            await _next_change(ctx)
        await ctx.clock.sleep(DELAY)
        if _is_needed(ctx):
            await _inhibit_until_idle(ctx)


async def _inhibit_until_idle(ctx: Context) -> None:
    processes = ProcessTree(new_mark(), ctx.clock)
    try:
        with suppress(OSError):  # not every system offers it
            argv = [*INHIBITORS.get(sys.platform, ()), UNTIL_OUR_END]
            processes.spawn(Command(argv, "/", outside_environment(ctx)), UNCONFINED, _log_failure, _log_failure)
        while _is_needed(ctx):
            await _next_change(ctx)
            await ctx.clock.sleep(DELAY)  # the next run often follows at once
    finally:
        with anyio.CancelScope(shield=True):
            await processes.end(GRACE)


def _is_needed(ctx: Context) -> bool:
    """Whether a run is active, or one is to start tonight and the computer is not on its battery."""
    if run_locks.current(ctx.db):
        return True
    is_held = queue.has_work_and_room(ctx.db, ctx.limits.max_concurrent_tasks)
    starts = filter(None, (queue.next_due_at(ctx.db), budgets.next_limit_reset(ctx) if is_held else None))
    if min(starts, default=inf) > ctx.clock.now() + NIGHT or runtime.is_paused(ctx.db):
        return False
    battery = psutil.sensors_battery()
    return battery is None or battery.power_plugged is not False


async def _next_change(ctx: Context) -> None:
    """Waits for a task to change. While any waits, it also returns now and then, since no event tells of the plug."""
    with (
        ctx.events.listening(TaskMoved, TaskUpdated, RuntimeChanged) as changed,
        ctx.clock.move_on_after(LOOK_AGAIN) if tasks.any_active(ctx.db) else nullcontext(),
    ):
        await changed.wait()


def _log_failure(lines: list[str]) -> None:
    log.debug("Cannot keep the computer awake: %s", " ".join(lines))
