"""Gives an issue to several agents, and picks one of them.

Until the pick the issue has no assignee, and its current workspace is an empty one that is no candidate's. So whatever
reads an issue's work, such as a list or a successor, finds none.
"""

from multica_local.model.enums import CLOSED, InboxKind, IssueStatus, Mode, TaskStatus
from multica_local.model.errors import Conflict, Forbidden, Invalid, about_field
from multica_local.model.ids import TASK
from multica_local.model.records import Issue, Task
from multica_local.model.workspaces import Workspace
from multica_local.store import candidates, comments, dependencies, inbox, issues, merge_queue, questions, tasks
from multica_local.store import workspaces as stored
from multica_local.work import agent_reviews, lifecycle, merge_entries, workspaces
from multica_local.work.context import Context
from multica_local.work.issue_status import child_left, set_status
from multica_local.work.merge_queue import already_queued
from multica_local.work.requests import MOST_CANDIDATES, NewIssue
from multica_local.work.waiting_work import follow_issue


def names_in(ctx: Context, new: NewIssue, by: Task | None) -> list[str]:
    """The agents that a new issue names as candidates, as the configuration spells them."""
    if not new.candidates:
        return []
    if by:
        raise Forbidden("Only a person asks for candidates.", "candidates", hint="Name one `assignee`.")
    typed = new.candidates.replace(",", " ").split() if isinstance(new.candidates, str) else new.candidates
    if not 2 <= len(typed) <= MOST_CANDIDATES:
        cause = f"an issue takes from 2 to {MOST_CANDIDATES}, and not {len(typed)}."
        raise Invalid.at("candidates", cause, hint="A name may repeat. For one agent, make it the assignee.")
    if new.assignee:
        raise Invalid("An issue takes an assignee or candidates, not both.", "candidates", hint="Leave one out.")
    with about_field("candidates"):
        return [ctx.config.agent_name(name) for name in typed]


def add(ctx: Context, issue: Issue, names: list[str]) -> Issue:
    """Gives each of these agents a workspace on a new issue."""
    if issue.directory and issue.mode is Mode.IN_PLACE:
        raise Invalid.at("mode", "candidates cannot share a directory.", hint="Let each have a worktree.")
    if issue.plan:
        fix = "Set Plan first to No, or give `--no-plan`."
        raise Invalid.at("plan", "an issue with candidates cannot plan first.", hint=fix)
    for name in names:
        stored.update(ctx.db, workspaces.add_another(ctx, issue), candidate=name)
    return issues.update(ctx.db, issue, candidates=" ".join(names))


def pick(ctx: Context, issue_id: str, typed: str) -> Issue:
    """Makes a candidate the issue's work, and its agent the assignee. `typed` is that agent, or one of its tasks."""
    issue = issues.get(ctx.db, issue_id)
    chosen = _named(ctx, issue, typed)
    if not (chosen.picked and (issue.workspace_id, issue.assignee) == (chosen.id, chosen.candidate)):
        _refuse_pick(ctx, issue, chosen)
        _pick(ctx, issue, chosen)
        agent_reviews.act_on_pick(ctx, issue.id)
    return issues.get(ctx.db, issue.id)


def refuse_merge(ctx: Context, workspace: Workspace) -> None:
    """Raises if this is a candidate that cannot be picked, or another of its issue's waits in the merge queue."""
    if workspace.is_unpicked:
        _refuse_pick(ctx, issues.get(ctx.db, workspace.issue_id), workspace)
    for other in candidates.of_issue(ctx.db, workspace.issue_id) if workspace.candidate else ():
        if other.id != workspace.id and (entry := merge_queue.of_workspace(ctx.db, other.id)):
            raise already_queued(entry)


def pick_merged(ctx: Context, workspace: Workspace) -> None:
    """Picks a candidate once it has landed. A pick stops the others, which a refused merge must not do."""
    if workspace.is_unpicked and (issue := issues.find(ctx.db, workspace.issue_id)):
        _pick(ctx, issue, workspace)


def of_issue(ctx: Context, issue: Issue) -> list[Workspace]:
    """The issue's candidates, in the order in which they were named. Raises `Conflict` if it never had any."""
    if found := candidates.of_issue(ctx.db, issue.id):
        return found
    raise Conflict(f"{issue.id} has no candidates.", hint="Name them when you create an issue.")


def _named(ctx: Context, issue: Issue, typed: str) -> Workspace:
    every = {each: tasks.in_workspace(ctx.db, each) for each in of_issue(ctx, issue)}
    wanted = typed.removeprefix("@").casefold()
    found = [each for each in every if wanted == (each.candidate or "").casefold()] or [
        each for each, own in every.items() if any(wanted in (str(t.id), TASK.show(t.id).casefold()) for t in own)
    ]
    if found[1:]:
        found = [each for each in found if workspaces.can_serve(ctx, each, issue)] or found[:1]
    if len(found) == 1:
        return found[0]
    listed = (f"{each.candidate} ({TASK.show(own[-1].id) if own else 'not started'})" for each, own in every.items())
    cause = f"{found[0].candidate} is a candidate {len(found)} times." if found else f"{issue.id} has no such one."
    raise Invalid.at("candidate", cause, hint=f"Name one of these, or its task: {', '.join(listed)}.")


def _refuse_pick(ctx: Context, issue: Issue, chosen: Workspace) -> None:
    if issue.status in CLOSED:
        raise Conflict(f"{issue.id} is {issue.status}.", hint="Reopen it first.")
    workspaces.refuse_if_dropped(ctx, issue, chosen)


def _pick(ctx: Context, issue: Issue, chosen: Workspace) -> None:
    others = [each for each in candidates.of_issue(ctx.db, issue.id) if each.id != chosen.id]
    for other in others:
        stored.update(ctx.db, other, picked=False)
        merge_entries.withdraw(ctx, issue.id, "another candidate was picked", other.id)
    stored.update(ctx.db, chosen, picked=True)
    was_first = bool(issue.candidates)
    issue = issues.update(ctx.db, issue, candidates="", assignee=chosen.candidate, workspace_id=chosen.id)
    own = tasks.in_workspace(ctx.db, chosen)
    which = f", in the workspace of {TASK.show(own[-1].id)}" if own else ""
    comments.add_system(ctx.db, issue.id, f"The user picked the work of {chosen.candidate}{which}.")
    ids = {other.id for other in others}
    questions.close(ctx.db, [it for it in questions.open_on(ctx.db, issue.id) if it.candidate_id in ids])
    inbox.archive_issue(ctx.db, issue.id, kind=InboxKind.TASK_FAILED)
    _take_status(ctx, issue, chosen, was_first)
    for task in tasks.active_of_issue(ctx.db, issue.id):
        if task.workspace_id in ids:
            lifecycle.cancel(ctx, task.id, "Another candidate was picked.", superseded=True)
    for each in (issue, *dependencies.dependants(ctx.db, issue.id)):
        follow_issue(ctx, each.id)


def _take_status(ctx: Context, issue: Issue, chosen: Workspace, was_first: bool) -> None:
    """Gives the issue the status that it would have if the picked candidate had been its assignee all along."""
    own = tasks.in_workspace(ctx.db, chosen)
    if questions.open_on(ctx.db, issue.id) or not all(task.completed_at for task in own):
        return
    last = last_run(chosen, own)
    if not (last and last.status is TaskStatus.COMPLETED):
        if issue.status in (IssueStatus.IN_PROGRESS, IssueStatus.IN_REVIEW):
            set_status(ctx, issue, IssueStatus.TODO, None)
    elif issue.status in (IssueStatus.TODO, IssueStatus.IN_PROGRESS):
        set_status(ctx, issue, IssueStatus.IN_REVIEW, last)
    elif issue.status is IssueStatus.IN_REVIEW and was_first:
        child_left(ctx, issue, "is now in_review", None)


def last_run(candidate: Workspace, own: list[Task]) -> Task | None:
    """The last of a candidate's tasks that is its own agent's, or a stand-in's. A review is not."""
    return next((task for task in reversed(own) if task.asked_agent == candidate.candidate and not task.reviews), None)
