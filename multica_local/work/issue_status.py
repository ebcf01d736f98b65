"""An issue's status, and what its parent and its dependants make of a change."""

from multica_local.model.enums import CLOSED, DORMANT, READY, SETTLED, InboxKind, IssueStatus, TaskStatus, Trigger
from multica_local.model.ids import ISSUE
from multica_local.model.reasons import Reason
from multica_local.model.records import Issue, Outcome, Task
from multica_local.model.text import clip
from multica_local.model.workspaces import Worktree
from multica_local.store import comments, dependencies, inbox, issues, tasks
from multica_local.work import firing_outcomes
from multica_local.work.context import Context
from multica_local.work.queueing import Cause, awaited, close, wake
from multica_local.work.worktrees import open_worktree


def set_status(ctx: Context, issue: Issue, status: IssueStatus, by: Task | None) -> Issue:
    before = issue.status
    if status is before or not ISSUE.owns(issue.id):
        return issue
    issue = issues.update(ctx.db, issue, status=status, moved_by_run=by is not None)
    if status in CLOSED:
        inbox.archive_issue(ctx.db, issue.id)
        _call_off_timed_start(ctx, issue)
    elif status is IssueStatus.IN_REVIEW and by and not _has_reviewer(ctx, issue):
        answer = clip(by.output or "", 1000)
        inbox.add_about(ctx.db, InboxKind.REVIEW, issue, f"Ready for review.\n\n{answer}".strip(), by.id)
    if status in SETTLED and before not in SETTLED:
        child_left(ctx, issue, f"is now {status}", by)
    elif status is IssueStatus.BLOCKED and not (by and by.issue_id == issue.id):  # a run's own is told as it ends
        tell_parent(ctx, issue, "is blocked.", by)
    for dependant in dependencies.dependants(ctx.db, issue.id):
        if status in READY:
            release(ctx, dependant)
        elif before in READY:
            hold_back(ctx, dependant)
        if status is IssueStatus.CANCELLED:
            block(ctx, dependant, f"{ISSUE.show(issue.id)}, which was cancelled", by)
    return issue


def release(ctx: Context, issue: Issue) -> None:
    """Starts an issue that waited for its predecessors, as part of the action that asked for it."""
    if issue.awaiting_chain is not None and issue.status not in DORMANT and not awaited(ctx, issue):
        cause = Cause(issue.awaiting_chain, tasks.get(ctx.db, issue.awaiting_by) if issue.awaiting_by else None)
        wake(ctx, issues.update(ctx.db, issue, awaiting_chain=None), issue.assignee, Trigger.DEPENDENCY, cause)


def hold_back(ctx: Context, issue: Issue) -> None:
    """Takes its assignee's task out of the queue again, if a predecessor is not ready after all."""
    task = tasks.unstarted(ctx.db, issue.id, ctx.config.lead(issue.assignee or "")[0])
    if task and awaited(ctx, issue):
        issues.update(ctx.db, issue, awaiting_chain=task.chain, awaiting_by=task.delegator_id)
        firing_outcomes.settle(
            ctx, issue, close(ctx, task, Outcome(Reason.CANCELLED, "Its issue now waits for others."))
        )


def _call_off_timed_start(ctx: Context, issue: Issue) -> None:
    for task in tasks.active_of_issue(ctx.db, issue.id) if issue.start_at else ():
        if task.status is TaskStatus.DEFERRED and task.due_at == issue.start_at:
            why = f"Its issue was {issue.status} before its start time."
            firing_outcomes.settle(ctx, issue, close(ctx, task, Outcome(Reason.CANCELLED, why)))


def block(ctx: Context, issue: Issue, lost: str, by: Task | None) -> Issue:
    """For a dependant whose predecessor will never be ready."""
    issue = issues.get(ctx.db, issue.id)
    if issue.status in CLOSED or not awaited(ctx, issue):
        return issue
    news = f"{ISSUE.show(issue.id)} waits for {lost}. {how_to_start_anyway(issue)}"
    comments.add_system(ctx.db, issue.id, news)
    inbox.add_about(ctx.db, InboxKind.DEPENDENCY_BLOCKED, issue, news)
    return issue if issue.status is IssueStatus.BACKLOG else set_status(ctx, issue, IssueStatus.BLOCKED, by)


def how_to_start_anyway(issue: Issue) -> str:
    return f"To start it anyway: `multica-local issue update {ISSUE.show(issue.id)} --after '' --start`."


def is_idle_in_progress(ctx: Context, issue: Issue) -> bool:
    return issue.status is IssueStatus.IN_PROGRESS and not tasks.active_of_issue(ctx.db, issue.id)


def child_left(ctx: Context, child: Issue, how: str, by: Task | None) -> None:
    if child.parent_id and not issues.has_open_child(ctx.db, child.parent_id):
        tell_parent(ctx, child, f"{how}. No sub-issue is open any more.", by)
        parent = issues.get(ctx.db, child.parent_id)
        if parent.moved_by_run and is_idle_in_progress(ctx, parent):
            set_status(ctx, parent, IssueStatus.IN_REVIEW, by)  # nobody was there to wake


def tell_parent(ctx: Context, child: Issue, news: str, by: Task | None) -> None:
    if child.parent_id is None:
        return
    parent = issues.get(ctx.db, child.parent_id)
    siblings = issues.children(ctx.db, parent.id) if open_worktree(ctx, parent) else ()
    if settled := [tree.branch for other in siblings if (tree := _offered(ctx, other))]:
        news += f" To take in the sub-issues' work, `git merge` each of: {', '.join(settled)}."
    comment = comments.add_system(ctx.db, parent.id, f"Sub-issue {ISSUE.show(child.id)} ({child.title}) {news}")
    if parent.status not in DORMANT:
        wake(ctx, parent, parent.assignee, Trigger.SUB_ISSUE, Cause.of(by), [comment.id])


def _offered(ctx: Context, child: Issue) -> Worktree | None:
    return open_worktree(ctx, child) if child.status is IssueStatus.IN_REVIEW else None


def _has_reviewer(ctx: Context, issue: Issue) -> bool:
    """A sub-issue goes back to its parent's assignee, and a person sees the whole."""
    parent = issues.get(ctx.db, issue.parent_id) if issue.parent_id else None
    return bool(parent and parent.assignee and parent.status not in DORMANT)
