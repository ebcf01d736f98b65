"""Puts a task in the queue, or merges the trigger into the one that is already there."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from multica_local.model.enums import PRIORITIES, READY, UNSTARTED, InboxKind, TaskStatus, Trigger
from multica_local.model.ids import ISSUE
from multica_local.model.reasons import Reason
from multica_local.model.records import Issue, Outcome, Task
from multica_local.model.retries import USUAL_ATTEMPTS
from multica_local.store import comments, dependencies, inbox, issues, tasks
from multica_local.work import permissions
from multica_local.work.context import Context
from multica_local.work.directories import place_of

STATUS_OF = {None: TaskStatus.COMPLETED, Reason.CANCELLED: TaskStatus.CANCELLED}
DELEGATING = (Trigger.MENTION, Trigger.ASSIGNMENT, Trigger.DEPENDENCY)


class Cause(NamedTuple):
    """All the runs that follow from one action of a person or an autopilot share a chain, which has a cap."""

    chain: int
    by: Task | None  # the run that acts, or None for a person or an autopilot

    @classmethod
    def of(cls, by: Task | None) -> "Cause":
        return cls(by.chain if by else secrets.randbits(62), by)


def wake(
    ctx: Context, issue: Issue, name: str | None, trigger: Trigger, cause: Cause, comment_ids: Sequence[int] = ()
) -> Task | None:
    """`name` is an agent, or a squad, whose leader alone wakes."""
    if name is None:
        return None
    agent, squad = ctx.config.lead(name, issue.assignee)
    if issue.assignee and agent == ctx.config.lead(issue.assignee)[0] and awaited(ctx, issue):
        issues.update(ctx.db, issue, awaiting_chain=cause.chain, awaiting_by=cause.by.id if cause.by else None)
        return None
    by = cause.by
    if by and trigger is Trigger.MENTION and (objection := permissions.objection(ctx, by, agent, issue)):
        comments.add_system(ctx.db, issue.id, objection)
        return None
    delegated = by and by.squad and by.agent != agent and trigger in DELEGATING
    delegator_id = by.id if by and delegated else None
    if task := tasks.unstarted(ctx.db, issue.id, agent):
        task = tasks.update(
            ctx.db,
            task,
            rank=min(task.rank, rank_of(issue)),
            chain=task.chain if by else cause.chain,
            squad=task.squad or squad,
            delegator_id=task.delegator_id or delegator_id,
        )
        if by is None and task.status is TaskStatus.DEFERRED:
            task = reschedule(ctx, task, issue.start_at)
    elif tasks.chain_length(ctx.db, cause.chain) >= ctx.limits.max_chain_runs:
        _report_cap(ctx, issue, agent)
        return None
    else:
        roles = {"chain": cause.chain, "squad": squad, "delegator_id": delegator_id}
        task = add_task(ctx, issue, agent, trigger, issue.start_at, None, **roles)
    tasks.link_comments(ctx.db, task.id, comment_ids)
    if agent not in ctx.config.agents:
        news = f"It waits for {agent}, which is not in {ctx.settings.path}. Put that back, or reassign the issue."
        inbox.add_about(ctx.db, InboxKind.STALLED, issue, news)
    return task


def awaited(ctx: Context, issue: Issue) -> list[Issue]:
    """The predecessors that keep its assignee from starting. Once it has started, none does."""
    unsettled = [other for other in dependencies.predecessors(ctx.db, issue.id) if other.status not in READY]
    agent = ctx.config.lead(issue.assignee or "")[0]
    return unsettled if unsettled and not tasks.was_claimed(ctx.db, issue.id, agent) else []


def add_task(
    ctx: Context,
    issue: Issue,
    agent: str,
    trigger: Trigger,
    due_at: float | None = None,
    workspace: str | None = None,
    **values: Any,
) -> Task:
    later = due_at is not None and due_at > ctx.db.now
    defaults = {"rank": rank_of(issue), "attempt": 1, "max_attempts": USUAL_ATTEMPTS, "fresh": False, "expires": True}
    return tasks.add(
        ctx.db,
        issue_id=issue.id,
        agent=agent,
        trigger=trigger,
        status=TaskStatus.DEFERRED if later else TaskStatus.QUEUED,
        due_at=due_at if later else None,
        **place_of(ctx.home, issue, workspace),
        **(defaults | values),
    )


def close(ctx: Context, task: Task, outcome: Outcome) -> Task:
    """The row alone. All that follows from an ending is in `finishing.finish`."""
    return tasks.move(
        ctx.db,
        task,
        STATUS_OF.get(outcome.reason, TaskStatus.FAILED),
        failure_reason=outcome.reason,
        error=outcome.error,
        output=outcome.output,
        resets_at=outcome.resets_at,
    )


def _report_cap(ctx: Context, issue: Issue, agent: str) -> None:
    news = f"{agent} was not woken: one action has caused {ctx.limits.max_chain_runs} runs. Comment to let work go on."
    comments.add_system(ctx.db, issue.id, news)
    inbox.add_about(ctx.db, InboxKind.CHAIN_LIMIT, issue, news)


def reschedule(ctx: Context, task: Task, due_at: float | None) -> Task:
    """Makes an unstarted task due at that time, or now."""
    deferred = task.status is TaskStatus.DEFERRED
    if due_at is None or due_at <= ctx.db.now:
        return tasks.move(ctx.db, task, TaskStatus.QUEUED, due_at=None) if deferred else task
    if deferred:
        return tasks.update(ctx.db, task, due_at=due_at)
    return tasks.move(ctx.db, task, TaskStatus.DEFERRED, due_at=due_at)


def relocate(ctx: Context, task: Task, issue: Issue, workspace: str | None = None) -> Task:
    return tasks.update(ctx.db, task, **place_of(ctx.home, issue, workspace))


def new_workspace(ctx: Context, issue: Issue) -> str:
    return f"{ISSUE.show(issue.id)}.{len(tasks.of_issue(ctx.db, issue.id)) + 1}"


def follow_issue(ctx: Context, before: Issue, issue: Issue) -> None:
    """Tasks that have not started take up a new priority, directory or start time."""
    for task in tasks.active_of_issue(ctx.db, issue.id):
        if task.status not in UNSTARTED:
            continue
        if issue.priority != before.priority:
            task = tasks.update(ctx.db, task, rank=rank_of(issue))
        if (issue.directory, issue.project, issue.mode) != (before.directory, before.project, before.mode):
            task = relocate(ctx, task, issue)
        if issue.start_at != before.start_at:
            reschedule(ctx, task, issue.start_at)


def rank_of(issue: Issue) -> int:
    return PRIORITIES.index(issue.priority)
