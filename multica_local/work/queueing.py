"""Puts a task in the queue, or merges the trigger into the one that is already there."""

from collections.abc import Sequence
from typing import Any

from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.retries import USUAL_ATTEMPTS
from multica_local.model.words import PRIORITIES, UNSTARTED, Status, Trigger
from multica_local.store import inbox, tasks
from multica_local.work.context import Context
from multica_local.work.directories import place_of


def wake_assignee(
    ctx: Context, issue: Issue, trigger: Trigger, by: Task | None, comment_ids: Sequence[int] = ()
) -> Task | None:
    """`by` is the run that causes it, or None for a person."""
    if issue.assignee is None:
        return None
    chain = chain_of(by) if by else None
    if task := tasks.unstarted(ctx.db, issue.id, issue.assignee):
        task = tasks.update(ctx.db, task, rank=min(task.rank, rank_of(issue)), chain=task.chain if by else None)
        if by is None and task.status is Status.DEFERRED:
            task = reschedule(ctx, task, issue.start_at)
    elif chain and tasks.chain_length(ctx.db, chain) >= ctx.limits.max_chain_runs:
        title = f"{ISSUE.show(issue.id)}: {issue.assignee} was not started"
        body = f"One action has already caused {ctx.limits.max_chain_runs} runs. Comment on the issue to go on."
        inbox.add(ctx.db, "chain_limit", issue.id, None, title, body)
        return None
    else:
        task = add_task(ctx, issue, issue.assignee, trigger, due_at=issue.start_at, chain=chain)
    tasks.link_comments(ctx.db, task.id, comment_ids)
    return task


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
    defaults = {
        "rank": rank_of(issue),
        "attempt": 1,
        "max_attempts": USUAL_ATTEMPTS,
        "fresh": False,
        "expires": True,
    }
    return tasks.add(
        ctx.db,
        issue_id=issue.id,
        agent=agent,
        trigger=trigger,
        status=Status.DEFERRED if later else Status.QUEUED,
        due_at=due_at if later else None,
        **place_of(ctx.home, issue, workspace),
        **(defaults | values),
    )


def reschedule(ctx: Context, task: Task, due_at: float | None) -> Task:
    """Makes an unstarted task due at that time, or now."""
    deferred = task.status is Status.DEFERRED
    if due_at is None or due_at <= ctx.db.now:
        return tasks.move(ctx.db, task, Status.QUEUED, due_at=None) if deferred else task
    if deferred:
        return tasks.update(ctx.db, task, due_at=due_at)
    return tasks.move(ctx.db, task, Status.DEFERRED, due_at=due_at)


def relocate(ctx: Context, task: Task, issue: Issue, workspace: str | None = None) -> Task:
    return tasks.update(ctx.db, task, **place_of(ctx.home, issue, workspace))


def follow_issue(ctx: Context, before: Issue, issue: Issue) -> None:
    """Tasks that have not started take up a new priority, directory or start time."""
    for task in tasks.active_of_issue(ctx.db, issue.id):
        if task.status not in UNSTARTED:
            continue
        if issue.priority != before.priority:
            task = tasks.update(ctx.db, task, rank=rank_of(issue))
        if (issue.directory, issue.project) != (before.directory, before.project):
            task = relocate(ctx, task, issue)
        if issue.start_at != before.start_at:
            reschedule(ctx, task, issue.start_at)


def rank_of(issue: Issue) -> int:
    return PRIORITIES.index(issue.priority)


def chain_of(task: Task) -> int:
    return task.chain or task.id
