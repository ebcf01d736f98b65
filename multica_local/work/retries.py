"""A second task after a first: an automatic retry, a person's retry, or a rerun of the whole issue."""

from typing import Any

from multica_local.config.environment import agent_environment
from multica_local.model.enums import ACTIVE, InboxKind, IssueKind, TaskStatus, Trigger, WorkspaceKind
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import TASK
from multica_local.model.reasons import INTERRUPTIONS
from multica_local.model.records import Issue, RunFailed, Task, Terms
from multica_local.model.retries import CASE_ATTEMPTS, USUAL_ATTEMPTS, Retry, plan_retry
from multica_local.providers import registry
from multica_local.store import inbox, issues, questions, queue, runtime, tasks
from multica_local.work import fallbacks, lifecycle, reservations, workspaces
from multica_local.work.context import Context
from multica_local.work.directories import usable_directory
from multica_local.work.permissions import refuse_case
from multica_local.work.queueing import Cause, add_task, merge_into
from multica_local.work.start_conditions import awaited, due_at, how_to_start_anyway, terms_now, why_unwanted
from multica_local.work.waiting_work import follow_issue, start_early


def retry_automatically(ctx: Context, issue: Issue, failed: Task) -> bool:
    """Queues another attempt, if the reason allows one and the issue still wants it. True if the work goes on."""
    assert failed.failure_reason
    just_woke = ctx.clock.awake_for() < ctx.limits.wake_grace
    attempts = (CASE_ATTEMPTS if failed.is_case else {}) | ctx.limits.attempts
    plan = plan_retry(failed.failure_reason, failed.attempt, attempts, just_woke)
    if waits := fallbacks.is_queued_again(ctx, failed):
        plan = Retry(failed.attempt, failed.max_attempts, delayed=False)  # the cooldown is the delay
    if plan is None or issue.kind is IssueKind.AUTOPILOT or why_unwanted(ctx, issue, failed.asked_agent, failed.terms):
        return False
    if failed.workspace_id != issue.workspace_id and (rerun := tasks.later_rerun(ctx.db, failed)):
        return rerun.status in ACTIVE
    _enqueue_retry(
        ctx,
        issue,
        failed,
        Trigger.AUTO_RETRY,
        failed.terms,
        retry_at=ctx.db.now + ctx.limits.retry_delay if plan.delayed else None,
        attempt=plan.attempt,
        max_attempts=plan.max_attempts,
        chain=failed.chain,
        reserves_directory=reservations.left_half_done(ctx, failed),
        kept_place=failed.place if waits else None,
        expires=failed.failure_reason not in INTERRUPTIONS and not (waits or failed.is_case),
    )
    follow_issue(ctx, issue.id)  # it may have been given predecessors during the run
    return True


def retry(ctx: Context, issue_id: str, task_id: int) -> Task:
    """Queues a failed or cancelled task again, with the same agent, workspace and session."""
    ended, name = tasks.get(ctx.db, task_id), TASK.show(task_id)
    issue = issues.get(ctx.db, issue_id)
    if ended.issue_id != issue.id:
        raise Invalid(f"{name} belongs to {ended.issue_id}.", "task_id", hint="Retry it there.")
    refuse_case(ended)
    if issue.kind is IssueKind.AUTOPILOT:
        fix = "Fire that again on its page, or with `multica-local autopilot trigger`."
        raise Conflict(f"{name} is a `run_only` autopilot's.", hint=fix)
    if ended.status not in (TaskStatus.FAILED, TaskStatus.CANCELLED):
        cause = f"{name} is {ended.status}, and only a failed or cancelled task is retried."
        raise Conflict(cause, hint="Rerun the issue.")
    workspaces.refuse_if_passed_over(ctx, issue, workspaces.chosen(ctx, issue.id, ended.id))
    _refuse_if_early(ctx, issue)
    refuse_if_it_cannot_run(ctx, ended.asked_agent, issue.directory)
    # A task that already waits for a chosen time goes on waiting.
    if not tasks.unstarted(ctx.db, issue.workspace_id, ended.asked_agent):
        issue = start_early(ctx, issue)
    task = _enqueue_retry(
        ctx,
        issue,
        ended,
        Trigger.RETRY,
        terms_now(issue, by_name=True),
        retry_at=None,
        attempt=1,
        max_attempts=USUAL_ATTEMPTS,
        chain=Cause.of(None).chain,
        expires=True,
    )
    questions.close(ctx.db, questions.open_on(ctx.db, issue.id, ended.asked_agent, workspace_id=ended.workspace_id))
    inbox.archive_issue(ctx.db, issue.id, ended.asked_agent, InboxKind.TASK_FAILED)
    workspaces.make_current(ctx, issue.id, task.workspace_id)
    follow_issue(ctx, issue.id)
    return task


def rerun(ctx: Context, issue_id: str) -> Task:
    """Queues the current assignee in a new session, and in a new managed directory or worktree."""
    issue = issues.get(ctx.db, issue_id)
    if workspaces.open_candidates(ctx, issue):
        raise workspaces.pick_first(issue.id, f"{issue.id} has candidates, and a rerun is the assignee's.")
    if issue.assignee is None:
        fix = f"Give it one on its page, or with `multica-local issue assign {issue.id} --to AGENT`."
        raise Invalid(f"{issue.id} has no assignee.", hint=fix)
    agent, squad = ctx.config.lead(issue.assignee)
    _refuse_if_early(ctx, issue)
    refuse_if_it_cannot_run(ctx, agent, issue.directory)
    replaced = [task for task in tasks.unstarted_of_issue(ctx.db, issue.id) if task.agent == agent]
    for task in replaced:
        lifecycle.cancel(ctx, task.id, "A rerun replaced it.", superseded=True)
    issue = start_early(ctx, issues.get(ctx.db, issue.id))
    workspace = workspaces.current(ctx, issue)
    if workspace.kind is not WorkspaceKind.IN_PLACE:
        workspace = workspaces.start_afresh(ctx, issue)
    delegator_id = next(filter(None, (task.delegator_id for task in replaced)), None)
    roles = {"squad": squad, "chain": Cause.of(None).chain, "delegator_id": delegator_id}
    task = add_task(ctx, issue, workspace, agent, Trigger.RERUN, terms_now(issue), fresh=True, **roles)
    questions.close(ctx.db, questions.open_on(ctx.db, issue.id))
    for other in replaced:
        tasks.link_comments(ctx.db, task.id, tasks.comment_ids(ctx.db, other.id))
    follow_issue(ctx, issue.id)
    return task


def shorten_delays(ctx: Context) -> None:
    """Cuts each retry's delay back to `retry_delay`. A clock that is set back would lengthen it."""
    latest = ctx.db.now + ctx.limits.retry_delay
    for task in queue.delayed_past(ctx.db, latest):
        task = tasks.update(ctx.db, task, retry_at=latest)
        lifecycle.reschedule(ctx, task, due_at(ctx, issues.get(ctx.db, task.issue_id), latest))


def refuse_if_it_cannot_run(ctx: Context, name: str, directory: str | None) -> None:
    if runtime.is_paused(ctx.db):
        raise Conflict(
            "The runtime is paused.", hint="Resume it on the Queue page, or run `multica-local runtime resume` first."
        )
    if name not in ctx.config.agents:
        raise Conflict(f"The agent {name} is not in {ctx.settings.path}.", hint="Put it back, or choose another.")
    if directory:
        usable_directory(ctx.home, ctx.environ, directory)
    try:
        agent = ctx.config.agents[name]
        registry.locate(agent, agent_environment(agent, ctx.environ), directory or str(ctx.home.work))
    except RunFailed as failure:
        raise Conflict(f"The agent {name} cannot run:", hint=str(failure)) from None


def _refuse_if_early(ctx: Context, issue: Issue) -> None:
    if waits_for := ", ".join(other.id for other in awaited(ctx, issue)):
        raise Conflict(f"{issue.id} waits for {waits_for}.", hint=how_to_start_anyway(ctx, issue))


def _enqueue_retry(ctx: Context, issue: Issue, parent: Task, trigger: Trigger, terms: Terms, **values: Any) -> Task:
    """Queues a task that goes on from `parent`, or turns its agent's unstarted task into one."""
    workspace = workspaces.for_task(ctx, issue, parent)
    # A rerun that never got its session must not fall back to the one it was meant to leave.
    values |= {"parent_task_id": parent.id, "fresh": parent.fresh and parent.session_id is None}
    if parent.reviews:  # it reads the work as it is then, from the start
        values |= {"reviews": True, "fresh": True}
    # Only a person's retry takes the issue back to its workspace, and with it the work that waits in the current one.
    places = (workspace.id, issue.workspace_id) if trigger is Trigger.RETRY else (workspace.id,)
    waiting = (tasks.unstarted(ctx.db, where, parent.asked_agent, parent.reviews) for where in places)
    if task := next(filter(None, waiting), None):
        merged: dict[str, Any] = {"expires": task.expires and values["expires"], "retry_at": None}
        if not task.fresh:  # a rerun stays one
            merged = values | merged | {"chain": task.chain}
            merged |= workspaces.place_of(ctx.home, issue, workspace)
        task = merge_into(ctx, issue, task, terms, parent.squad, parent.delegator_id, **merged)
    else:
        roles = {"squad": parent.squad, "delegator_id": parent.delegator_id}
        task = add_task(ctx, issue, workspace, parent.asked_agent, trigger, terms, **roles, **values)
    tasks.link_comments(ctx.db, task.id, tasks.comment_ids(ctx.db, parent.id))
    return task
