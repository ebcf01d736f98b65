"""Settles what a crashed server left: its holds say which processes to end, and which tasks to fail.

Its leases say which undo or merge to finish.
"""

import logging
from collections.abc import Awaitable

import anyio

from multica_local.model.enums import LeasePurpose
from multica_local.model.ids import TASK, label
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, RunLock
from multica_local.model.workspaces import Lease
from multica_local.process.helpers import end_interrupted_errands
from multica_local.process.marks import marks_for
from multica_local.process.tree import ProcessTree
from multica_local.runtime.review import discarding
from multica_local.runtime.review.git import git_for, within_limit
from multica_local.runtime.run import launch_files, placeholders
from multica_local.store import leases, run_locks, tasks, worktrees
from multica_local.work import heartbeat, run_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import merge, undo
from multica_local.workspaces.snapshots import Tracker

CRASHED = Outcome(Reason.RUNTIME_RECOVERY, "The server stopped without warning during this run.")
FINISHERS = {
    LeasePurpose.MERGE: merge.finish_merge,
    LeasePurpose.RESOLVE: merge.finish_resolve,
    LeasePurpose.DISCARD: discarding.finish_discard,
}
log = logging.getLogger(__name__)


async def recover(ctx: Context) -> None:
    left = run_locks.current(ctx.db)
    async with anyio.create_task_group() as group:
        for hold in left:
            group.start_soon(_clear, ctx, hold)
        group.start_soon(end_interrupted_errands, ctx)
        for lease in _interrupted(ctx):
            group.start_soon(_let_finish, ctx, lease)
    for lease in _interrupted(ctx):
        await _tried(ctx, _complete(ctx, lease), f"The {lease.purpose} on {label(lease.issue_id)}")
    await launch_files.remove_scratch(str(ctx.home.snapshots))
    await ctx.commit(settle, left)


async def _clear(ctx: Context, hold: RunLock) -> None:
    log.warning("Ending what is left of %s, which the last server did not finish.", TASK.show(hold.task_id))
    await ProcessTree(hold.mark, ctx.clock).end(ctx.limits.kill_grace)
    placeholders.remove(run_locks.litter_of(hold))
    await launch_files.remove_scratch(hold.scratch)
    if tracker := Tracker.of(ctx, tasks.get(ctx.db, hold.task_id), hold.mark):
        await _tried(ctx, tracker.end(checked=False), f"The diff of {TASK.show(hold.task_id)}")


def _interrupted(ctx: Context) -> list[Lease]:
    """A takeover goes on without us."""
    return [lease for lease in leases.current(ctx.db) if lease.purpose is not LeasePurpose.TAKEOVER]


async def _let_finish(ctx: Context, lease: Lease) -> None:
    """A git that is writing the user's files should not be stopped halfway."""
    with ctx.clock.move_on_after(ctx.limits.kill_grace):
        while marks_for(lease.mark).find():
            await ctx.clock.sleep(0.05)
    await ProcessTree(lease.mark, ctx.clock).end(ctx.limits.kill_grace)


async def _complete(ctx: Context, lease: Lease) -> None:
    git = git_for(ctx, lease.mark)
    if lease.task_id:
        await undo.carry_out(ctx, git, tasks.get(ctx.db, lease.task_id), lease.purpose is LeasePurpose.UNDO)
    for worktree in worktrees.of_issue(ctx.db, lease.issue_id):
        if own_lock(ctx.home, worktree.name) == lease.lock and lease.purpose in FINISHERS:
            await FINISHERS[lease.purpose](ctx, git, worktree)


async def _tried(ctx: Context, step: Awaitable[None], what: str) -> None:
    """No repository may keep the server from starting."""
    try:
        with within_limit(ctx):
            await step
    except Exception as problem:
        log.warning("%s was cut short, and cannot be finished: %s", what, problem)


def settle(ctx: Context, left: list[RunLock]) -> None:
    launch_files.remove_spares(ctx)
    for lease in _interrupted(ctx):
        leases.delete(ctx.db, lease)
    for hold in left:
        run_records.end(ctx, hold.task_id, CRASHED)
    heartbeat.come_online(ctx)  # after the retries, so that a follow-up that merged with one does not expire
