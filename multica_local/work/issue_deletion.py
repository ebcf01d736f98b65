"""Deletes an issue, and tells the issues that waited for it."""

from multica_local.model.enums import (
    READY,
    SETTLED,
    IssueStatus,
)
from multica_local.model.records import Issue
from multica_local.store import dependencies, inbox, issues, tasks
from multica_local.work import (
    firing_outcomes,
    lifecycle,
    worktree_records,
)
from multica_local.work.context import Context
from multica_local.work.issue_status import block, child_left
from multica_local.work.start_conditions import awaited
from multica_local.work.waiting_work import call_off_start_time, follow_issue, follow_links


def delete(ctx: Context, issue_id: str) -> None:
    """Deletes an issue, and cancels its tasks. They stay, as the record of what ran and what it cost."""
    issue = issues.get(ctx.db, issue_id)
    dependants = [each.id for each in dependencies.dependants(ctx.db, issue.id)]
    stranded = _waiting_for(ctx, issue, dependants)
    for each in stranded:
        block(ctx, each, issue, None, deleted=True)
    # Closed first, so that no cancel below wakes anybody on it.
    status = IssueStatus.DONE if issue.status in READY else IssueStatus.CANCELLED
    closed = call_off_start_time(ctx, issues.update(ctx.db, issue, status=status))
    if issue.status not in SETTLED:
        child_left(ctx, issue, "was deleted", None)
    while active := tasks.active_of_issue(ctx.db, issue.id):
        lifecycle.cancel(ctx, active[0].id, "Its issue was deleted.")
    firing_outcomes.settle(ctx, closed)
    worktree_records.abandon(ctx, issue)
    children = issues.children(ctx.db, issue.id)
    for each in stranded:  # last, since all of the above can ask for their start again
        firing_outcomes.settle(ctx, issues.update(ctx.db, issues.get(ctx.db, each.id), pending_chain=None))
    inbox.archive_issue(ctx.db, issue.id)
    issues.delete(ctx.db, issue)
    for issue_id in (*(child.id for child in children), *dependants):
        follow_issue(ctx, issue_id)
    follow_links(ctx, issue.parent_id, *(child.id for child in children), *dependants)


def _waiting_for(ctx: Context, predecessor: Issue, dependants: list[str]) -> list[Issue]:
    """The issues that wait for this one: its dependants, and their sub-issues that have a start to come."""
    ids = (each for dependant in dependants for each in (dependant, *issues.waiting_descendants(ctx.db, dependant)))
    found = (issues.get(ctx.db, each) for each in dict.fromkeys(ids))
    return [each for each in found if predecessor in awaited(ctx, each)]
