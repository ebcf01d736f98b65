"""The one way that a task ends: completion, failure, cancel, stop, expiry and recovery all come here."""

from msgspec.structs import replace

from multica_local.model.enums import ACTIVE, DORMANT, SETTLED, AuthorType, InboxKind, IssueStatus, TaskStatus, Trigger
from multica_local.model.ids import ISSUE, JOB, TASK, label
from multica_local.model.reasons import ADVICE, SESSION_BREAKING, Reason
from multica_local.model.records import Issue, Outcome, Task
from multica_local.model.text import clip, fenced, rfc3339
from multica_local.store import comments, inbox, issues, sessions, tasks
from multica_local.work import budgets, firing_outcomes
from multica_local.work.comments import post_answer
from multica_local.work.context import Context
from multica_local.work.issue_status import is_idle_in_progress, set_status, tell_parent
from multica_local.work.queueing import Cause, close, wake
from multica_local.work.retries import retry_by_itself

CANCELLED_BY_A_PERSON = "A person cancelled it."


def cancel(ctx: Context, task_id: int, why: str = CANCELLED_BY_A_PERSON) -> Task:
    """Its hold, if it has one, stays until the runtime has seen its last process go."""
    return finish(ctx, tasks.get(ctx.db, task_id), Outcome(Reason.CANCELLED, why))


def finish(ctx: Context, task: Task, outcome: Outcome) -> Task:
    """Whoever comes second, in a race such as a cancel against a completion, changes nothing."""
    if task.status not in ACTIVE:
        return task
    issue = issues.get(ctx.db, task.issue_id)
    if outcome.reason in SESSION_BREAKING:
        sessions.update(ctx.db, task, usable=False)
    if task.blocked_issue and issue.status is IssueStatus.BLOCKED and outcome.reason is not Reason.CANCELLED:
        outcome = replace(outcome, reason=Reason.AGENT_BLOCKED, error=outcome.error or "The run blocked its issue.")
    task = close(ctx, task, outcome)
    budgets.account_for(ctx, task)
    if task.failure_reason in (None, Reason.AGENT_BLOCKED):
        post_answer(ctx, issue, task, in_reply_to=_last_question(ctx, task))
    if task.status is TaskStatus.FAILED and task.failure_reason:
        if not JOB.owns(issue.id) and retry_by_itself(ctx, issue, task):
            return task
        _report_failure(ctx, issue, task, task.failure_reason)
    _wake_delegator(ctx, task)
    _settle_issue(ctx, issues.get(ctx.db, issue.id), task)
    if issue.parent_id and task.status is TaskStatus.CANCELLED:  # any other ending has woken the parent, if need be
        _report_idle_children(ctx, issues.get(ctx.db, issue.parent_id))
    firing_outcomes.settle(ctx, issue, task)
    return task


def _last_question(ctx: Context, task: Task) -> int | None:
    """An answer joins the thread of the comment that asked for it."""
    asked = comments.find(ctx.db, max(tasks.comment_ids(ctx.db, task.id), default=0)) if task.last_comment_id else None
    return asked.id if asked and asked.author_type is not AuthorType.SYSTEM else None


def _report_failure(ctx: Context, issue: Issue, task: Task, reason: Reason) -> None:
    paragraphs = [f"Task {TASK.show(task.id)} of {task.agent} failed: `{reason}`. {ADVICE[reason]}"]
    if task.resets_at:
        offer = f"`multica-local task retry {TASK.show(task.id)}` queues a retry for then."
        paragraphs[0] += f" The limit resets at {rfc3339(task.resets_at)}: {offer}"
    if task.error:
        paragraphs.append(fenced(clip(task.error, 2000)))
    report = "\n\n".join(paragraphs)
    comments.add_system(ctx.db, issue.id, report, task.id)
    kind = InboxKind.AUTOPILOT_FAILED if JOB.owns(issue.id) else InboxKind.TASK_FAILED
    inbox.add_about(ctx.db, InboxKind.AGENT_BLOCKED if reason is Reason.AGENT_BLOCKED else kind, issue, report, task.id)
    tell_parent(ctx, issue, f"failed: `{reason}`.", task)


def _wake_delegator(ctx: Context, task: Task) -> None:
    leader = tasks.get(ctx.db, task.delegator_id) if task.delegator_id else None
    issue = leader and issues.find(ctx.db, leader.issue_id)
    if leader and issue and issue.status not in DORMANT:
        where = "" if task.issue_id == issue.id else f" on {label(task.issue_id)}"
        news = (
            f"The task that {leader.agent} gave to {task.agent}{where} has ended: {task.failure_reason or task.status}."
        )
        comment = comments.add_system(ctx.db, issue.id, news, task.id)
        name = leader.squad if leader.squad in ctx.config.squads else leader.agent
        wake(ctx, issue, name, Trigger.DELEGATION, Cause.of(task), [comment.id])


def _settle_issue(ctx: Context, issue: Issue, task: Task) -> None:
    if not is_idle_in_progress(ctx, issue):
        return
    if task.status is not TaskStatus.COMPLETED:
        set_status(ctx, issue, IssueStatus.TODO, task)
    elif issues.has_open_child(ctx.db, issue.id):
        _report_idle_children(ctx, issue)
    elif issue.moved_by_run or ctx.config.works_on(task.agent, issue.assignee):
        set_status(ctx, issue, IssueStatus.IN_REVIEW, task)


def _report_idle_children(ctx: Context, issue: Issue) -> None:
    """Or else the parent would wait for them for ever, and nobody would know."""
    if not is_idle_in_progress(ctx, issue):
        return
    idle = [
        f"{ISSUE.show(child.id)} ({child.status})"
        for child in issues.children(ctx.db, issue.id)
        if child.status not in (*SETTLED, IssueStatus.IN_PROGRESS)
        and (child.awaiting_chain is None or child.status is not IssueStatus.TODO)
        and not tasks.active_of_issue(ctx.db, child.id)
    ]
    if idle:
        news = f"It waits for sub-issues that nobody is working on: {', '.join(idle[:20])}. Start or close them."
        inbox.add_about(ctx.db, InboxKind.STALLED, issue, news)
