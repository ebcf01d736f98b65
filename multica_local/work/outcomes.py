"""What follows from the end of a task: its answer, a retry or a report, and its issue's status."""

from multica_local.model.enums import SETTLED, AuthorType, InboxKind, IssueKind, IssueStatus, TaskStatus, Trigger
from multica_local.model.ids import TASK
from multica_local.model.questions import Question
from multica_local.model.reasons import ADVICE, SESSION_BREAKING, Reason
from multica_local.model.records import Issue, Task
from multica_local.model.text import clip, fenced, rfc3339
from multica_local.store import comments, inbox, issues, questions, sessions, tasks
from multica_local.work import agent_reviews, budgets, fallbacks, firing_outcomes, plans, steering
from multica_local.work.comments import post_answer
from multica_local.work.context import Context
from multica_local.work.issue_status import ask_for_review, is_busy, is_idle_in_progress, set_status, tell_parent
from multica_local.work.questions import show_why_blocked
from multica_local.work.queueing import Cause, enqueue, name_to_resume
from multica_local.work.retries import retry_automatically
from multica_local.work.start_conditions import why_unwanted
from multica_local.work.workspaces import has_finished_candidate


def apply(ctx: Context, issue: Issue, task: Task, superseded: bool, asked: Question | None) -> None:
    """Does all that the task's outcome calls for. Only `lifecycle.finish` calls it.

    `asked` is the task's own question, if that is still open. Its work then goes on with the answer.
    """
    if task.failure_reason in SESSION_BREAKING:
        sessions.update(ctx.db, task, usable=False)
    budgets.account_for(ctx, task)
    if task.is_case:
        from multica_local.work.evals import results

        results.settle(ctx, issue, task)
        return
    fallbacks.pass_over_if_unusable(ctx, task)
    if not task.reviews:
        _end_work(ctx, issue, task, superseded, asked)
    elif not superseded:
        _end_review(ctx, issue, task)


def _end_work(ctx: Context, issue: Issue, task: Task, superseded: bool, asked: Question | None) -> None:
    """Posts the task's answer, arranges who works next, and moves the issue on."""
    if task.failure_reason in (None, Reason.AGENT_BLOCKED):
        post_answer(ctx, issue, task, in_reply_to=_waking_comment(ctx, task))
    if task.plans and task.status is TaskStatus.COMPLETED:
        plans.propose(ctx, issue, task)

    if asked and task.status is not TaskStatus.CANCELLED:
        _leave_question_open(ctx, issue, task)
    else:
        if asked:
            questions.close(ctx.db, [asked])
        if task.status is TaskStatus.FAILED and task.failure_reason:
            superseded = _retry_or_report(ctx, issue, task, task.failure_reason)
        if not superseded:
            steering.pass_on(ctx, issue, task)
            _enqueue_delegator(ctx, task)

    issue = issues.get(ctx.db, issue.id)
    unreviewed = _request_review(ctx, issue, task) if task.status is TaskStatus.COMPLETED else None
    _settle_issue(ctx, issue, task, unreviewed)
    if superseded:
        return
    if issue.parent_id and task.status is TaskStatus.CANCELLED:  # any other ending has woken the parent, if need be
        _report_idle_children(ctx, issues.get(ctx.db, issue.parent_id))
    firing_outcomes.settle(ctx, issue, task)


def _leave_question_open(ctx: Context, issue: Issue, task: Task) -> None:
    """Says so if the task that asked has failed. It is not retried, since a retry would not have the answer."""
    if task.failure_reason:
        notice = f"Task {TASK.show(task.id)} ended early (`{task.failure_reason}`). Your answer resumes it."
        comments.add_system(ctx.db, issue.id, notice, task.id)
    if task.failure_reason is Reason.AGENT_BLOCKED:
        tell_parent(ctx, issue, "is blocked.", task)


def _retry_or_report(ctx: Context, issue: Issue, task: Task, reason: Reason) -> bool:
    """Queues a retry of a failed task, or else reports the failure. Gives whether there is a retry."""
    if not (is_retried := retry_automatically(ctx, issue, task)):
        _report_failure(ctx, issue, task, reason)
    return is_retried


def _request_review(ctx: Context, issue: Issue, task: Task) -> str | None:
    if issue.status is IssueStatus.IN_PROGRESS and (issue.candidates or _may_finish(ctx, issue, task)):
        return agent_reviews.request(ctx, issue, task.workspace_id, Cause.of(task))
    return None


def _end_review(ctx: Context, issue: Issue, task: Task) -> None:
    """Retries a review that failed, unless other work has come meanwhile, and otherwise concludes it."""
    may_retry = task.status is TaskStatus.FAILED and agent_reviews.is_idle(ctx, issue, task.workspace_id)
    if may_retry and retry_automatically(ctx, issue, task):
        return
    steering.pass_on(ctx, issue, task)
    agent_reviews.conclude(ctx, issues.get(ctx.db, issue.id), task)
    firing_outcomes.settle(ctx, issues.get(ctx.db, issue.id), task)


def _may_finish(ctx: Context, issue: Issue, task: Task) -> bool:
    """Whether the end of this task can be the end of the issue's work, which a person has not taken in hand."""
    return issue.moved_by_run or ctx.config.works_on(task.asked_agent, issue.assignee)


def _waking_comment(ctx: Context, task: Task) -> int | None:
    """The comment that asked for this task, whose thread its answer joins."""
    asked = comments.find(ctx.db, max(tasks.comment_ids(ctx.db, task.id), default=0)) if task.last_comment_id else None
    return asked.id if asked and asked.author_type is not AuthorType.SYSTEM else None


def _report_failure(ctx: Context, issue: Issue, task: Task, reason: Reason) -> None:
    paragraphs = [f"Task {TASK.show(task.id)} of {task.agent} failed: `{reason}`. {ADVICE[reason]}"]
    if task.resets_at:
        offer = f"Retry on its page or `multica-local task retry {TASK.show(task.id)}` queues a retry for then."
        paragraphs[0] += f" The limit resets at {rfc3339(task.resets_at)}: {offer}"
    if task.error:
        paragraphs.append(fenced(clip(task.error, 2000)))
    report = "\n\n".join(paragraphs)
    comments.add_system(ctx.db, issue.id, report, task.id)
    kind = InboxKind.AUTOPILOT_FAILED if issue.kind is IssueKind.AUTOPILOT else InboxKind.TASK_FAILED
    if reason is Reason.AGENT_BLOCKED:
        show_why_blocked(ctx, issue, task, otherwise=report)
    else:
        inbox.add_about(ctx.db, kind, issue, report, task.id)
    if not issue.candidates:
        tell_parent(ctx, issue, f"failed: `{reason}`.", task)


def _enqueue_delegator(ctx: Context, task: Task) -> None:
    leader = tasks.get(ctx.db, task.delegator_id) if task.delegator_id else None
    issue = leader and issues.find(ctx.db, leader.issue_id)
    if leader and issue and not why_unwanted(ctx, issue, leader.asked_agent, leader.terms):
        where = "" if task.issue_id == issue.id else f" on {task.issue_id}"
        notice = (
            f"The task that {leader.agent} gave to {task.agent}{where} has ended: {task.failure_reason or task.status}."
        )
        comment = comments.add_system(ctx.db, issue.id, notice, task.id)
        enqueue(ctx, issue, name_to_resume(ctx, leader), Trigger.DELEGATION, Cause.of(task), [comment.id], leader.terms)


def _settle_issue(ctx: Context, issue: Issue, task: Task, unreviewed: str | None) -> None:
    """Moves the issue on after its last active task. One that is closed or in the backlog keeps its status."""
    if task.status is TaskStatus.COMPLETED and task.despite_status is issue.status:
        if not is_busy(ctx, issue):
            ask_for_review(
                ctx, issue, task, f"{task.agent} has answered, and the issue's status is still {issue.status}."
            )
        return
    if not is_idle_in_progress(ctx, issue):
        return
    if issue.candidates:
        set_status(ctx, issue, IssueStatus.IN_REVIEW if has_finished_candidate(ctx, issue) else IssueStatus.TODO, task)
    elif task.status is not TaskStatus.COMPLETED or task.plans:
        set_status(ctx, issue, IssueStatus.TODO, task)
    elif issues.has_open_child(ctx.db, issue.id):
        _report_idle_children(ctx, issue)
    elif _may_finish(ctx, issue, task):
        set_status(ctx, issue, IssueStatus.IN_REVIEW, task, f"Ready for review. {unreviewed or ''}".strip())


def _report_idle_children(ctx: Context, issue: Issue) -> None:
    """Tells the inbox of sub-issues that nobody is working on, since the parent would otherwise wait for ever."""
    if not is_idle_in_progress(ctx, issue):
        return
    idle = [
        f"{child.id} ({child.status})"
        for child in issues.children(ctx.db, issue.id)
        if child.status not in (*SETTLED, IssueStatus.IN_PROGRESS)
        and (child.pending_chain is None or child.status is not IssueStatus.TODO)
        and not is_busy(ctx, child)
    ]
    if idle:
        notice = f"It waits for sub-issues that nobody is working on: {', '.join(idle[:20])}. Start or close them."
        inbox.add_about(ctx.db, InboxKind.STALLED, issue, notice)
