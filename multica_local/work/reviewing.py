"""What review records and decides: diffs, checks, line comments, undo, merge and discard."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from multica_local.model.diffs import Diffstat, Trees
from multica_local.model.enums import CLOSED, AuthorType, CheckResult, DiffSide, IssueStatus, Trigger, WorktreeState
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.records import Comment, Issue, Task
from multica_local.model.text import fenced
from multica_local.model.workspaces import Changeset, Worktree
from multica_local.store import changesets, comments, issues, tasks
from multica_local.work import comments as commenting
from multica_local.work import worktrees
from multica_local.work.context import Context
from multica_local.work.issue_status import set_status
from multica_local.work.queueing import Cause, wake
from multica_local.work.requests import LineComment, NewComment, NewReview


class StoredDiff(NamedTuple):
    """A diff whose files are stored."""

    checkout: str
    trees: Trees | None  # None if nothing changed
    diffstat: Diffstat


def save_diff(ctx: Context, issue_id: int, task_id: int, kept: StoredDiff, made_from: str | None = None) -> None:
    before, after = kept.trees or (None, None)
    place = {"checkout": kept.checkout, "before": before, "after": after, "made_from": made_from}
    _save(ctx, issue_id, task_id, **place, **asdict(kept.diffstat))


def save_worktree_diff(ctx: Context, worktree: Worktree, kept: StoredDiff, made_from: str) -> None:
    """It is its issue's, unless a rerun has left it behind."""
    issue = issues.find(ctx.db, worktree.issue_id)
    present = issue and worktrees.open_worktree(ctx, issue)
    if present and present.name == worktree.name:
        save_diff(ctx, worktree.issue_id, changesets.WHOLE_ISSUE, kept, made_from)


def save_check(ctx: Context, task: Task, verdict: CheckResult | None) -> None:
    """None is for a run that changed files and was not checked, which outdates the issue's result."""
    for task_id in (task.id, changesets.WHOLE_ISSUE):
        _save(ctx, task.issue_id, task_id, verdict=verdict)


def outdate_check(ctx: Context, issue_id: int) -> None:
    _save(ctx, issue_id, changesets.WHOLE_ISSUE, verdict=None)


def add_review(ctx: Context, issue_id: int, review: NewReview) -> tuple[Comment, list[Task]]:
    """One comment, and so one follow-up."""
    for index, remark in enumerate(review.comments):
        if not remark.text.strip():
            raise Invalid(f"comments[{index}].text: it is empty. Write the comment, or leave it out.")
    parts = [*filter(None, [(review.summary or "").strip()]), *map(_line_comment, review.comments)]
    if not parts:
        raise Invalid("The review is empty. Give a `summary`, or `comments` on lines.")
    return commenting.add(ctx, issue_id, NewComment("\n\n".join(["Review of your changes:", *parts])))


def _line_comment(remark: LineComment) -> str:
    side = " as it was before your changes" if remark.side is DiffSide.OLD else ""
    path = remark.path.replace("\n", r"\n").replace("`", r"\x60")
    quoted = [fenced(remark.code)] if remark.code else []
    return "\n\n".join([f"`{path}:{remark.line}`{side}", *quoted, remark.text.strip()])


def to_undo(ctx: Context, task: Task, undone: bool) -> Changeset:
    name, review = TASK.show(task.id), changesets.find(ctx.db, task.issue_id, task.id)
    if task.completed_at is None:
        raise Conflict(f"{name} is {task.status}. Wait for it to end, or cancel it.")
    if task.worktree:
        fix = f"`multica-local issue discard {ISSUE.show(task.issue_id)}` drops the whole issue's work."
        raise Conflict(f"{name} ran in a worktree, so your files are as they were. {fix}")
    if review is None or review.diffstat is None:
        raise Conflict(f"{name} has no diff, so nothing can be restored. Only a run in a git repository has one.")
    if review.trees is None:
        raise Conflict(f"{name} changed no file, so there is nothing to restore.")
    if review.undone == undone:
        fix = f"`multica-local task {'redo' if undone else 'undo'} {name}` does the opposite."
        raise Conflict(f"{name} is {'undone already' if undone else 'not undone'}. {fix}")
    return review


def set_undone(ctx: Context, task: Task, undone: bool) -> None:
    """The comment tells the agent's next run."""
    _save(ctx, task.issue_id, task.id, undone=undone)
    outdate_check(ctx, task.issue_id)
    if issues.find(ctx.db, task.issue_id):
        news = f"The user {'undid' if undone else 'brought back'} the changes of {TASK.show(task.id)}."
        comments.add_system(ctx.db, task.issue_id, news, task.id)


def merged(ctx: Context, worktree: Worktree, news: str) -> None:
    worktrees.close(ctx, worktree, WorktreeState.MERGED)
    worktrees.note(ctx, worktree, news)
    if issue := issues.find(ctx.db, worktree.issue_id):
        set_status(ctx, issue, IssueStatus.DONE, None)


def discarded(ctx: Context, worktree: Worktree, news: str) -> None:
    if worktree.state is WorktreeState.OPEN:
        worktrees.close(ctx, worktree, WorktreeState.DISCARDED)
    worktrees.note(ctx, worktree, news)
    if (issue := issues.find(ctx.db, worktree.issue_id)) and issue.status not in CLOSED:
        set_status(ctx, issue, IssueStatus.CANCELLED, None)


def resolver(ctx: Context, issue: Issue) -> str:
    if issue.assignee is None:
        name = ISSUE.show(issue.id)
        raise Invalid(f"{name} has no assignee. Give it one: `multica-local issue assign {name} AGENT --no-start`.")
    return issue.assignee


def ask_to_resolve(ctx: Context, issue_id: int, target: str, conflicts: Sequence[str], details: str) -> Task:
    """Not through `comments.add`, since a file's name could be read as a mention."""
    issue = issues.get(ctx.db, issue_id)
    request = [
        f"`{target}` has moved on, and conflicts with your work. A merge of it is under way in your worktree, "
        "with conflicts in these files:",
        fenced("\n".join(conflicts)),
        *([fenced(details)] if details else []),
        "Edit them so that both sides' changes hold and no conflict marker is left. "
        "The merge is committed for you when you finish.",
    ]
    comment = comments.add(ctx.db, issue.id, AuthorType.PERSON, "user", "\n\n".join(request))
    task = wake(ctx, issue, resolver(ctx, issue), Trigger.COMMENT, Cause.of(None), [comment.id])
    if task is None:
        raise Conflict(f"{ISSUE.show(issue.id)} waits for other issues, so its assignee cannot start yet.")
    return task


def _save(ctx: Context, issue_id: int, task_id: int, **values: object) -> None:
    changesets.save(ctx.db, issue_id, task_id, **values)
    if task_id != changesets.WHOLE_ISSUE:
        tasks.update(ctx.db, tasks.get(ctx.db, task_id))
    elif issue := issues.find(ctx.db, issue_id):
        issues.update(ctx.db, issue)
