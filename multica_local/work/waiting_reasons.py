"""Why an unstarted task has not started."""

from collections.abc import Iterable
from pathlib import Path

from multica_local.git.layout import top_of
from multica_local.model.enums import UNSTARTED, IssueKind, TaskStatus, WorkspaceKind
from multica_local.model.ids import TASK
from multica_local.model.locks import conflict
from multica_local.model.records import RunLock, Task
from multica_local.model.text import rfc3339
from multica_local.store import leases, queue, run_locks, runtime, workspaces
from multica_local.work import reservations
from multica_local.work.budgets import why_limited
from multica_local.work.claiming import has_slot, runner_for
from multica_local.work.context import Context
from multica_local.work.fallbacks import free_agent, why_none_is_free, why_passed_over
from multica_local.work.leases import describe

IS_NEXT = "It is next to start."


def waiting_cause(ctx: Context, task: Task) -> str | None:
    if task.status not in UNSTARTED:
        return None
    if task.status is TaskStatus.DEFERRED and task.due_at:
        return f"It is due at {rfc3339(task.due_at)}."
    held = run_locks.current(ctx.db)
    causes = [
        _why_unable(ctx, task),
        _behind_holder(task, held)
        or _behind_lease(ctx, task)
        or _behind_retry(ctx, task)
        or _without_slot(ctx, task, held),
    ]
    return " ".join(filter(None, causes)) or _behind_waiter(ctx, task, held) or IS_NEXT


def worktree_offer(ctx: Context, task: Task) -> str | None:
    """The last sentence of its reason, if only the work of other issues or agents holds its directory."""
    if task.status not in UNSTARTED or task.status is TaskStatus.DEFERRED or task.issue_kind is not IssueKind.ISSUE:
        return None
    if workspaces.get(ctx.db, task.workspace_id).kind is not WorkspaceKind.IN_PLACE:
        return None
    holders = {
        (run_lock.issue_id, run_lock.agent)
        for run_lock in run_locks.current(ctx.db)
        if conflict(run_lock.lock, task.lock)
    }
    if retry := reservations.in_the_way_of(ctx, task):
        holders.add((retry.issue_id, retry.agent))
    if not holders or (task.issue_id, task.agent) in holders or not top_of(Path(task.work_dir)):
        return None
    return f"In a worktree it could start now: `multica-local issue update {task.issue_id} --worktree`."


def _why_unable(ctx: Context, task: Task) -> str | None:
    if task.agent not in ctx.config.agents:
        return f"The agent {task.agent} is missing from {ctx.settings.path}."
    if runtime.is_paused(ctx.db):
        return "The runtime is paused: Resume on the Queue page or `multica-local runtime resume` lets it start."
    if ctx.runtime.draining:
        return "The server is stopping; it starts at the next `multica-local up`."
    if not task.admits_stand_in and free_agent(ctx, task.agent) != task.agent:
        return why_limited(ctx, task.agent) or why_passed_over(ctx, task.agent)
    return why_none_is_free(ctx, task.agent)


def _behind_holder(task: Task, held: list[RunLock]) -> str | None:
    for run_lock in held:
        if (run_lock.workspace_id, run_lock.agent) == (task.workspace_id, task.agent):
            return f"It follows {TASK.show(run_lock.task_id)}, the earlier run on {run_lock.issue_id}."
    if holders := [run_lock for run_lock in held if conflict(run_lock.lock, task.lock)]:
        return f"Its directory {task.work_dir} is held by {_issues(holders)}."
    return None


def _behind_lease(ctx: Context, task: Task) -> str | None:
    lease = next((lease for lease in leases.current(ctx.db) if conflict(lease.lock, task.lock)), None)
    return f"Its directory {task.work_dir} is held by {describe(lease)}." if lease else None


def _behind_retry(ctx: Context, task: Task) -> str | None:
    if (retry := reservations.in_the_way_of(ctx, task)) is None:
        return None
    name = TASK.show(retry.id)
    return (
        f"Its directory {task.work_dir} has the half-done work of {retry.issue_id}, which {name} waits to finish. "
        f"To start on those files anyway, cancel {name}."
    )


def _without_slot(ctx: Context, task: Task, held: list[RunLock]) -> str | None:
    if len(held) >= ctx.limits.max_concurrent_tasks:
        return f"Every slot is taken, by {_issues(held)}."
    name = task.agent in ctx.config.agents and (free_agent(ctx, task.agent) or task.agent)
    if name and not has_slot(ctx.config, held, name):
        whose = name if name == task.agent else f"{name}, which stands in for {task.agent},"
        return f"Every slot of {whose} is taken, by {_issues(h for h in held if h.agent == name)}."
    return None


def _behind_waiter(ctx: Context, task: Task, held: list[RunLock]) -> str | None:
    for name in ctx.config.agents:
        if runner_for(ctx, held, name) and (ahead := queue.waiter_ahead(ctx.db, task, name)):
            holders = [run_lock for run_lock in held if conflict(run_lock.lock, ahead.lock)]
            waits = f", and waits for {_issues(holders)}" if holders else ""
            return f"{ahead.issue_id} is ahead of it for {ahead.work_dir}{waits}."
    return None


def _issues(held: Iterable[RunLock]) -> str:
    return ", ".join(dict.fromkeys(run_lock.issue_id for run_lock in held))
