"""Keeps the computer from idle sleep while a run is active. Closing the lid still puts it to sleep."""

import logging
import sys
from contextlib import suppress

import anyio

from multica_local.runtime.processes import Processes
from multica_local.store import holds
from multica_local.work.claiming import new_mark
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
        await _until(ctx, busy=True)
        await ctx.clock.sleep(DELAY)
        if holds.current(ctx.db):
            await _inhibit_until_idle(ctx)


async def _inhibit_until_idle(ctx: Context) -> None:
    processes = Processes(new_mark(), ctx.clock)
    try:
        with suppress(OSError):  # not every system offers it
            argv = [*INHIBITORS.get(sys.platform, ()), UNTIL_OUR_END]
            processes.spawn(argv, "/", ctx.environ, _complain, _complain)
        await _until(ctx, busy=False)
    finally:
        with anyio.CancelScope(shield=True):
            await processes.end(GRACE)


async def _until(ctx: Context, busy: bool) -> None:
    with ctx.listening(lambda change: change.kind in ("task", "task_updated")) as changed:
        while bool(holds.current(ctx.db)) != busy:
            changed.clear()
            await changed.wait()


def _complain(lines: list[str]) -> None:
    log.debug("Cannot keep the computer awake: %s", " ".join(lines))
