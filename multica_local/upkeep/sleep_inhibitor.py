"""Keeps the computer from idle sleep while a run is active. Closing the lid still puts it to sleep."""

import logging
import sys
from contextlib import suppress

import anyio

from multica_local.model.events import (
    TaskMoved,
    TaskUpdated,
)
from multica_local.process.marks import new_mark
from multica_local.process.spawn import UNCONFINED, Command
from multica_local.process.tree import ProcessTree
from multica_local.store import run_locks
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context

DELAY = 1.0  # shorter runs are not worth a process
GRACE = 1.0
INHIBITORS = {
    "linux": ("systemd-inhibit", "--what=idle", "--who=multica-local", "--why=An agent is at work"),
    "darwin": ("caffeinate", "-i"),
}
UNTIL_OUR_END = "cat"  # of a pipe that the system closes even if we crash
log = logging.getLogger(__name__)


async def keep_awake(ctx: Context) -> None:
    while True:
        with ctx.events.listening(TaskMoved) as changed:
            if not run_locks.current(ctx.db):
                await changed.wait()
        await ctx.clock.sleep(DELAY)
        if run_locks.current(ctx.db):
            await _inhibit_until_idle(ctx)


async def _inhibit_until_idle(ctx: Context) -> None:
    processes = ProcessTree(new_mark(), ctx.clock)
    try:
        with suppress(OSError):  # not every system offers it
            argv = [*INHIBITORS.get(sys.platform, ()), UNTIL_OUR_END]
            processes.spawn(Command(argv, "/", outside_environment(ctx)), UNCONFINED, _log_failure, _log_failure)
        with ctx.events.listening(TaskMoved, TaskUpdated) as changed:
            while run_locks.current(ctx.db):
                await changed.wait()
                await ctx.clock.sleep(DELAY)  # the next run often follows at once
                changed.clear()
    finally:
        with anyio.CancelScope(shield=True):
            await processes.end(GRACE)


def _log_failure(lines: list[str]) -> None:
    log.debug("Cannot keep the computer awake: %s", " ".join(lines))
