"""`after`: an issue that starts only when others are ready."""

from collections.abc import Sequence

from multica_local.model.enums import IssueStatus
from multica_local.model.errors import Invalid
from multica_local.model.records import Issue, Task
from multica_local.store import comments, dependencies, issues, tasks
from multica_local.work.context import Context
from multica_local.work.issue_status import block


def set_after(ctx: Context, issue: Issue, predecessors: Sequence[Issue], by: Task | None) -> None:
    """Replaces an issue's predecessors. The caller lets its waiting work follow."""
    known = {other.id for other in dependencies.predecessors(ctx.db, issue.id)}
    dependencies.replace(ctx.db, issue.id, {other.id for other in predecessors})
    refuse_cycle(ctx, issue)
    issues.update(ctx.db, issue)
    unmet = dependencies.unmet(ctx.db, issue.id)
    if (new := [other.id for other in unmet if other.id not in known]) and tasks.latest_by_workspace(ctx.db, issue.id):
        notice = f"Work on {issue.id} has begun, so the wait for {', '.join(new)} holds from its next run."
        comments.add_system(ctx.db, issue.id, notice)
    for other in unmet:
        if other.status is IssueStatus.CANCELLED:
            block(ctx, issue, other, by)


def refuse_cycle(ctx: Context, issue: Issue) -> None:
    if step := dependencies.first_step_of_cycle(ctx.db, issue.id):
        way = "itself" if step == issue.id else f"{step}, which in turn waits for it"
        cause = f"That is a cycle: the issue would wait for {way}. An issue waits for its sub-issues too."
        raise Invalid(cause, hint="Choose another `after` or `parent`.")
