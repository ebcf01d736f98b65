"""Holds a directory for something that a person does there, so that no run starts in it."""

from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict
from multica_local.model.ids import TASK, label
from multica_local.model.locks import conflict
from multica_local.model.workspaces import Lease
from multica_local.store import leases, run_locks
from multica_local.work.context import Context


def take(ctx: Context, lease: Lease) -> bool:
    """False while another lease that is soon over has the directory. A takeover may overlap the run that it stops."""
    for hold in run_locks.current(ctx.db):
        if conflict(hold.lock, lease.lock) and (lease.purpose, lease.task_id) != (LeasePurpose.TAKEOVER, hold.task_id):
            run = f"{TASK.show(hold.task_id)} of {label(hold.issue_id)}"
            raise Conflict(f"{hold.lock[:-1]} is held by {run}. Wait for it to end, or cancel it.")
    others = [other for other in leases.current(ctx.db) if _excludes(other, lease)]
    for other in others:
        if other.purpose is LeasePurpose.TAKEOVER:
            raise Conflict(f"{other.lock[:-1]} is held by {describe(other)}. Leave that session first.")
    if not others:
        leases.add(ctx.db, lease)
    return not others


def _excludes(one: Lease, other: Lease) -> bool:
    """A merge holds its worktree and then the checkout, which has the worktree inside it if it has our home."""
    return (
        one.lock == other.lock if one.purpose is other.purpose is LeasePurpose.MERGE else conflict(one.lock, other.lock)
    )


def release(ctx: Context, lease: Lease) -> None:
    leases.delete(ctx.db, lease)


def is_held(ctx: Context, lock: str) -> bool:
    locks = [*(hold.lock for hold in run_locks.current(ctx.db)), *(lease.lock for lease in leases.current(ctx.db))]
    return any(conflict(lock, other) for other in locks)


def describe(lease: Lease) -> str:
    task = f"{TASK.show(lease.task_id)} on " if lease.task_id else ""
    return f"your {lease.purpose} of {task}{label(lease.issue_id)}"
