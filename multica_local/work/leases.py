"""Holds a directory for something that a person does there, so that no run starts in it."""

from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict
from multica_local.model.ids import TASK
from multica_local.model.locks import conflict
from multica_local.model.workspaces import Lease
from multica_local.store import leases, run_locks
from multica_local.work.context import Context
from multica_local.work.directories import own_lock


class DirectoryHeld(Conflict):
    """A run or a takeover holds the directory, and may for long."""

    def __init__(self, lock: str, holder: str, hint: str) -> None:
        super().__init__(f"{lock[:-1]} is held by {holder}.", hint=hint)
        self.lock = lock


def take(ctx: Context, lease: Lease) -> bool:
    """Takes the lease, or gives False while a brief one is in the way. A takeover may overlap the run that it stops."""
    for run_lock in run_locks.current(ctx.db):
        is_taken_over = lease.purpose is LeasePurpose.TAKEOVER and lease.task_id == run_lock.task_id
        if conflict(run_lock.lock, lease.lock) and not is_taken_over:
            run = f"{TASK.show(run_lock.task_id)} of {run_lock.issue_id}"
            raise DirectoryHeld(run_lock.lock, run, hint="Wait for it to end, or cancel it.")
    others = [other for other in leases.current(ctx.db) if _excludes(other, lease)]
    for other in others:
        if other.purpose is LeasePurpose.TAKEOVER:
            raise DirectoryHeld(other.lock, describe(other), hint="Leave that session first.")
    if not others:
        leases.add(ctx.db, lease)
    return not others


def _excludes(one: Lease, other: Lease) -> bool:
    """Whether two leases conflict. A merge holds its worktree and then the checkout, which may have our home in it."""
    return (
        one.lock == other.lock if one.purpose is other.purpose is LeasePurpose.MERGE else conflict(one.lock, other.lock)
    )


def release(ctx: Context, lease: Lease) -> None:
    leases.delete(ctx.db, lease)


def is_held(ctx: Context, lock: str) -> bool:
    held = [run_lock.lock for run_lock in run_locks.current(ctx.db)] + [lease.lock for lease in leases.current(ctx.db)]
    return any(conflict(lock, other) for other in held)


def describe(lease: Lease) -> str:
    task = f"{TASK.show(lease.task_id)} on " if lease.task_id else ""
    return f"your {lease.purpose} of {task}{lease.issue_id}"


def is_folder_held(ctx: Context, folder: str) -> bool:
    """Whether a run or a lease holds this folder of the home's `work/`."""
    return is_held(ctx, own_lock(ctx.home, folder))
