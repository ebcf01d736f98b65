"""An issue's status, and what a parent is told of its sub-issues."""

from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.model.words import CLOSED, SETTLED, IssueStatus, Trigger
from multica_local.store import comments, issues
from multica_local.work.context import Context
from multica_local.work.queueing import wake_assignee


def set_status(ctx: Context, issue: Issue, status: IssueStatus, by: Task | None) -> Issue:
    before = issue.status
    if status is before:
        return issue
    issue = issues.update(ctx.db, issue, status=status)
    if status in SETTLED and before not in SETTLED:
        child_left(ctx, issue, f"is now {status}", by)
    elif status is IssueStatus.BLOCKED and by is None:  # a run's own block is reported when it ends
        tell_parent(ctx, issue, "is blocked.", by)
    return issue


def child_left(ctx: Context, child: Issue, how: str, by: Task | None) -> None:
    if child.parent_id and not issues.has_open_child(ctx.db, child.parent_id):
        tell_parent(ctx, child, f"{how}. No sub-issue is open any more.", by)


def tell_parent(ctx: Context, child: Issue, news: str, by: Task | None) -> None:
    if child.parent_id is None:
        return
    parent = issues.get(ctx.db, child.parent_id)
    comment = comments.add_system(ctx.db, parent.id, f"Sub-issue {ISSUE.show(child.id)} ({child.title}) {news}")
    if parent.status not in CLOSED and parent.status is not IssueStatus.BACKLOG:
        wake_assignee(ctx, parent, Trigger.SUB_ISSUE, by, [comment.id])
