"""Tasks and their transcripts as the API shows them."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import (
    PRIORITIES,
    CheckResult,
    InboxKind,
    IssueKind,
    LeasePurpose,
    MessageType,
    Mode,
    Priority,
    TaskStatus,
    Trigger,
)
from multica_local.model.ids import TASK
from multica_local.model.reasons import ADVICE, LIMITS, Reason
from multica_local.model.records import StoredMessage, Task, Usage
from multica_local.model.times import as_datetime
from multica_local.server.views.checks import Checked, checked_view
from multica_local.store import batch_reads, leases, questions
from multica_local.work import check_results
from multica_local.work.context import Context
from multica_local.work.waiting_reasons import waiting_cause, worktree_offer


class Step(Struct):
    status: TaskStatus
    at: datetime


class TaskView(Struct, kw_only=True):
    id: str
    issue_id: str | None
    case_id: str | None  # if it works on a case of an eval
    chat_id: str | None
    agent: str
    stands_in_for: str | None  # the agent that was asked for, if this one took over at a usage limit
    squad: str | None
    trigger: Trigger
    plans: bool  # it only reads, since its issue's plan is not approved
    reviews: bool  # it only reads the others' work, and gives a verdict
    status: TaskStatus
    priority: Priority
    attempt: int
    max_attempts: int
    parent_task_id: str | None
    comment_ids: list[int]
    failure_reason: Reason | None
    advice: str | None
    worth_retrying: bool  # it failed or was cancelled, its issue is open, and no later task has taken up its work
    error: str | None
    output: str | None
    session_id: str | None
    work_dir: str
    waiting_reason: str | None
    waiting_cause: str | None  # `waiting_reason` without its `worktree_offer`
    worktree_offer: str | None  # the end of `waiting_reason`, if it could start in a worktree
    due_at: datetime | None
    resets_at: datetime | None
    usage: Usage
    mode: Mode
    diffstat: Diffstat | None
    check: CheckResult | None
    checked: Checked | None
    has_restorable_files: bool  # for an undo, if it worked in place. Its diff may show none
    undone: bool  # a plain undo has nothing left to do
    partly_undone: bool  # some of its files are undone, and others are not
    taken_over: bool  # a person is in its session now
    denied: list[dict[str, Any]]
    history: list[Step]
    created_at: datetime
    dispatched_at: datetime | None
    started_at: datetime | None
    completed_at: datetime | None


class MessageView(Struct, gc=False, kw_only=True):
    seq: int
    type: MessageType
    tool: str | None
    call_id: str | None
    content: str | None
    input: Any
    output: str | None
    clipped: bool
    failed: bool
    at: datetime


def task_view(ctx: Context, task: Task) -> TaskView:
    return task_views(ctx, [task])[0]


def task_views(ctx: Context, tasks: Sequence[Task]) -> list[TaskView]:
    ids = [task.id for task in tasks]
    changes, comments = batch_reads.task_changesets(ctx.db, ids), batch_reads.comment_ids(ctx.db, ids)
    worktrees = batch_reads.worktrees_among(ctx.db, [task.workspace_id for task in tasks])
    taken = {lease.task_id for lease in leases.current(ctx.db) if lease.purpose is LeasePurpose.TAKEOVER}
    retryable = batch_reads.worth_retrying(ctx.db, [task.id for task in tasks if task.failure_reason])
    advice = _advice(ctx, [task for task in tasks if task.failure_reason])

    def view(task: Task) -> TaskView:
        changeset = changes.get(task.id)
        cause, offer = waiting_cause(ctx, task), worktree_offer(ctx, task)
        return TaskView(
            id=TASK.show(task.id),
            issue_id=task.issue_id if task.issue_kind is IssueKind.ISSUE else None,
            case_id=task.issue_id if task.is_case else None,
            chat_id=task.issue_id if task.issue_kind is IssueKind.CHAT else None,
            agent=task.agent,
            stands_in_for=task.stands_in_for,
            squad=task.squad,
            trigger=task.trigger,
            plans=task.plans,
            reviews=task.reviews,
            status=task.status,
            priority=Priority.NONE if task.is_case else PRIORITIES[task.rank],
            attempt=task.attempt,
            max_attempts=task.max_attempts,
            parent_task_id=TASK.show_if_any(task.parent_task_id),
            comment_ids=comments.get(task.id, []),
            failure_reason=task.failure_reason,
            advice=advice.get(task.id),
            worth_retrying=task.id in retryable,
            error=task.error,
            output=task.output,
            session_id=task.session_id,
            work_dir=task.work_dir,
            waiting_reason=f"{cause} {offer}" if offer else cause,
            waiting_cause=cause,
            worktree_offer=offer,
            due_at=as_datetime(task.due_at),
            resets_at=as_datetime(task.resets_at),
            usage=task.usage,
            mode=Mode.WORKTREE if task.workspace_id in worktrees else Mode.IN_PLACE,
            diffstat=changeset.diffstat if changeset else None,
            check=check_results.to_show(changeset),
            checked=checked_view(changeset),
            has_restorable_files=bool(changeset and changeset.has_restorable_files),
            undone=bool(changeset and changeset.undone),
            partly_undone=bool(changeset and changeset.partial_undo),
            taken_over=task.id in taken,
            denied=json.loads(task.denied) if task.denied else [],
            history=[Step(status, as_datetime(at)) for status, at in task.steps],
            created_at=as_datetime(task.created_at),
            dispatched_at=as_datetime(task.dispatched_at),
            started_at=as_datetime(task.started_at),
            completed_at=as_datetime(task.completed_at),
        )

    return [view(task) for task in tasks]


def _advice(ctx: Context, ended: Sequence[Task]) -> dict[int, str]:
    """What to do about each task: as its reason says, unless its work goes on without a person's retry."""
    if not ended:
        return {}
    advice = {task.id: ADVICE[task.failure_reason] for task in ended if task.failure_reason}
    limited = [task.id for task in ended if task.failure_reason in LIMITS]
    for task_id, successor_id in batch_reads.successors(ctx.db, limited).items():
        advice[task_id] = f"No retry is needed: {TASK.show(successor_id)} takes up the work."
    for question in questions.open_among(ctx.db, [*{task.issue_id for task in ended}]):
        if question.task_id in advice and question.kind is InboxKind.QUESTION:
            advice[question.task_id] = "No retry is needed: your answer to its question resumes the work."
    return advice


def message_view(message: StoredMessage) -> MessageView:
    return MessageView(
        seq=message.seq,
        type=message.type,
        tool=message.tool,
        call_id=message.call_id,
        content=message.content,
        input=message.input and Raw(message.input),
        output=message.output,
        clipped=message.clipped,
        failed=message.failed,
        at=as_datetime(message.at),
    )
