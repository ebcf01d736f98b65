"""Changes issues. `by` is the run that asks, or None for a person."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict

from multica_local.model.enums import (
    CLOSED,
    DORMANT,
    SETTLED,
    InboxKind,
    IssueStatus,
    Mode,
    PlanState,
    Trigger,
)
from multica_local.model.errors import Conflict, Forbidden, Problem
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.store import issues, questions, tasks
from multica_local.work import agent_reviews, permissions, workspaces
from multica_local.work.context import Context
from multica_local.work.dependencies import refuse_cycle, set_after
from multica_local.work.issue_fields import (
    checked_assignee,
    checked_location,
    checked_reviewer,
    checked_start_time,
    checked_title,
    named_issue,
    named_predecessors,
    usual_mode,
)
from multica_local.work.issue_status import child_left, set_status
from multica_local.work.labels import change_labels
from multica_local.work.questions import withdraw
from multica_local.work.queueing import Cause, enqueue_start
from multica_local.work.requests import ChangeOfSeveral, IssueChange
from multica_local.work.start_conditions import reviewer_of
from multica_local.work.waiting_work import follow_issue, follow_links


def update(ctx: Context, issue_id: str, change: IssueChange, by: Task | None = None) -> Issue:
    """Changes an issue's fields. Its waiting work follows, and a run that has started goes on."""
    issue = before = issues.get(ctx.db, issue_id)
    if by:
        change = _as_asked_by_run(ctx, issue, change, by)
    if values := _changed_values(ctx, issue, change):
        if issue.candidates and values.keys() & {"assignee", "directory", "mode", "plan"}:
            if workspaces.open_candidates(ctx, issue):
                cause = f"{issue.id} has candidates, so its assignee, place and plan cannot change yet."
                raise workspaces.pick_first(issue.id, cause)
            values["candidates"] = ""  # all were discarded
        old_start = {"pending_chain": None} if "assignee" in values else {}
        issue = issues.update(ctx.db, issue, **values, **old_start)
        if (issue.directory, issue.mode) != (before.directory, before.mode):
            workspaces.follow_move(ctx, issue)
    change_labels(ctx, issue, change)
    if issue.parent_id != before.parent_id:
        refuse_cycle(ctx, issue)
        if before.status not in SETTLED:
            child_left(ctx, before, "was moved away", by)
    if change.after is not UNSET:
        set_after(ctx, issue, named_predecessors(ctx, change.after), by)
    issue = issues.get(ctx.db, issue.id)
    if change.status is not UNSET:
        issue = set_status(ctx, issue, change.status, by)
    if _asks_for_a_start(before, issue, change):  # first, so that the issue is never without work in between
        enqueue_start(ctx, issue, Trigger.ASSIGNMENT, Cause.of(by))
    _withdraw_questions(ctx, before, issue)
    follow_issue(ctx, issue.id)
    if change.reviewer and issue.status is IssueStatus.IN_REVIEW and issue.reviewer != before.reviewer:
        for workspace_id in workspaces.in_use(ctx, issue):
            agent_reviews.request(ctx, issue, workspace_id, Cause.of(None))
    if change.after is not UNSET or issue.parent_id != before.parent_id:
        follow_links(ctx, issue.id, before.parent_id)
    return issues.get(ctx.db, issue.id)


def _as_asked_by_run(ctx: Context, issue: Issue, change: IssueChange, by: Task) -> IssueChange:
    """Refuses what a run may not change, notes whether it blocks its issue, and gives the change to make."""
    permissions.refuse_reviewer(by)
    if issue.id != by.issue_id or change != IssueChange(status=change.status):
        raise Forbidden("A run may change only the status of its own issue.", hint="Say the rest in a comment.")
    if change.status is UNSET:
        return change
    permissions.refuse_done(change.status)
    permissions.refuse_candidate(issue)
    if change.status in SETTLED and (by.plans or questions.open_on(ctx.db, issue.id)):
        raise Conflict(f"{issue.id} waits for the person's answer or approval.", "status", hint="End your run.")
    tasks.update(ctx.db, by, blocked_issue=change.status is IssueStatus.BLOCKED)
    if change.status is IssueStatus.IN_REVIEW and reviewer_of(ctx, issue):  # it gets there by its reviewer
        return IssueChange(status=IssueStatus.IN_PROGRESS)
    return change


def _withdraw_questions(ctx: Context, before: Issue, issue: Issue) -> None:
    """Withdraws the questions of agents that no longer have the issue, and a plan that is no longer wanted."""
    unwanted = [
        question
        for question in questions.open_on(ctx.db, issue.id)
        if (question.kind is InboxKind.PLAN and (issue.plan is None or issue.assignee != before.assignee))
        or ctx.config.works_on(question.agent, before.assignee) > ctx.config.works_on(question.agent, issue.assignee)
    ]
    withdraw(ctx, issue.id, unwanted)


def update_several(ctx: Context, change: ChangeOfSeveral) -> list[Issue]:
    """Makes one change to several issues, oldest first. If one refuses it, none is changed."""
    found = {issue.number: issue.id for issue in (issues.get(ctx.db, ISSUE.canonical(typed)) for typed in change.ids)}
    ids = [found[number] for number in sorted(found)]
    for issue_id in ids:
        try:
            update(ctx, issue_id, change)
        except Problem as problem:
            if len(ids) == 1:
                raise
            cause = f"{issue_id}: {problem.cause} No issue was changed."
            raise type(problem)(cause, problem.field, hint=problem.hint) from None
    return [issues.get(ctx.db, issue_id) for issue_id in ids]


def _asks_for_a_start(before: Issue, issue: Issue, change: IssueChange) -> bool:
    if issue.status is IssueStatus.BACKLOG or change.start is not UNSET:
        return issue.status is not IssueStatus.BACKLOG and change.start is True
    if issue.status in CLOSED and issue.status is not before.status:
        return False
    return issue.assignee != before.assignee or (before.status is IssueStatus.BACKLOG and issue.status not in DORMANT)


def _changed_values(ctx: Context, issue: Issue, change: IssueChange) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if change.title is not UNSET:
        values["title"] = checked_title(change.title)
    if change.description is not UNSET:
        values["description"] = change.description or ""
    if change.priority is not UNSET:
        values["priority"] = change.priority
    if change.assignee not in (UNSET, issue.assignee):
        values["assignee"] = checked_assignee(ctx, change.assignee or None)
    if change.start_at is not UNSET:
        values["start_at"] = checked_start_time(change.start_at)
    if change.plan is not UNSET:
        values["plan"] = PlanState.WANTED if change.plan else None
    if change.reviewer not in (UNSET, issue.reviewer):
        values["reviewer"] = checked_reviewer(ctx, change.reviewer or None)
    if change.parent is not UNSET:
        parent = named_issue(ctx, "parent", change.parent)
        values["parent_id"] = parent.id if parent else None
    new_directory = change.directory not in (UNSET, issue.directory)
    new_project = change.project not in (UNSET, issue.project)
    if new_directory or (new_project and change.project):
        directory = change.directory if new_directory else None
        project = change.project if new_project else None
        values |= checked_location(ctx.config, ctx.home, ctx.environ, directory or None, project or None)
    elif new_project:
        values["project"] = None
    if change.mode is not UNSET or values.get("project"):
        values["mode"] = change.mode or usual_mode(ctx.config, asdict(issue) | values)
    elif not values.get("directory", issue.directory):
        values["mode"] = Mode.IN_PLACE
    return {key: value for key, value in values.items() if value != getattr(issue, key)}
