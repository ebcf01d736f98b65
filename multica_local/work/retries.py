"""A second task after a first: the automatic kind, and the kind that a person asks for."""

import os
from typing import Any

from multica_local.model.enums import OnLimit, Trigger
from multica_local.model.reasons import INTERRUPTIONS
from multica_local.model.records import Issue, Task
from multica_local.model.retries import USUAL_ATTEMPTS, Retry, plan_retry
from multica_local.store import queue, tasks
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, add_task, relocate, reschedule


def retry_by_itself(ctx: Context, issue: Issue, failed: Task) -> Task | None:
    assert failed.failure_reason
    just_woke = ctx.clock.awake_for() < ctx.limits.wake_grace
    plan = plan_retry(failed.failure_reason, failed.attempt, ctx.limits.attempts, just_woke)
    agent = ctx.config.agents.get(failed.agent)
    if waits := bool(failed.resets_at and agent and agent.on_limit is OnLimit.WAIT):
        plan = Retry(failed.attempt, failed.max_attempts, delayed=False)  # its tool's hold is the delay
    if plan is None:
        return None
    return _succeed(
        ctx,
        issue,
        failed,
        Trigger.AUTO_RETRY,
        due_at=ctx.db.now + ctx.limits.retry_delay if plan.delayed else None,
        attempt=plan.attempt,
        max_attempts=plan.max_attempts,
        chain=failed.chain,
        expires=failed.failure_reason not in INTERRUPTIONS and not waits,
    )


def retry_for_person(ctx: Context, issue: Issue, ended: Task) -> Task:
    task = _succeed(
        ctx,
        issue,
        ended,
        Trigger.RETRY,
        attempt=1,
        max_attempts=USUAL_ATTEMPTS,
        chain=Cause.of(None).chain,
        expires=True,
    )
    return task if task.due_at == issue.start_at else reschedule(ctx, task, None)


def shorten_delays(ctx: Context) -> None:
    """A delay is stored as a time, so a clock that is set back would lengthen it."""
    latest = ctx.db.now + ctx.limits.retry_delay
    for task in queue.delayed_past(ctx.db, latest):
        reschedule(ctx, task, latest)


def workspace_used(task: Task) -> str | None:
    return (task.worktree or os.path.basename(task.work_dir)) if task.managed else None


def _succeed(
    ctx: Context, issue: Issue, parent: Task, trigger: Trigger, due_at: float | None = None, **values: Any
) -> Task:
    workspace = workspace_used(parent)
    task = tasks.unstarted(ctx.db, issue.id, parent.agent)
    # A rerun that never got its session must not fall back to the one it was meant to leave.
    values |= {"parent_task_id": parent.id, "fresh": parent.fresh and parent.session_id is None}
    if task is None:
        inherited = {"rank": parent.rank, "squad": parent.squad, "delegator_id": parent.delegator_id}
        task = add_task(ctx, issue, parent.agent, trigger, due_at, workspace, **inherited, **values)
    else:
        merged = {
            "rank": min(task.rank, parent.rank),
            "expires": task.expires and values["expires"],
            "squad": task.squad or parent.squad,
            "delegator_id": task.delegator_id or parent.delegator_id,
        }
        if task.fresh:
            task = tasks.update(ctx.db, task, **merged)
        else:
            task = tasks.update(ctx.db, task, **(values | merged | {"chain": task.chain}))
            task = relocate(ctx, task, issue, workspace)
    tasks.link_comments(ctx.db, task.id, tasks.comment_ids(ctx.db, parent.id))
    return task
