"""What is recorded of a worktree, and what that does to its issue: made, sent back to resolve, merged or discarded."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from multica_local.git.untracked_files import Extras
from multica_local.model.enums import (
    CLOSED,
    InboxKind,
    IssueStatus,
    Preparation,
    Removal,
    Trigger,
    WorkspaceKind,
    WorktreeState,
)
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import TASK
from multica_local.model.records import Issue, Task
from multica_local.model.text import fenced
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store import candidates, changesets, comments, inbox, issues, tasks, workspaces
from multica_local.work import check_results, merge_entries
from multica_local.work.changesets import add_comment
from multica_local.work.context import Context
from multica_local.work.issue_status import set_status
from multica_local.work.queueing import Cause, enqueue
from multica_local.work.waiting_work import follow_issue
from multica_local.work.workspaces import make_current, pick_first

LONGEST_SLUG = 40


def idle_open_worktree(ctx: Context, workspace: Workspace) -> Worktree:
    """The workspace's open worktree, provided that no task is about to change its issue."""
    name, worktree = workspace.issue_id, workspaces.worktree(ctx.db, workspace.id)
    if workspace.kind is not WorkspaceKind.WORKTREE:
        fix = "To keep its changes, mark it done; to drop them, use Undo on its page or `multica-local task undo`."
        raise Conflict(f"{name} works in place, so it has no branch.", hint=fix)
    refuse_if_active(ctx, name, workspace.id if workspace.is_unpicked else None)  # other candidates may go on
    if worktree is None:
        raise Conflict(f"{name} has no worktree yet.", hint="Its first run makes one.")
    if worktree.state is not WorktreeState.OPEN:
        fix = "A comment starts new work on it."
        raise Conflict(f"The worktree of {name} was {worktree.state} already.", hint=fix)
    return worktree


def refuse_unpicked(ctx: Context, workspace_id: int) -> None:
    if (workspace := workspaces.get(ctx.db, workspace_id)).is_unpicked:
        raise pick_first(workspace.issue_id, f"This candidate of {workspace.issue_id} is not picked.")


def refuse_if_active(ctx: Context, issue_id: str, workspace_id: int | None = None) -> None:
    """Raises if the issue has an active task: any, or one in this workspace."""
    for task in tasks.active_of_issue(ctx.db, issue_id):
        if workspace_id in (None, task.workspace_id):
            cause = f"{issue_id} is not finished: {TASK.show(task.id)} is {task.status}."
            raise Conflict(cause, hint="Wait for it to end, or cancel it.")


def is_left(ctx: Context, worktree: Worktree) -> bool:
    """Whether there is anything of it to discard."""
    is_there = worktree.removal is not None or (ctx.home.work / worktree.folder).exists()
    return worktree.state is WorktreeState.OPEN or is_there


def others_open(ctx: Context, worktree: Worktree) -> list[Worktree]:
    """The other open worktrees of this one's issue, oldest first."""
    every = workspaces.worktrees_of_issue(ctx.db, worktree.issue_id)
    return [each for each in every if each.state is WorktreeState.OPEN and each.workspace_id != worktree.workspace_id]


def built_on(ctx: Context, worktree: Worktree) -> list[Worktree]:
    """The worktrees whose unmerged work it started from."""
    return [other for key in worktree.builds_on.split() if (other := workspaces.worktree(ctx.db, int(key)))]


def branch_for(folder: str, title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:LONGEST_SLUG].strip("-")
    return f"multica/{folder}/{slug or 'work'}"


def add(ctx: Context, worktree: Worktree) -> None:
    """Records a new worktree. The sub-issues that were to go into its issue's earlier ones now go into it."""
    for other in workspaces.worktrees_of_issue(ctx.db, worktree.issue_id):
        if other.checkout == worktree.checkout:
            workspaces.retarget(ctx.db, other, worktree.branch)
    workspaces.add_worktree(ctx.db, worktree)
    _announce(ctx, worktree)


def update(ctx: Context, worktree: Worktree, /, **values: Any) -> Worktree:
    _announce(ctx, worktree)
    return workspaces.update_worktree(ctx.db, worktree, **values)


def set_preparation(ctx: Context, worktree: Worktree, preparation: Preparation, extras: Extras | None = None) -> None:
    workspaces.update_worktree(ctx.db, worktree, preparation=preparation)
    if extras is not None:
        workspaces.set_extras(ctx.db, worktree, extras)


def add_extras(ctx: Context, worktree: Worktree, more: Extras) -> None:
    workspaces.set_extras(ctx.db, worktree, {**workspaces.extras(ctx.db, worktree), **more})


def note(ctx: Context, worktree: Worktree, notice: str) -> None:
    """Comments on its issue, unless that was deleted."""
    add_comment(ctx, worktree.issue_id, notice, candidate_id=candidates.id_of_workspace(ctx.db, worktree.workspace_id))


def merged(ctx: Context, worktree: Worktree, notice: str) -> None:
    """Closes the worktree, makes it the one that its issue shows, and marks that done. Its removal is then due."""
    make_current(ctx, worktree.issue_id, worktree.workspace_id)
    _close(ctx, worktree, WorktreeState.MERGED, notice, IssueStatus.DONE)


def discarded(ctx: Context, worktree: Worktree, notice: str) -> None:
    """Closes the worktree. Its issue goes on in another workspace if it has one, and is otherwise cancelled."""
    merge_entries.withdraw(ctx, worktree.issue_id, "its worktree was discarded", worktree.workspace_id)
    issue, others = issues.find(ctx.db, worktree.issue_id), others_open(ctx, worktree)
    if issue and others and issue.workspace_id == worktree.workspace_id:
        make_current(ctx, issue.id, others[-1].workspace_id)
    goes_on = others or tasks.active_of_issue(ctx.db, worktree.issue_id)
    status = None if issue is None or goes_on or issue.status in CLOSED else IssueStatus.CANCELLED
    _close(ctx, worktree, WorktreeState.DISCARDED, notice, status)


def collected(ctx: Context, worktree: Worktree, notice: str) -> None:
    """Closes a worktree that holds no work of its own, and leaves its issue as it is."""
    _close(
        ctx, worktree, WorktreeState.DISCARDED if worktree.head == worktree.base else WorktreeState.MERGED, notice, None
    )


def reverted(ctx: Context, worktree: Worktree, notice: str) -> None:
    """Reopens the issue of a merged worktree whose work has been taken out again."""
    update(ctx, worktree, state=WorktreeState.REVERTED)
    check_results.outdate(ctx, worktree.workspace_id)
    note(ctx, worktree, notice)
    if (issue := issues.find(ctx.db, worktree.issue_id)) and issue.status in CLOSED:
        set_status(ctx, issue, IssueStatus.TODO, None)


def removal_ended(ctx: Context, worktree: Worktree, failure: str) -> None:
    """Records that nothing more is to be removed or, with a `failure`, says once why it is still there."""
    update(ctx, worktree, removal=Removal.FAILED if failure else None)
    if failure and worktree.removal is not Removal.FAILED:
        note(ctx, worktree, failure)


def abandon(ctx: Context, issue: Issue) -> None:
    """Passes on whatever was to go into a deleted issue's worktrees, since those are never merged."""
    merge_entries.withdraw(ctx, issue.id, "it was deleted")
    for worktree in workspaces.worktrees_of_issue(ctx.db, issue.id):
        workspaces.retarget(ctx.db, worktree, worktree.target)


def resolver(ctx: Context, issue_id: str) -> str:
    """The assignee, who resolves an issue's conflicts."""
    if assignee := issues.get(ctx.db, issue_id).assignee:
        return assignee
    fix = f"Give it one on its page, or with `multica-local issue assign {issue_id} AGENT --no-start`."
    raise Invalid(f"{issue_id} has no assignee.", hint=fix)


def how_to_resolve(unmarked: Sequence[str]) -> str:
    """Tells an agent about the conflicts that have no markers."""
    return (
        "These conflicts have no markers, and stay open until you decide each. Write or delete the file or, to keep "
        "it as it is, `git add` or `touch` it:\n\n" + fenced("\n".join(unmarked))
    )


def request_to_resolve(target: str, marked: Sequence[str], unmarked: Sequence[str], details: str) -> str:
    paragraphs = [
        f"`{target}` has moved on, and conflicts with your work. A merge of it is under way in your worktree, "
        "with conflicts in these files:",
        fenced("\n".join([*marked, *unmarked])),
        *([fenced(details)] if details else []),
        "Edit them so that both sides' changes hold and no conflict marker is left. "
        "The merge is committed for you when you finish.",
        *([how_to_resolve(unmarked)] if unmarked else []),
    ]
    return "\n\n".join(paragraphs)


def ask_assignee(ctx: Context, worktree: Worktree, request: str, by_person: bool = True) -> Task:
    """Queues the assignee in this worktree. Not through `comments.add`, where a file's name could be a mention."""
    make_current(ctx, worktree.issue_id, worktree.workspace_id)
    issue = issues.get(ctx.db, worktree.issue_id)
    if by_person:
        comment = comments.add_from_person(ctx.db, issue.id, request)
    else:
        comment = comments.add_system(ctx.db, issue.id, request)
    task = enqueue(ctx, issue, resolver(ctx, issue.id), Trigger.COMMENT, Cause.of(None), [comment.id])
    if task is None:
        cause = f"{issue.id} waits for other issues, so its assignee cannot start yet."
        raise Conflict(cause, hint="Ask again once they are ready.")
    return task


def _close(ctx: Context, worktree: Worktree, state: WorktreeState, notice: str, status: IssueStatus | None) -> None:
    if worktree.state is WorktreeState.OPEN:
        workspaces.retarget(ctx.db, worktree, worktree.target)
        update(ctx, worktree, state=state, removal=Removal.DUE)
        known = changesets.of_workspace(ctx.db, worktree.workspace_id)
        check_results.close(ctx, worktree, known.measured_tree if known else None)
    note(ctx, worktree, notice)
    if issue := issues.find(ctx.db, worktree.issue_id):
        if set_status(ctx, issue, status or issue.status, None).status in CLOSED:
            inbox.archive_issue(ctx.db, issue.id, kind=InboxKind.REVIEW)  # it may have been closed all along
        follow_issue(ctx, issue.id)


def _announce(ctx: Context, worktree: Worktree) -> None:
    if issue := issues.find(ctx.db, worktree.issue_id):
        issues.update(ctx.db, issue)
