"""Makes every change of state of an entry in the merge queue. One that has ended never changes again."""

from collections.abc import Iterable

from multica_local.model.enums import InboxKind
from multica_local.model.errors import Conflict, MergeConflict, Problem
from multica_local.model.merge_queue import CheckFailed, MergeState, QueuedMerge, TargetFails
from multica_local.model.text import valid_utf8
from multica_local.store import comments, inbox, issues, merge_queue, workspaces
from multica_local.work.context import Context


def move(ctx: Context, entry_id: int, state: MergeState, **values: object) -> None:
    """Gives an entry another state in the queue, unless it has left."""
    entry = merge_queue.get(ctx.db, entry_id)
    wanted = {"state": state, "news": None, **values}
    if entry.ended_at is None and any(getattr(entry, name) != value for name, value in wanted.items()):
        merge_queue.update(ctx.db, entry_id, **wanted)


def end(ctx: Context, entry_id: int, state: MergeState, **values: object) -> None:
    news = merge_queue.get(ctx.db, entry_id).news
    move(ctx, entry_id, state, ended_at=ctx.db.now, **{"news": news, **values})


def back_to_waiting(ctx: Context, entry_ids: Iterable[int], news: str | None = None) -> None:
    """Lets those of these entries wait again whose batch ended before it came to them."""
    for entry_id in entry_ids:
        if merge_queue.get(ctx.db, entry_id).state is not MergeState.RETURNING:
            move(ctx, entry_id, MergeState.WAITING, news=news)


def reject(ctx: Context, entry_id: int, problem: Problem) -> None:
    """Records why an entry cannot land. It goes back to its agent if its work is the cause and no request waits.

    A candidate that is not picked does not, since the person may rather take another.
    """
    entry = merge_queue.get(ctx.db, entry_id)
    if entry.ended_at is not None or entry.state is MergeState.RETURNING:
        return
    news, output = (problem.summary, problem.output) if isinstance(problem, CheckFailed) else (problem.cause, None)
    texts = {"news": news, "output": output, "hint": problem.hint}
    values = {key: text and valid_utf8(text) for key, text in texts.items()}
    move(ctx, entry_id, MergeState.RETURNING, code=problem.code, http_status=problem.status, **values)
    is_its_fault = isinstance(problem, MergeConflict | CheckFailed) and not isinstance(problem, TargetFails)
    if entry.attended or not is_its_fault or workspaces.get(ctx.db, entry.workspace_id).is_unpicked:
        refuse(ctx, entry_id)


def refuse(ctx: Context, entry_id: int, addition: str = "") -> None:
    """Ends an entry that was rejected, and tells the person, who may have left by now."""
    entry = merge_queue.get(ctx.db, entry_id)
    end(ctx, entry_id, MergeState.REFUSED)
    if entry.ended_at is not None or not (issue := issues.find(ctx.db, entry.issue_id)):
        return
    if not entry.attended:
        advice = " ".join(filter(None, [addition, entry.hint]))
        comments.add_system(ctx.db, issue.id, f"{entry.report}\n\n{advice}".strip())
        inbox.archive_issue(ctx.db, issue.id, kind=InboxKind.REVIEW)
        inbox.add_about(ctx.db, InboxKind.REVIEW, issue, f"{entry.news} {advice}".strip())
    elif entry.output:
        comments.add_system(ctx.db, issue.id, entry.report)


def withdraw(ctx: Context, issue_id: str, cause: str, workspace_id: int | None = None) -> list[QueuedMerge]:
    """Takes an issue's entries out of the queue, or one workspace's. Gives those for which it was not too late."""
    entries = [
        entry
        for entry in merge_queue.active(ctx.db)
        if entry.issue_id == issue_id
        and workspace_id in (None, entry.workspace_id)
        and entry.state is not MergeState.LANDING
    ]
    for entry in entries:
        _withdraw(ctx, entry, cause)
    return [merge_queue.get(ctx.db, entry.id) for entry in entries]


def resume(ctx: Context) -> None:
    """Takes up the queue that the last server left. A merge whose request has had no answer does not go on."""
    for entry in merge_queue.active(ctx.db):
        if entry.attended:
            _withdraw(ctx, entry, "the server stopped")
        else:
            back_to_waiting(ctx, [entry.id])


def _withdraw(ctx: Context, entry: QueuedMerge, cause: str) -> None:
    news = f"Nothing was merged: {entry.issue_id} left the merge queue, because {cause}."
    refusal = {"output": None, "hint": "Merge it again to go ahead.", "code": Conflict.code}
    end(ctx, entry.id, MergeState.WITHDRAWN, news=news, **refusal)
