"""What has finished since a person last looked."""

from datetime import datetime

from msgspec import Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import CheckResult, IssueKind, TaskStatus
from multica_local.model.errors import Conflict
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Task
from multica_local.model.times import as_datetime
from multica_local.store import changesets, issues, runtime, tasks
from multica_local.work import check_results
from multica_local.work.context import Context

LISTED = 20
COUNTED = 1000


class Finished(Struct, kw_only=True):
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
    """The newest few tasks that have finished since, newest first."""
    return [_finished(ctx, task) for task in tasks.ended_since_look(ctx.db, LISTED)]


def count_finished(ctx: Context) -> int:
    return tasks.count_ended_since_look(ctx.db, COUNTED)


def look(ctx: Context, through: int | None) -> None:
    """Marks what has finished as seen, up to the newest task that the person was shown."""
    for task in [tasks.get(ctx.db, through)] if through else tasks.ended_since_look(ctx.db, 1):
        if task.completed_at is None:
            raise Conflict(
                f"{TASK.show(task.id)} has not finished.", "through", hint="Name the newest finished task that you saw."
            )
        runtime.set_looked(ctx.db, task.completed_at, task.id)


def _finished(ctx: Context, task: Task) -> Finished:
    issue, changeset = issues.find(ctx.db, task.issue_id), changesets.of_task(ctx.db, task.id)
    return Finished(
        task_id=TASK.show(task.id),
        issue_id=task.issue_id if task.issue_kind is IssueKind.ISSUE else None,
        title=issue.title if issue else f"({task.issue_id} was deleted)",
        agent=task.agent,
        status=task.status,
        failure_reason=task.failure_reason,
        diffstat=changeset.diffstat if changeset else None,
        check=check_results.to_show(changeset),
        cost_usd=task.cost_usd,
        completed_at=as_datetime(task.completed_at or 0),
    )
