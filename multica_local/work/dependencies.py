"""`after`: an issue that starts only when others are ready."""

from collections.abc import Sequence

from multica_local.model.errors import Invalid
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.words import IssueStatus
from multica_local.store import dependencies, issues, tasks
from multica_local.work.context import Context
from multica_local.work.finishing import cancel
from multica_local.work.queueing import awaited
from multica_local.work.statuses import block, release


def set_after(ctx: Context, issue: Issue, predecessors: Sequence[Issue], by: Task | None) -> Issue:
    dependencies.replace(ctx.db, issue.id, {other.id for other in predecessors})
    refuse_cycle(ctx, issue)
    issue = issues.update(ctx.db, issue)
    waits_for = awaited(ctx, issue)
    task = tasks.unstarted(ctx.db, issue.id, ctx.config.lead(issue.assignee or "")[0])
    if waits_for and task:
        issues.update(ctx.db, issue, awaiting_chain=task.chain)
        cancel(ctx, task.id, "Its issue now waits for others.")
    for other in waits_for:
        if other.status is IssueStatus.CANCELLED:
            block(ctx, issue, f"{ISSUE.show(other.id)}, which was cancelled", by)
    release(ctx, issues.get(ctx.db, issue.id))
    return issues.get(ctx.db, issue.id)


def refuse_cycle(ctx: Context, issue: Issue) -> None:
    if step := dependencies.way_back(ctx.db, issue.id):
        way = "itself" if step == issue.id else f"{ISSUE.show(step)}, which in turn waits for it"
        raise Invalid(
            f"That is a cycle: the issue would wait for {way}. An issue waits for its sub-issues too. "
            "Choose another `after` or `parent`."
        )
