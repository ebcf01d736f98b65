"""Records what a reviewer was shown and what it submits, and tells whether a verdict still holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

from multica_local.model.errors import Forbidden, Invalid
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.verdicts import Decision, Verdict, VerdictResult
from multica_local.model.workspaces import Changeset
from multica_local.store import changesets, verdicts
from multica_local.work import check_results
from multica_local.work.context import Context
from multica_local.work.person_reviews import refuse_unfit
from multica_local.work.requests import NewVerdict


class VerdictView(Struct, kw_only=True):
    result: VerdictResult
    given: VerdictResult  # what the reviewer said, even if that is out of date
    reviewer: str
    task_id: str
    tree: str | None  # the id of the files that it read
    findings: int  # its comments on lines
    comment_id: int | None


def begin(ctx: Context, task: Task, folder: str, tree: str | None, guarded_files: str) -> None:
    """Records the tree that a reviewer is about to read."""
    verdicts.save(ctx.db, task, tree=tree, guarded_files=guarded_files)
    check_results.watch_unchecked(ctx, task, folder, tree)


def submit(ctx: Context, issue_id: str | None, new: NewVerdict, by: Task | None = None) -> None:
    """Keeps a reviewer's verdict, in place of any earlier one of its run. It counts only if the run completes."""
    if by is None or not by.reviews or issue_id not in (None, by.issue_id):
        fix = "A person merges the work, or sends comments with no verdict." if by is None else "Write a comment."
        raise Forbidden("Only the run that was started to review an issue gives its verdict.", hint=fix)
    refuse_unfit(new.comments)
    if new.verdict is Decision.REQUEST_CHANGES and not (new.summary.strip() or new.comments):
        raise Invalid("The review does not say what to change.", "summary", hint="Give a `summary`, or `comments`.")
    verdicts.save(ctx.db, by, submitted=msgspec.json.encode(new).decode())


def present_tree(changeset: Changeset | None) -> str | None:
    """The workspace's tree at the last look. None if its files have changed in a way that nobody has judged."""
    if changeset is None:
        return None
    if changeset.checked_in is None:  # its folder has gone, and its check may be about the merged result
        return changeset.measured_tree
    return None if changeset.outdated else changeset.checked_tree


def on_present_tree(ctx: Context, workspace_id: int) -> Verdict | None:
    tree = present_tree(changesets.of_workspace(ctx.db, workspace_id))
    return _on_tree(verdicts.ended_in(ctx.db, [workspace_id]), tree)


def views(ctx: Context, whole: Mapping[int, Changeset], workspace_ids: Sequence[int]) -> dict[int, VerdictView]:
    """The verdict to show for each of these workspaces that has had a review. `whole` has their changesets."""
    history = defaultdict(list)
    for verdict in verdicts.ended_in(ctx.db, workspace_ids):
        history[verdict.workspace_id].append(verdict)
    return {workspace_id: _view(every, whole.get(workspace_id)) for workspace_id, every in history.items()}


def _on_tree(history: Sequence[Verdict], tree: str | None) -> Verdict | None:
    return next((verdict for verdict in reversed(history) if tree and verdict.tree == tree), None)


def _view(history: Sequence[Verdict], changeset: Changeset | None) -> VerdictView:
    current = _on_tree(history, present_tree(changeset))
    verdict = current or history[-1]
    result = verdict.result
    assert result and verdict.result
    if current is None and result is not VerdictResult.NO_VERDICT:
        result = VerdictResult.OUTDATED
    elif result is VerdictResult.APPROVED and changeset and not check_results.was_compared(changeset):
        result = VerdictResult.UNVERIFIED
    return VerdictView(
        result=result,
        given=verdict.result,
        reviewer=verdict.reviewer,
        task_id=TASK.show(verdict.task_id),
        tree=verdict.tree,
        findings=verdict.findings,
        comment_id=verdict.comment_id,
    )
