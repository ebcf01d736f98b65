"""An issue's worktree, as a row: made, given conflicts to resolve, merged or discarded."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from multica_local.git.layout import layout_at, layout_of
from multica_local.git.untracked_files import Extras
from multica_local.model.enums import Mode, Preparation, WorktreeState
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.records import Issue
from multica_local.model.workspaces import Worktree
from multica_local.store import changesets, comments, issues, tasks, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import workspace_of

LONGEST_SLUG = 40


def worktree_of(ctx: Context, issue: Issue) -> Worktree | None:
    """The present one. A rerun leaves others behind."""
    return worktrees.find(ctx.db, workspace_of(issue)) if issue.mode is Mode.WORKTREE else None


def open_worktree(ctx: Context, issue: Issue) -> Worktree | None:
    worktree = worktree_of(ctx, issue)
    return worktree if worktree and worktree.state is WorktreeState.OPEN else None


def to_review(ctx: Context, issue: Issue) -> Worktree:
    """Its open worktree, which no task is about to change."""
    name, worktree = ISSUE.show(issue.id), worktree_of(ctx, issue)
    if issue.mode is Mode.IN_PLACE:
        raise Conflict(
            f"{name} works in place, so it has no branch. To keep its changes, mark it done; "
            "to drop them, use `multica-local task undo`."
        )
    _refuse_if_active(ctx, issue.id)
    if worktree is None:
        raise Conflict(f"{name} has no worktree yet. Its first run makes one.")
    if worktree.state is not WorktreeState.OPEN:
        raise Conflict(f"The worktree of {name} was {worktree.state} already. A comment starts new work on it.")
    return worktree


def to_discard(ctx: Context, issue_id: int) -> list[Worktree]:
    _refuse_if_active(ctx, issue_id)
    left = [worktree for worktree in worktrees.of_issue(ctx.db, issue_id) if is_left(ctx, worktree)]
    return left or [to_review(ctx, issues.get(ctx.db, issue_id))]  # which says why there is none


def is_left(ctx: Context, worktree: Worktree) -> bool:
    return worktree.state is WorktreeState.OPEN or (ctx.home.work / worktree.name).exists()


def _refuse_if_active(ctx: Context, issue_id: int) -> None:
    for task in tasks.active_of_issue(ctx.db, issue_id):
        doing = f"{TASK.show(task.id)} is {task.status}"
        raise Conflict(f"{ISSUE.show(issue_id)} is not finished: {doing}. Wait for it to end, or cancel it.")


def follow(ctx: Context, worktree: Worktree, directory: str) -> bool:
    """True if the directory is in its checkout, or in the one that is left now that this has moved or gone."""
    layout = layout_of(Path(directory))
    if layout and layout_at(worktree.checkout) is None and layout.data_of(ctx.home.work / worktree.name):
        worktrees.rehome(ctx.db, worktree.checkout, str(layout.top))
        return True
    return layout is not None and str(layout.top) == worktree.checkout


def branch_for(name: str, title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:LONGEST_SLUG].strip("-")
    return f"multica/{name}/{slug or 'work'}"


def begin(ctx: Context, worktree: Worktree) -> None:
    """It takes over from the issue's earlier ones. Their rows stay, since other work may build on them."""
    earlier = worktrees.of_issue(ctx.db, worktree.issue_id)
    for other in earlier:
        if other.name == worktree.name:
            worktrees.rename(ctx.db, other, f"{other.name}~{len(earlier)}")
        elif other.checkout == worktree.checkout:
            worktrees.retarget(ctx.db, other, worktree.branch)
    worktrees.add(ctx.db, worktree)
    changesets.forget(ctx.db, worktree.issue_id)
    _announce(ctx, worktree)


def update(ctx: Context, worktree: Worktree, /, **values: Any) -> Worktree:
    _announce(ctx, worktree)
    return worktrees.update(ctx.db, worktree, **values)


def set_preparation(ctx: Context, worktree: Worktree, preparation: Preparation, extras: Extras | None = None) -> None:
    worktrees.update(ctx.db, worktree, preparation=preparation)
    if extras is not None:
        worktrees.set_extras(ctx.db, worktree.name, extras)


def note(ctx: Context, worktree: Worktree, news: str) -> None:
    if issues.find(ctx.db, worktree.issue_id):
        comments.add_system(ctx.db, worktree.issue_id, news)


def close(ctx: Context, worktree: Worktree, state: WorktreeState) -> Worktree:
    worktrees.retarget(ctx.db, worktree, worktree.target)
    return update(ctx, worktree, state=state)


def abandon(ctx: Context, issue: Issue) -> None:
    """A deleted issue's are never merged, so nothing may go into them."""
    for worktree in worktrees.of_issue(ctx.db, issue.id):
        worktrees.retarget(ctx.db, worktree, worktree.target)


def built_on(ctx: Context, worktree: Worktree) -> list[Worktree]:
    """Those whose work it started from."""
    return [other for name in worktree.builds_on.split() if (other := worktrees.find(ctx.db, name))]


def _announce(ctx: Context, worktree: Worktree) -> None:
    if issue := issues.find(ctx.db, worktree.issue_id):
        issues.update(ctx.db, issue)
