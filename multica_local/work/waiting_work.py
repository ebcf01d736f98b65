"""Waiting work follows its issue. Whatever changes an issue ends by calling `follow_issue`.

It reads only what the issue says now, and not what was changed, so there is no order of edits that it can miss.
"""

from multica_local.model.enums import (
    CLOSED,
    DORMANT,
    UNSTARTED,
    IssueStatus,
    Trigger,
)
from multica_local.model.records import Issue, Task
from multica_local.store import dependencies, issues, tasks
from multica_local.work import (
    firing_outcomes,
    lifecycle,
    workspaces,
)
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, enqueue_start, merge_into, report_lost_predecessor
from multica_local.work.start_conditions import (
    awaited,
    dormant_status,
    due_at,
    is_lead,
    rank_of,
    reviewer_of,
    why_unwanted,
)


def follow_issue(ctx: Context, issue_id: str) -> None:
    """Makes all that has not started on an issue, and on its sub-issues, obey them. Started runs are left alone."""
    for each in (issue_id, *issues.waiting_descendants(ctx.db, issue_id)):
        for task in tasks.unstarted_of_issue(ctx.db, each):
            task = tasks.get(ctx.db, task.id)  # the last one's end may have changed it
            if task.status in UNSTARTED:
                _follow(ctx, issues.get(ctx.db, each), task)
        _follow_pending_start(ctx, issues.get(ctx.db, each))
        firing_outcomes.settle(ctx, issues.get(ctx.db, each))


def follow_links(ctx: Context, *issue_ids: str | None) -> None:
    """Follows a change to what these issues wait for, which can change the predecessors that others inherit."""
    for parent_id in dependencies.linked_parents(ctx.db, [*filter(None, issue_ids)]):
        follow_issue(ctx, parent_id)


def start_early(ctx: Context, issue: Issue) -> Issue:
    """Lifts the start time that the issue waits for, its own or an ancestor's."""
    if (due_at(ctx, issue, None) or 0) <= ctx.db.now:
        return issue
    issue = issues.update(ctx.db, issue, start_at=None)
    if (due_at(ctx, issue, None) or 0) > ctx.db.now:
        issue = issues.update(ctx.db, issue, start_at=ctx.db.now)
    return issue


def call_off_start_time(ctx: Context, issue: Issue) -> Issue:
    """Clears a start time at which nothing will start. The sub-issues that still go by it keep it."""
    if issue.start_at is None or issue.start_at <= ctx.db.now:
        return issue
    heirs = issues.children(ctx.db, issue.id)
    for heir in heirs:
        if heir.start_at is None and heir.status in CLOSED and not tasks.unstarted_of_issue(ctx.db, heir.id):
            heirs += issues.children(ctx.db, heir.id)
        elif heir.start_at is None:
            issues.update(ctx.db, heir, start_at=issue.start_at)
    return issues.update(ctx.db, issue, start_at=None)


def _follow(ctx: Context, issue: Issue, task: Task) -> None:
    if why := why_unwanted(ctx, issue, task.agent, task.terms):
        lifecycle.cancel(ctx, task.id, why)
    elif task.reviews:
        _follow_review(ctx, issue, task)
    elif is_lead(ctx, issue, task.agent) and awaited(ctx, issue):
        issues.update(ctx.db, issue, pending_chain=task.chain, pending_by=task.delegator_id)
        lifecycle.cancel(ctx, task.id, "Its issue now waits for others.", superseded=True)
    else:
        _update(ctx, issue, task)


def _follow_review(ctx: Context, issue: Issue, task: Task) -> None:
    if (name := reviewer_of(ctx, issue)) is None:
        lifecycle.cancel(ctx, task.id, "Its issue has no reviewer any more.")
    elif task.workspace_id not in workspaces.in_use(ctx, issue):
        lifecycle.cancel(ctx, task.id, "Its issue's work goes on in another place.")
    else:
        _update(ctx, issue, task if name == task.agent else tasks.update(ctx.db, task, agent=name))


def _update(ctx: Context, issue: Issue, task: Task) -> None:
    workspace = workspaces.for_task(ctx, issue, task)
    if workspace.id != task.workspace_id and (twin := tasks.unstarted(ctx.db, workspace.id, task.agent)):
        merge_into(ctx, issue, twin, task.terms, task.squad, task.delegator_id)
        tasks.link_comments(ctx.db, twin.id, tasks.comment_ids(ctx.db, task.id))
        lifecycle.cancel(ctx, task.id, "Its issue has moved to where its agent has a task already.", superseded=True)
        return
    wanted: dict[str, object] = {"rank": rank_of(issue), "despite_status": dormant_status(issue)}
    wanted |= workspaces.place_of(ctx.home, issue, workspace)
    wanted["reserves_directory"] = task.reserves_directory and workspace.id == task.workspace_id
    if issue.assignee and task.for_assignee and is_lead(ctx, issue, task.agent):
        wanted |= {"for_assignee": issue.assignee, "squad": ctx.config.lead(issue.assignee)[1]}
    if changed := {key: value for key, value in wanted.items() if value != getattr(task, key)}:
        task = tasks.update(ctx.db, task, **changed)
    lifecycle.reschedule(ctx, task, due_at(ctx, issue, task.retry_at))


def _follow_pending_start(ctx: Context, issue: Issue) -> None:
    """Queues a start that waited for predecessors, once they are ready, as part of the action that asked for it."""
    if issue.pending_chain is None:
        return
    if issue.status is IssueStatus.BACKLOG:  # leaving it asks anew
        issues.update(ctx.db, issue, pending_chain=None)
    elif awaited(ctx, issue):
        report_lost_predecessor(ctx, issue)
    elif issue.status not in CLOSED:
        cause = Cause(issue.pending_chain, tasks.get(ctx.db, issue.pending_by) if issue.pending_by else None)
        enqueue_start(ctx, issues.update(ctx.db, issue, pending_chain=None), Trigger.DEPENDENCY, cause)


def cancel_task(ctx: Context, task_id: int) -> Task:
    """Cancels a task for a person. If nothing else waits for its issue's start time, that is called off too."""
    was_waiting = tasks.get(ctx.db, task_id).status in UNSTARTED
    task = lifecycle.cancel(ctx, task_id)
    if was_waiting and not tasks.unstarted_of_issue(ctx.db, task.issue_id):
        issue = issues.get(ctx.db, task.issue_id)
        if issue.pending_chain is None or issue.status in DORMANT:
            call_off_start_time(ctx, issue)
    return task
