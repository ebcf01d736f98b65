"""Create, change and delete issues. `by` is the run that asks, or None for a person."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict

from multica_local.config.home import Home
from multica_local.config.schema import Config
from multica_local.git.layout import layout_of
from multica_local.model.enums import CLOSED, READY, SETTLED, IssueStatus, Mode, Trigger
from multica_local.model.errors import Conflict, Forbidden, Invalid, NotFound, about_field
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue, Task
from multica_local.store import dependencies, issues, tasks
from multica_local.work import permissions, worktrees
from multica_local.work.context import Context
from multica_local.work.dependencies import refuse_cycle, set_after
from multica_local.work.directories import project_of, usable_directory, workspace_of
from multica_local.work.issue_status import block, child_left, release, set_status
from multica_local.work.outcomes import cancel
from multica_local.work.queueing import Cause, follow_issue, new_workspace, wake
from multica_local.work.requests import IssueChange, NewIssue

LATEST_START = 7_000_000_000  # in the year 2191


def create(ctx: Context, new: NewIssue, by: Task | None = None) -> Issue:
    parent = origin = _named(ctx, "parent", new.parent)
    if by:
        origin = issues.get(ctx.db, by.issue_id)
        if new.directory or new.project or new.mode:
            raise Forbidden("A run cannot choose a directory. Leave it out: the new issue uses the run's.")
        if parent and parent.id != origin.id:
            raise Forbidden("A run creates sub-issues of its own issue only. Leave `parent` out.")
        _refuse_done(new.status)
        if new.assignee and (
            objection := permissions.objection(
                ctx, by, ctx.config.lead(ctx.config.assignee_name(new.assignee))[0], origin
            )
        ):
            raise Forbidden(objection)
        parent = origin if ISSUE.owns(origin.id) else None
    if origin and not (new.directory or new.project):
        mode = new.mode or origin.mode
        shared = None if mode is Mode.WORKTREE else workspace_of(origin)
        place = {"directory": origin.directory, "project": origin.project, "workspace": shared, "mode": mode}
    else:
        place = checked_location(ctx.config, ctx.home, ctx.environ, new.directory, new.project)
    issue = add(ctx, new, place, parent=parent, autopilot_run_id=origin.autopilot_run_id if origin else None)
    _refuse_unfit_worktree(issue)
    if new.after:
        issue = set_after(ctx, issue, _predecessors(ctx, new.after), by)
    if new.start and issue.status is not IssueStatus.BACKLOG:
        wake(ctx, issue, issue.assignee, Trigger.ASSIGNMENT, Cause.of(by))
    return issue


def add(
    ctx: Context,
    new: NewIssue,
    place: Mapping[str, str | None],
    row_id: int | None = None,
    parent: Issue | None = None,
    autopilot_run_id: int | None = None,
) -> Issue:
    """The row alone: it starts nothing."""
    mode = new.mode or (usual_mode(ctx.config, place) if row_id is None else Mode.IN_PLACE)
    return issues.add(
        ctx.db,
        row_id,
        title=checked_title(new.title),
        description=new.description or "",
        status=new.status,
        priority=new.priority,
        assignee=_assignee(ctx, new.assignee),
        parent_id=parent.id if parent else None,
        start_at=_timestamp(new.start_at),
        autopilot_run_id=autopilot_run_id,
        **{"workspace": None, "mode": mode, **place},
    )


def update(ctx: Context, issue_id: int, change: IssueChange, by: Task | None = None) -> Issue:
    issue = before = issues.get(ctx.db, issue_id)
    if by:
        if issue.id != by.issue_id or change != IssueChange(status=change.status):
            raise Forbidden("A run may change only the status of its own issue.")
        if change.status is not UNSET:
            _refuse_done(change.status)
            tasks.update(ctx.db, by, blocked_issue=change.status is IssueStatus.BLOCKED)
    if values := _changed_values(ctx, issue, change):
        issue = issues.update(ctx.db, issue, **values)
        if (issue.directory, issue.mode) != (before.directory, before.mode):
            issue = _moved(ctx, before, issue)
        follow_issue(ctx, before, issue)
    if change.after is not UNSET:
        set_after(ctx, issue, _predecessors(ctx, change.after), by)
    if issue.parent_id != before.parent_id:
        refuse_cycle(ctx, issue)
        if before.status not in SETTLED:
            child_left(ctx, before, "was moved away", by)
    issue = issues.get(ctx.db, issue.id)
    if change.status is not UNSET:
        issue = set_status(ctx, issue, change.status, by)
    assigned = issue.assignee != before.assignee or change.start is True
    left_backlog = before.status is IssueStatus.BACKLOG and issue.status not in CLOSED
    if (assigned or left_backlog) and change.start is not False and issue.status is not IssueStatus.BACKLOG:
        wake(ctx, issue, issue.assignee, Trigger.ASSIGNMENT, Cause.of(by))
    elif before.status in CLOSED:
        release(ctx, issue)
    return issues.get(ctx.db, issue.id)


def delete(ctx: Context, issue_id: int) -> None:
    """Its tasks stay, as the record of what ran and what it cost."""
    issue = issues.get(ctx.db, issue_id)
    for dependant in dependencies.dependants(ctx.db, issue.id) if issue.status not in READY else ():
        blocked = block(ctx, dependant, f"{ISSUE.show(issue.id)}, which was deleted", None)
        issues.update(ctx.db, blocked, awaiting_chain=None)
    if issue.status not in SETTLED:  # closed first, so that no cancel below wakes anybody on it
        issues.update(ctx.db, issue, status=IssueStatus.CANCELLED)
        child_left(ctx, issue, "was deleted", None)
    while active := tasks.active_of_issue(ctx.db, issue.id):
        cancel(ctx, active[0].id, "Its issue was deleted.")
    worktrees.abandon(ctx, issue)
    issues.delete(ctx.db, issue)


def _changed_values(ctx: Context, issue: Issue, change: IssueChange) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if change.title is not UNSET:
        values["title"] = checked_title(change.title)
    if change.description is not UNSET:
        values["description"] = change.description or ""
    if change.priority is not UNSET:
        values["priority"] = change.priority
    if change.assignee not in (UNSET, issue.assignee):
        values["assignee"] = _assignee(ctx, change.assignee or None)
    if change.start_at is not UNSET:
        values["start_at"] = _timestamp(change.start_at)
    if change.parent is not UNSET:
        parent = _named(ctx, "parent", change.parent)
        values["parent_id"] = parent.id if parent else None
    new_directory = change.directory not in (UNSET, issue.directory)
    new_project = change.project not in (UNSET, issue.project)
    if new_directory or (new_project and change.project):
        directory, project = (
            change.directory if new_directory else None,
            change.project if new_project else None,
        )
        values |= checked_location(ctx.config, ctx.home, ctx.environ, directory or None, project or None)
    elif new_project:
        values["project"] = None
    if change.mode is not UNSET or values.get("project"):
        values["mode"] = change.mode or usual_mode(ctx.config, asdict(issue) | values)
    elif not values.get("directory", issue.directory):
        values["mode"] = Mode.IN_PLACE
    return {key: value for key, value in values.items() if value != getattr(issue, key)}


def usual_mode(config: Config, place: Mapping[str, str | None]) -> Mode:
    project = project_of(config, place["project"], place["directory"]) if place["directory"] else None
    return project.mode if project else Mode.IN_PLACE


def _moved(ctx: Context, before: Issue, issue: Issue) -> Issue:
    name = ISSUE.show(issue.id)
    if worktree := worktrees.open_worktree(ctx, before):
        if issue.mode is Mode.WORKTREE and issue.directory and worktrees.follow(ctx, worktree, issue.directory):
            return issue
        raise Conflict(f"{name} has a worktree, on {worktree.branch}. Merge or discard that before you move it.")
    _refuse_unfit_worktree(issue)
    if Mode.WORKTREE not in (before.mode, issue.mode):
        return issue
    has_run = any(task.dispatched_at for task in tasks.of_issue(ctx.db, issue.id))
    return issues.update(ctx.db, issue, workspace=new_workspace(ctx, issue) if has_run else None)


def _refuse_unfit_worktree(issue: Issue) -> None:
    if issue.mode is Mode.WORKTREE and not (issue.directory and layout_of(Path(issue.directory))):
        cause = f"{issue.directory} is not in one" if issue.directory else "the issue has no directory"
        raise Invalid.at("mode", f"a worktree needs a git repository, and {cause}. Name one, or work in place.")


def checked_title(typed: str) -> str:
    title = " ".join(typed.split())
    if not title:
        raise Invalid.at("title", "it is empty. Say in a line what the issue is about.")
    return title


def _assignee(ctx: Context, typed: str | None) -> str | None:
    with about_field("assignee"):
        return ctx.config.assignee_name(typed) if typed else None


def _timestamp(time: datetime | None) -> float | None:
    if time and not 0 <= time.timestamp() < LATEST_START:
        raise Invalid.at("start_at", f"the year {time.year} is out of range. Check the date.")
    return time.timestamp() if time else None


def checked_location(
    config: Config, home: Home, environ: Mapping[str, str], directory: str | None, project: str | None
) -> dict[str, str | None]:
    if directory and project:
        raise Invalid("An issue takes a directory or a project, not both. Leave one out.", "project")
    with about_field("project" if project else "directory"):
        if project:
            project = config.project_name(project)
            directory = config.projects[project].path
        return {
            "directory": usable_directory(home, environ, directory) if directory else None,
            "project": project or None,
        }


def _named(ctx: Context, key: str, typed: str | None) -> Issue | None:
    try:
        return issues.get(ctx.db, ISSUE.parse(typed)) if typed else None
    except NotFound as problem:
        raise Invalid.at(key, problem) from None


def _predecessors(ctx: Context, typed: str | list[str] | None) -> list[Issue]:
    names = typed.replace(",", " ").split() if isinstance(typed, str) else typed or ()
    return list(filter(None, (_named(ctx, "after", name) for name in names)))


def _refuse_done(status: IssueStatus) -> None:
    if status is IssueStatus.DONE:
        raise Forbidden("Only a person marks an issue done. Finish your run, and it goes to review.")
