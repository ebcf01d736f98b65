"""Creates issues. `by` is the run that asks, or None for a person."""

from collections.abc import Mapping

from multica_local.model.enums import (
    IssueKind,
    IssueStatus,
    Mode,
    PlanState,
    Trigger,
)
from multica_local.model.errors import Forbidden
from multica_local.model.ids import ID_FORMATS
from multica_local.model.records import Issue, Task
from multica_local.store import issues
from multica_local.work import (
    candidates,
    permissions,
    plans,
    workspaces,
)
from multica_local.work.attachments import attach
from multica_local.work.context import Context
from multica_local.work.dependencies import set_after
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
from multica_local.work.labels import change_labels
from multica_local.work.queueing import Cause, enqueue_start
from multica_local.work.requests import IssueChange, NewIssue
from multica_local.work.waiting_work import follow_links


def create(ctx: Context, new: NewIssue, by: Task | None = None) -> Issue:
    """Adds an issue, and queues its assignee. With no place of its own, it works where its parent or `by` does."""
    parent = origin = named_issue(ctx, "parent", new.parent)
    if by:
        origin = issues.get(ctx.db, by.issue_id)
        _refuse_beyond_a_run(ctx, new, by, origin, parent)
        parent = origin if origin.kind is IssueKind.ISSUE else None
    inherits = origin and not (new.directory or new.project)
    if origin and inherits:
        place = {"directory": origin.directory, "project": origin.project}
    else:
        place = checked_location(ctx.config, ctx.home, ctx.environ, new.directory, new.project)
    names = candidates.names_in(ctx, new, by)
    mode = (
        new.mode
        or (Mode.WORKTREE if names and place["directory"] else None)
        or (parent.mode if parent and inherits else usual_mode(ctx.config, place))
    )
    firing_id = origin.autopilot_run_id if origin else None
    issue = add(ctx, new, place, mode, parent=parent, shares_with=origin if inherits else None, firing_id=firing_id)
    workspaces.refuse_unfit_worktree(issue)
    if by and origin and origin.imported:
        issue = issues.update(ctx.db, issue, imported=True)
    # A sub-issue that a run creates is covered by its parent's plan, so the project's setting does not apply.
    if new.plan if by and parent else plans.is_wanted(ctx.config, new.plan, place):
        issue = issues.update(ctx.db, issue, plan=PlanState.WANTED)
    if names:
        issue = candidates.add(ctx, issue, names)
    attach(ctx, new.attachments, issue.id, None, by)
    if new.labels:
        change_labels(ctx, issue, IssueChange(labels=new.labels))
    if new.after:
        set_after(ctx, issue, named_predecessors(ctx, new.after), by)
        issue = issues.get(ctx.db, issue.id)
    if new.start and issue.status is not IssueStatus.BACKLOG:
        enqueue_start(ctx, issue, Trigger.ASSIGNMENT, Cause.of(by))
    if parent and new.after:
        follow_links(ctx, issue.id)
    return issue


def add(
    ctx: Context,
    new: NewIssue,
    place: Mapping[str, str | None],
    mode: Mode,
    kind: IssueKind = IssueKind.ISSUE,
    parent: Issue | None = None,
    shares_with: Issue | None = None,
    firing_id: int | None = None,
) -> Issue:
    """Adds the row and its first workspace, and starts nothing. A `run_only` firing's row has the firing's number."""
    number = firing_id if firing_id and kind is IssueKind.AUTOPILOT else issues.next_number(ctx.db, kind)
    issue_id = ID_FORMATS[kind].show(number)
    return issues.add(
        ctx.db,
        id=issue_id,
        kind=kind,
        number=number,
        title=checked_title(new.title),
        description=new.description or "",
        status=new.status,
        priority=new.priority,
        assignee=checked_assignee(ctx, new.assignee),
        reviewer=checked_reviewer(ctx, new.reviewer),
        parent_id=parent.id if parent else None,
        start_at=checked_start_time(new.start_at),
        autopilot_run_id=firing_id,
        workspace_id=workspaces.add_first(ctx, issue_id, place["directory"], mode, shares_with).id,
        mode=mode,
        typed_by_person=new.typed_by_person,
        **place,
    )


def _refuse_beyond_a_run(ctx: Context, new: NewIssue, by: Task, own: Issue, parent: Issue | None) -> None:
    permissions.refuse_reviewer(by)
    if new.reviewer:
        raise Forbidden("Only a person chooses a reviewer.", "reviewer", hint="Leave `reviewer` out.")
    permissions.refuse_candidate(own)
    if by.plans:
        raise Forbidden("A run that is only planning creates no issues.", hint="Name them in the plan.")
    if new.plan is False and own.kind is not IssueKind.ISSUE:
        raise Forbidden("Only a person can do without a project's plan.", "plan", hint="Leave `plan` out.")
    if new.directory or new.project or new.mode:
        raise Forbidden("A run cannot choose a directory.", hint="Leave it out: the new issue uses the run's.")
    if parent and parent.id != own.id:
        raise Forbidden("A run creates sub-issues of its own issue only.", "parent", hint="Leave `parent` out.")
    if new.typed_by_person:
        raise Forbidden("A run's text is not the person's.", "typed_by_person", hint="Leave `typed_by_person` out.")
    permissions.refuse_done(new.status)
    agent = ctx.config.lead(ctx.config.assignee_name(new.assignee))[0] if new.assignee else None
    if agent and (objection := permissions.objection(ctx, by, agent, own)):
        raise objection
