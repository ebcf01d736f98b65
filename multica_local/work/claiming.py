"""Decides which tasks start now, and takes their holds."""

import heapq
import secrets
import tempfile
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from multica_local.config.schema import Agent, Config, Limits
from multica_local.model.enums import TaskStatus
from multica_local.model.locks import conflict
from multica_local.model.records import RunLock, Task
from multica_local.store import comments, leases, queue, run_locks, spares, tasks
from multica_local.work.budgets import why_held
from multica_local.work.context import Context
from multica_local.work.directories import lock_of


class Claim(NamedTuple):
    """A run keeps the settings that it was claimed with."""

    task: Task
    hold: RunLock
    agent: Agent
    limits: Limits


def is_worth_a_pass(ctx: Context) -> bool:
    return not ctx.draining and queue.has_work_and_room(ctx.db, ctx.limits.max_concurrent_tasks)


def claim(ctx: Context) -> list[Claim]:
    if not is_worth_a_pass(ctx):
        return []
    held = run_locks.current(ctx.db)
    leased = [lease.lock for lease in leases.current(ctx.db)]
    taken = [*(hold.lock for hold in held), *leased]  # held, or reserved by a better waiter
    names = [name for name in ctx.config.agents if may_start(ctx, held, name)]
    waiters = {name: sorted(queue.first_waiters(ctx.db, name, taken), key=_order) for name in names}
    unvisited = {task.id: task for line in waiters.values() for task in line}
    claims = []
    for task in heapq.merge(*(_line(ctx, held, name, waiters[name]) for name in names), key=_order):
        unvisited.pop(task.id, None)
        if not task.managed and (lock := lock_of(task.work_dir)) != task.lock:
            task = tasks.update(ctx.db, task, lock=lock)
        if not any(conflict(task.lock, lock) for lock in taken):
            claims.append(_dispatch(ctx, task))
            held.append(claims[-1].hold)
        elif task.status is TaskStatus.QUEUED:
            tasks.move(ctx.db, task, TaskStatus.WAITING_LOCAL_DIRECTORY)
        if not any(task.lock.startswith(lock) for lock in taken):
            taken.append(task.lock)
        if len(held) >= ctx.limits.max_concurrent_tasks:
            break
    for task in unvisited.values():
        if not any(conflict(task.lock, lock) for lock in taken):
            tasks.move(ctx.db, task, TaskStatus.QUEUED)  # its directory is free, and now it lacks a slot
    if claims and len(taken) > len(held) + len(leased):
        claims += claim(ctx)  # a waiter whose agent has just run out of slots holds nothing back any more
    return claims


def may_start(ctx: Context, held: list[RunLock], name: str) -> bool:
    return has_slot(ctx.config, held, name) and not why_held(ctx, name)


def has_slot(config: Config, held: list[RunLock], name: str) -> bool:
    return sum(hold.agent == name for hold in held) < config.agents[name].max_concurrent_tasks


def _line(ctx: Context, held: list[RunLock], name: str, waiters: list[Task]) -> Iterator[Task]:
    """An agent's candidates, best first, for as long as it may start one."""
    candidates = heapq.merge(waiters, queue.queued(ctx.db, name), key=_order)
    return takewhile(lambda _: may_start(ctx, held, name), candidates)


def _order(task: Task) -> tuple[int, int]:
    return task.rank, task.id


def _dispatch(ctx: Context, task: Task) -> Claim:
    task = tasks.move(ctx.db, task, TaskStatus.DISPATCHED, last_comment_id=comments.last_id(ctx.db, task.issue_id))
    scratch = spares.take(ctx.db) or new_scratch()
    hold = RunLock(task.id, task.issue_id, task.agent, task.lock, new_mark(), scratch, None)
    run_locks.add(ctx.db, hold)
    return Claim(task, hold, ctx.config.agents[task.agent], ctx.limits)


def new_scratch() -> str:
    """Short, because tools put sockets there, and a socket's whole path may have about 100 bytes."""
    folder = tempfile.gettempdir()
    return f"{folder if len(folder) <= 20 else '/tmp'}/multica-{secrets.token_hex(6)}"


def new_mark() -> int:
    return 1 << 61 | secrets.randbits(61)
