"""What a run records between its claim and the release of its lock."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict

from multica_local.model.enums import ACTIVE, IssueStatus, TaskStatus
from multica_local.model.records import Denial, Outcome, Placeholders, Session, Task, Usage
from multica_local.store import inbox, issues, messages, run_locks, sessions, tasks
from multica_local.store.messages import MessageRow
from multica_local.work import lifecycle, usage_limits
from multica_local.work.context import Context
from multica_local.work.issue_status import set_status

RESTARTED = (IssueStatus.TODO, IssueStatus.BLOCKED, IssueStatus.IN_REVIEW)


class Conversation(NamedTuple):
    """What one launch of a tool was told."""

    provider: str
    brief: str
    resumed: Session | None


class Report(NamedTuple):
    """What a tool has told us by its end."""

    conversation: Conversation
    usage: Usage | None
    usage_covers_session: bool
    denied: Sequence[Denial]
    earlier: Usage | None = None  # of this task's launches before this one


def session_to_resume(ctx: Context, task: Task, provider: str) -> Session | None:
    if task.fresh:
        return None
    parent = tasks.get(ctx.db, task.parent_task_id) if task.parent_task_id else None
    is_its_own = parent and (parent.workspace_id, parent.agent) == (task.workspace_id, task.agent)
    session = sessions.used_by(ctx.db, parent) if parent and is_its_own else None
    session = session or sessions.latest(ctx.db, task)
    if session and session.usable and (session.provider, session.work_dir) == (provider, task.work_dir):
        return session
    return None


def expect_placeholders(ctx: Context, task_id: int, placeholders: Placeholders) -> None:
    run_locks.note_placeholders(ctx.db, task_id, placeholders)


def start(ctx: Context, task_id: int, resumed: Session | None, settings: str, command: str, prompt: str) -> None:
    task = tasks.get(ctx.db, task_id)
    tasks.save_launch(ctx.db, task_id, settings, command, prompt)
    if task.status is TaskStatus.DISPATCHED:
        task = lifecycle.start(ctx, task, resumed.id if resumed else None)
        issue = issues.get(ctx.db, task.issue_id)
        is_its = ctx.config.works_on(task.asked_agent, issue.assignee) or task.asked_agent in issue.candidates.split()
        restarts = is_its and not task.reviews and issue.status in RESTARTED
        inbox.archive_issue(ctx.db, issue.id, None if restarts else task.asked_agent)
        if restarts:
            set_status(ctx, issue, IssueStatus.IN_PROGRESS, task)


def save_session(ctx: Context, task_id: int, session_id: str, conversation: Conversation) -> None:
    task = tasks.update(ctx.db, tasks.get(ctx.db, task_id), session_id=session_id)
    sessions.make_latest(ctx.db, task, *conversation)


def drop_refused_session(ctx: Context, task_id: int) -> None:
    task = tasks.get(ctx.db, task_id)
    sessions.update(ctx.db, task, usable=False)
    tasks.update(ctx.db, task, session_id=None)


def save_usage(ctx: Context, task_id: int, usage: Usage) -> None:
    tasks.update(ctx.db, tasks.get(ctx.db, task_id), **asdict(usage))


def save_messages(ctx: Context, task: Task, rows: Sequence[MessageRow]) -> None:
    messages.add(ctx.db, task, rows)


def end(ctx: Context, task_id: int, outcome: Outcome, report: Report | None = None) -> Task:
    """Releases the run's lock and finishes its task, once its last process is gone."""
    task = tasks.get(ctx.db, task_id)
    run_locks.delete(ctx.db, task_id)
    values = _account(ctx, task, report) if report else {}
    if values or task.status not in ACTIVE:
        task = tasks.update(ctx.db, task, **values)
    if report and outcome.reason is None and task.status in ACTIVE:
        _mark_seen(ctx, task, report)
    if outcome.resets_at:
        usage_limits.start_cooldown(ctx, task, outcome.resets_at, outcome.limited_model)
    return lifecycle.finish(ctx, task, outcome)


def end_turn(ctx: Context, task_id: int, report: Report, took_prompt: bool) -> None:
    """Records a launch that has ended, when the task goes on with another."""
    task = tasks.get(ctx.db, task_id)
    task = tasks.update(ctx.db, task, **_account(ctx, task, report))
    if took_prompt:
        _mark_seen(ctx, task, report)


def _mark_seen(ctx: Context, task: Task, report: Report) -> None:
    sessions.update(ctx.db, task, seen_comment_id=task.last_comment_id, seen_brief=report.conversation.brief)


def _account(ctx: Context, task: Task, report: Report) -> dict[str, object]:
    values: dict[str, object] = {}
    if report.denied:
        values["denied"] = msgspec.json.encode(report.denied).decode()
    if usage := report.usage:
        if report.usage_covers_session:
            sessions.update(ctx.db, task, usage_total=msgspec.json.encode(usage).decode())
            resumed = report.conversation.resumed
            if resumed and resumed.usage_total:
                usage = usage.since(msgspec.json.decode(resumed.usage_total, type=Usage))
        values |= asdict(report.earlier + usage if report.earlier else usage)
    return values
