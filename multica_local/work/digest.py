"""What has finished since a person last looked."""

from datetime import UTC, datetime

from msgspec import Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import CheckResult, TaskStatus
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE, TASK, label
from multica_local.model.reasons import Reason
from multica_local.model.records import Task
from multica_local.store import changesets, issues, runtime, tasks
from multica_local.work.context import Context

LISTED = 20
COUNTED = 1000


class Finished(Struct):
    task_id: str
    issue_id: str | None
    title: str
    agent: str
    status: TaskStatus
    failure_reason: Reason | None
    diffstat: Diffstat | None
    check: CheckResult | None
    cost_usd: float | None
    completed_at: datetime


def finished(ctx: Context) -> list[Finished]:
    """The newest few, newest first."""
    return [_finished(ctx, task) for task in tasks.ended_since_look(ctx.db, LISTED)]


def count_finished(ctx: Context) -> int:
    return tasks.count_ended_since_look(ctx.db, COUNTED)


def look(ctx: Context, through: int | None) -> None:
    """`through` is the newest task that the person was shown, so that one which ended since is not missed."""
    for task in [tasks.get(ctx.db, through)] if through else tasks.ended_since_look(ctx.db, 1):
        if task.completed_at is None:
            raise Conflict(f"{TASK.show(task.id)} has not finished. Name the newest finished task that you saw.")
        runtime.set_looked(ctx.db, task.completed_at, task.id)


def _finished(ctx: Context, task: Task) -> Finished:
    issue, review = issues.find(ctx.db, task.issue_id), changesets.find(ctx.db, task.issue_id, task.id)
    return Finished(
        TASK.show(task.id),
        ISSUE.show_if_any(task.issue_id),
        issue.title if issue else f"({label(task.issue_id)} was deleted)",
        task.agent,
        task.status,
        task.failure_reason,
        review.diffstat if review else None,
        review.verdict if review else None,
        task.cost_usd,
        datetime.fromtimestamp(task.completed_at or 0, UTC),
    )
