"""Decides which tasks start now, and takes their run locks.

A pass does not grow with the queue. It parks a blocked task as a waiter, looks at only the best waiter for each
directory, and skips everything inside a held directory at once.
"""

import heapq
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from multica_local.config.schema import Agent, Config, Limits
from multica_local.model.enums import TaskStatus
from multica_local.model.locks import conflict
from multica_local.model.records import RunLock, Task
from multica_local.model.workspaces import Workspace
from multica_local.process.marks import new_mark
from multica_local.process.temporary import new_temporary_path
from multica_local.store import dependencies, issues, leases, queue, run_locks, tasks, workspaces
from multica_local.work import fallbacks, lifecycle, reservations
from multica_local.work.budgets import over_budget
from multica_local.work.context import Context
from multica_local.work.directories import lock_of
from multica_local.work.start_conditions import is_lead


class Claim(NamedTuple):
    """A task that is to start now. Its run keeps the settings that it was claimed with."""

    task: Task
    workspace: Workspace
    run_lock: RunLock
    agent: Agent
    limits: Limits


def is_worth_a_pass(ctx: Context) -> bool:
    return not ctx.runtime.draining and queue.has_work_and_room(ctx.db, ctx.limits.max_concurrent_tasks)


def claim(ctx: Context) -> list[Claim]:
    """Dispatches each task that can start, best first. One whose directory is taken becomes a waiter."""
    if not is_worth_a_pass(ctx):
        return []
    held = run_locks.current(ctx.db)
    leased = [lease.lock for lease in leases.current(ctx.db)]
    reserving = reservations.current(ctx)
    if first := _claim_in_reserved(ctx, reserving, held, leased):
        return [first, *claim(ctx)]
    # Held, reserved by a retry, or wanted by a better waiter.
    taken = [*(run_lock.lock for run_lock in held), *leased, *(task.lock for task in reserving)]
    runners = {name: runner for name in ctx.config.agents if (runner := runner_for(ctx, held, name))}

    def can_start(name: str) -> bool:
        runner = runners[name]
        is_spent = ctx.config.agents[runner].budget.runs_per_day and over_budget(ctx, runner)  # by this very pass
        return has_slot(ctx.config, held, runner) and not is_spent

    def candidates(name: str) -> Iterator[Task]:
        """An agent's tasks, best first, for as long as it may start one."""
        queued = queue.queued(ctx.db, name, stands_in[name])
        return takewhile(lambda _: can_start(name), heapq.merge(waiters[name], queued, key=_order))

    stands_in = {name: runner != name for name, runner in runners.items()}
    waiters = {name: sorted(queue.first_waiters(ctx.db, name, stands_in[name], taken), key=_order) for name in runners}
    unvisited = {task.id: task for line in waiters.values() for task in line}
    claims = []
    for task in heapq.merge(*map(candidates, runners), key=_order):
        if not can_start(task.agent):  # a stand-in's task has just taken the slot
            continue
        unvisited.pop(task.id, None)
        workspace = workspaces.get(ctx.db, task.workspace_id)
        if workspace.folder is None and (lock := lock_of(task.work_dir)) != task.lock:
            task = tasks.update(ctx.db, task, lock=lock)
        if not any(conflict(task.lock, lock) for lock in taken):
            claims.append(_dispatch(ctx, task, workspace, runners[task.agent]))
            held.append(claims[-1].run_lock)
        elif task.status is TaskStatus.QUEUED:
            lifecycle.wait_for_directory(ctx, task)
        if not any(task.lock.startswith(lock) for lock in taken):
            taken.append(task.lock)
        if len(held) >= ctx.limits.max_concurrent_tasks:
            break
    for task in unvisited.values():
        if not any(conflict(task.lock, lock) for lock in taken):
            lifecycle.requeue(ctx, task)
    if claims and len(taken) > len(held) + len(leased) + len(reserving):
        claims += claim(ctx)  # a waiter whose agent has just run out of slots holds nothing back any more
    return claims


def _claim_in_reserved(ctx: Context, reserving: list[Task], held: list[RunLock], leased: list[str]) -> Claim | None:
    """Dispatches one task of a reserving workspace, if one can start: the retry, or another agent's on that issue."""
    locks = [*(run_lock.lock for run_lock in held), *leased]
    for retry in sorted(reserving, key=_order):
        if any(conflict(retry.lock, lock) for lock in locks):
            continue
        for task in sorted(tasks.unstarted_of_issue(ctx.db, retry.issue_id), key=_order):
            is_due = task.workspace_id == retry.workspace_id and task.status is not TaskStatus.DEFERRED
            runner = runner_for(ctx, held, task.agent) if is_due and task.agent in ctx.config.agents else None
            if runner and (runner == task.agent or task.admits_stand_in):
                return _dispatch(ctx, task, workspaces.get(ctx.db, task.workspace_id), runner)
    return None


def runner_for(ctx: Context, held: list[RunLock], name: str) -> str | None:
    """The agent that can start one of this agent's tasks now: itself, or a fallback."""
    if not (ctx.config.agents[name].fallback or has_slot(ctx.config, held, name)):
        return None
    runner = fallbacks.free_agent(ctx, name)
    return runner if runner and has_slot(ctx.config, held, runner) else None


def has_slot(config: Config, held: list[RunLock], name: str) -> bool:
    return sum(run_lock.agent == name for run_lock in held) < config.agents[name].max_concurrent_tasks


def _order(task: Task) -> tuple[int, int]:
    return task.rank, task.place


def _dispatch(ctx: Context, task: Task, workspace: Workspace, runner: str) -> Claim:
    issue = issues.get(ctx.db, task.issue_id)
    task = lifecycle.dispatch(ctx, task, issue)
    if is_lead(ctx, issue, task.agent):
        dependencies.mark_met(ctx.db, task.issue_id)
    if runner != task.agent:
        task = fallbacks.hand_over(ctx, task, workspace, runner)
    run_lock = RunLock(
        task.id, task.issue_id, workspace.id, task.agent, task.lock, new_mark(), new_temporary_path(), None
    )
    run_locks.add(ctx.db, run_lock)
    return Claim(task, workspace, run_lock, ctx.config.agents[task.agent], ctx.limits)
