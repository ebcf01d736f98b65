"""Recovers from a crash: ends leftover processes, finishes or rolls back writes, and fails the interrupted runs.

Its run locks say which processes to end and which tasks to fail. Its journals say which writes to a checkout to
finish or roll back, and its leases which other steps to finish.
"""

import logging
from collections.abc import Awaitable
from pathlib import Path

import anyio

from multica_local.confinement import placeholders
from multica_local.git.layout import layout_of, top_of
from multica_local.git.pointers import find_layout
from multica_local.model.enums import LeasePurpose, Removal
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, RunLock
from multica_local.model.workspaces import Lease
from multica_local.process import helpers
from multica_local.process.temporary import remove_folder
from multica_local.process.tree import ProcessTree
from multica_local.providers.registry import provider_of
from multica_local.store import leases, queue, run_locks, runtime, tasks, workspaces
from multica_local.store.database_file import DatabaseTrouble
from multica_local.work import heartbeat, merge_entries, run_records, transactions
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.waiting_work import follow_issue
from multica_local.workspaces import (
    checkout_writes,
    command_leftovers,
    merge,
    remove,
    revert,
    snapshots,
    sync,
    tool_settings,
    undo,
)
from multica_local.workspaces.git_access import git_for, reading, within_limit
from multica_local.workspaces.snapshots import RunSnapshot

CRASHED = Outcome(Reason.RUNTIME_RECOVERY, "The server stopped without warning during this run.")
FINISHERS = {
    LeasePurpose.MERGE: (merge.finish_merge, revert.finish_revert),
    LeasePurpose.RESOLVE: (sync.finish_sync,),
}

log = logging.getLogger(__name__)


async def recover(ctx: Context) -> None:
    """Settles what the last server left. If the database cannot be written, it ends the processes and raises."""
    left, ctx.runtime.recovering = run_locks.current(ctx.db), True
    for top in {worktree.checkout for worktree in workspaces.every_worktree(ctx.db)}:
        if top_of(Path(top)) and not layout_of(Path(top)):
            await _log_failure_of(ctx, _ask_for_layout(ctx, Path(top)), f"A look at {top}")
    async with anyio.create_task_group() as group:
        for run_lock in left:
            group.start_soon(_end_run, ctx, run_lock)
        held = [run_lock.mark for run_lock in left] + [lease.mark for lease in leases.current(ctx.db)]
        group.start_soon(helpers.end_interrupted, ctx.db.path, ctx.clock, ctx.limits.kill_grace, held)
        for lease in _interrupted(ctx):
            group.start_soon(_let_git_finish, ctx, lease)
    await _log_failure_of(ctx, command_leftovers.remove_interrupted(ctx.home), "The clean-up after a command")
    for run_lock in left:
        await _record_changes(ctx, run_lock)
    for journal in checkout_writes.interrupted(ctx):
        await _log_failure_of(ctx, _settle_write(ctx, journal), "A write to a checkout")
    for lease in _interrupted(ctx):
        await _log_failure_of(ctx, _complete(ctx, lease), f"The {lease.purpose} on {lease.issue_id}")
    await snapshots.clear_scratch(ctx)
    await transactions.commit(ctx, settle, left)
    await snapshots.store_late_diffs(ctx)
    await remove.remove_closed(ctx, *Removal)
    ctx.runtime.recovering = False


def settle(ctx: Context, left: list[RunLock]) -> None:
    """Releases the leases, fails the runs, and brings the runtime online."""
    for lease in _interrupted(ctx):
        leases.delete(ctx.db, lease)
    for issue_id in queue.issues_with_unstarted_tasks(ctx.db) if runtime.take_upgrade_flag(ctx.db) else ():
        follow_issue(ctx, issue_id)
    merge_entries.resume(ctx)
    for run_lock in left:
        run_records.end(ctx, run_lock.task_id, CRASHED)
    heartbeat.come_online(ctx)  # after the retries, so that a follow-up that merged with one does not expire


async def _end_run(ctx: Context, run_lock: RunLock) -> None:
    log.warning("Ending what is left of %s, which the last server did not finish.", TASK.show(run_lock.task_id))
    agent = ctx.config.agents.get(tasks.get(ctx.db, run_lock.task_id).agent)
    unwarned = agent and provider_of(agent.provider).forgets_on_sigterm
    await _left_of(ctx, run_lock.mark).end(0 if unwarned else ctx.limits.kill_grace)
    placeholders.remove(run_locks.placeholders_of(run_lock))
    await remove_folder(run_lock.temp_dir)


async def _record_changes(ctx: Context, run_lock: RunLock) -> None:
    name, task = TASK.show(run_lock.task_id), tasks.get(ctx.db, run_lock.task_id)
    await _log_failure_of(ctx, tool_settings.record_changes(ctx, task.id), f"The change of {name} to tool settings")
    if snapshot := RunSnapshot.of(ctx, task, workspaces.get(ctx.db, task.workspace_id), run_lock.mark):
        last_seen = max(runtime.heartbeat_at(ctx.db), task.started_at or task.dispatched_at or 0)
        await _log_failure_of(ctx, snapshot.capture_after_crash(last_seen), f"The diff of {name}")


async def _ask_for_layout(ctx: Context, top: Path) -> None:
    async with reading(ctx) as git:
        await find_layout(git, top)


def _interrupted(ctx: Context) -> list[Lease]:
    """The leases that ended with the server. A takeover goes on without it."""
    return [lease for lease in leases.current(ctx.db) if lease.purpose is not LeasePurpose.TAKEOVER]


async def _let_git_finish(ctx: Context, lease: Lease) -> None:
    """Ends a lease's processes after a wait, since a git that is writing the user's files should not stop halfway."""
    processes = _left_of(ctx, lease.mark)
    with ctx.clock.move_on_after(ctx.limits.kill_grace):
        while processes.find():
            await ctx.clock.sleep(0.05)
    await processes.end(ctx.limits.kill_grace)


def _left_of(ctx: Context, mark: int) -> ProcessTree:
    return ProcessTree(mark, ctx.clock, ctx.home.helper_marks).after_crash()


async def _settle_write(ctx: Context, journal: Path) -> None:
    if again := await checkout_writes.settle_interrupted(ctx, journal):
        for lease in _interrupted(ctx):  # with none, the user was told that it had failed
            if lease.task_id == again.task_id:
                git, task = git_for(ctx, lease.mark), tasks.get(ctx.db, again.task_id)
                await undo.carry_out(ctx, git, task, again.undo, again.paths)


async def _complete(ctx: Context, lease: Lease) -> None:
    git = git_for(ctx, lease.mark)
    for worktree in workspaces.worktrees_of_issue(ctx.db, lease.issue_id):
        if own_lock(ctx.home, worktree.folder) == lease.lock:
            for finish in FINISHERS.get(lease.purpose, ()):
                await finish(ctx, git, worktree)


async def _log_failure_of(ctx: Context, step: Awaitable[None], what: str) -> None:
    """Awaits a step, and only logs its failure, since no repository may keep the server from starting."""
    try:
        with within_limit(ctx):
            await step
    except DatabaseTrouble:
        raise
    except Exception as problem:
        log.warning("%s was cut short, and cannot be finished: %s", what, problem)
