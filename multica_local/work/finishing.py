"""The one way that a task ends: completion, failure, cancel, stop, expiry and recovery all come here."""

from msgspec.structs import replace

from multica_local.model.ids import ISSUE, TASK
from multica_local.model.reasons import ADVICE, POISON, Reason
from multica_local.model.records import Issue, Outcome, Task
from multica_local.model.text import clip, fenced, rfc3339
from multica_local.model.words import ACTIVE, AuthorType, IssueStatus, Status
from multica_local.store import comments, inbox, issues, sessions, tasks
from multica_local.work.allowance import hold_tool
from multica_local.work.context import Context
from multica_local.work.retrying import retry_by_itself
from multica_local.work.statuses import set_status, tell_parent

STATUS_OF = {None: Status.COMPLETED, Reason.CANCELLED: Status.CANCELLED}
CANCELLED_BY_A_PERSON = "A person cancelled it."


def cancel(ctx: Context, task_id: int, why: str = CANCELLED_BY_A_PERSON) -> Task:
    """Its hold, if it has one, stays until the runtime has seen its last process go."""
    return finish(ctx, tasks.get(ctx.db, task_id), Outcome(Reason.CANCELLED, why))


def finish(ctx: Context, task: Task, outcome: Outcome) -> Task:
    """Whoever comes second, in a race such as a cancel against a completion, changes nothing."""
    if task.status not in ACTIVE:
        return task
    issue = issues.get(ctx.db, task.issue_id)
    if outcome.reason in POISON:
        sessions.update(ctx.db, task, usable=False)
    if task.blocked_issue and issue.status is IssueStatus.BLOCKED and outcome.reason is not Reason.CANCELLED:
        outcome = replace(outcome, reason=Reason.AGENT_BLOCKED, error=outcome.error or "The run blocked its issue.")
    task = close(ctx, task, outcome)
    hold_tool(ctx, task)
    if task.failure_reason in (None, Reason.AGENT_BLOCKED):
        _post_answer(ctx, task)
    if task.status is Status.FAILED and task.failure_reason and not retry_by_itself(ctx, issue, task):
        _report_failure(ctx, issue, task, task.failure_reason)
    _settle_issue(ctx, issue, task)
    return task


def close(ctx: Context, task: Task, outcome: Outcome) -> Task:
    return tasks.move(
        ctx.db,
        task,
        STATUS_OF.get(outcome.reason, Status.FAILED),
        failure_reason=outcome.reason,
        error=outcome.error,
        output=outcome.output,
        resets_at=outcome.resets_at,
    )


def _post_answer(ctx: Context, task: Task) -> None:
    answer = (task.output or "").strip()
    if not answer:
        return
    said = comments.by_task(ctx.db, task.issue_id, task.id, after=task.last_comment_id)
    if all(comment.content.split() != answer.split() for comment in said):
        comments.add(ctx.db, task.issue_id, AuthorType.AGENT, task.agent, answer, task.id)


def _report_failure(ctx: Context, issue: Issue, task: Task, reason: Reason) -> None:
    paragraphs = [f"Task {TASK.show(task.id)} of {task.agent} failed: `{reason}`. {ADVICE[reason]}"]
    if task.resets_at:
        offer = f"`multica-local task retry {TASK.show(task.id)}` queues a retry for then."
        paragraphs[0] += f" The limit resets at {rfc3339(task.resets_at)}: {offer}"
    if task.error:
        paragraphs.append(fenced(clip(task.error, 2000)))
    report = "\n\n".join(paragraphs)
    comments.add_system(ctx.db, issue.id, report, task.id)
    kind = "agent_blocked" if reason is Reason.AGENT_BLOCKED else "task_failed"
    inbox.add(ctx.db, kind, issue.id, task.id, f"{ISSUE.show(issue.id)} {issue.title}", report)
    tell_parent(ctx, issue, f"failed: `{reason}`.", task)


def _settle_issue(ctx: Context, issue: Issue, task: Task) -> None:
    if issue.status is not IssueStatus.IN_PROGRESS or tasks.active_of_issue(ctx.db, issue.id):
        return
    if task.status is not Status.COMPLETED:
        set_status(ctx, issue, IssueStatus.TODO, task)
    elif not issues.has_open_child(ctx.db, issue.id):
        set_status(ctx, issue, IssueStatus.IN_REVIEW, task)
