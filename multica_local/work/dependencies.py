"""`after`: an issue that starts only when others are ready."""

from collections.abc import Sequence

from multica_local.model.enums import IssueStatus
from multica_local.model.errors import Invalid
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.store import dependencies, issues
from multica_local.work.context import Context
from multica_local.work.issue_status import block, hold_back, release
from multica_local.work.queueing import awaited


def set_after(ctx: Context, issue: Issue, predecessors: Sequence[Issue], by: Task | None) -> Issue:
    dependencies.replace(ctx.db, issue.id, {other.id for other in predecessors})
    refuse_cycle(ctx, issue)
    issue = issues.update(ctx.db, issue)
    hold_back(ctx, issue)
    for other in awaited(ctx, issue):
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
