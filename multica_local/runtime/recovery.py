"""Settles what a crashed server left: its holds say which processes to end, and which tasks to fail."""

import logging

import anyio

from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Hold, Outcome
from multica_local.runtime import workspace
from multica_local.runtime.processes import Processes
from multica_local.store import errands, holds
from multica_local.work import presence, running
from multica_local.work.context import Context

CRASHED = Outcome(Reason.RUNTIME_RECOVERY, "The server stopped without warning during this run.")
log = logging.getLogger(__name__)


async def recover(ctx: Context) -> None:
    left = holds.current(ctx.db)
    async with anyio.create_task_group() as group:
        for hold in left:
            group.start_soon(_clear, ctx, hold)
        for mark in errands.marks(ctx.db):
            group.start_soon(Processes(mark, ctx.clock).end, ctx.limits.kill_grace)
    await ctx.commit(settle, left)


async def _clear(ctx: Context, hold: Hold) -> None:
    log.warning("Ending what is left of %s, which the last server did not finish.", TASK.show(hold.task_id))
    await Processes(hold.mark, ctx.clock).end(ctx.limits.kill_grace)
    workspace.remove_litter(holds.litter_of(hold))
    await workspace.remove_scratch(hold.scratch)


def settle(ctx: Context, left: list[Hold]) -> None:
    for mark in errands.marks(ctx.db):
        errands.delete(ctx.db, mark)
    for hold in left:
        running.end(ctx, hold.task_id, CRASHED)
    presence.come_online(ctx)  # after the retries, so that a follow-up that merged with one does not expire
