"""What a person does with the inbox."""

from datetime import UTC, datetime

from msgspec import Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import CheckResult, InboxKind
from multica_local.model.errors import Problem
from multica_local.model.ids import CHAT, ISSUE, TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import InboxItem, Task
from multica_local.store import batch_reads, inbox
from multica_local.work import reruns
from multica_local.work.context import Context

FAILURES = (InboxKind.TASK_FAILED, InboxKind.AUTOPILOT_FAILED, InboxKind.AGENT_BLOCKED)


class ItemView(Struct):
    """As the API gives it, and the `notify` command gets it."""

    id: int
    kind: InboxKind
    issue_id: str | None
    chat_id: str | None
    task_id: str | None
    autopilot: str | None
    title: str
    body: str
    failure_reason: Reason | None  # if it reports a task's failure
    error: str | None  # that task's
    read: bool
    archived: bool
    created_at: datetime
    diffstat: Diffstat | None  # these three are the whole issue's, on an item about a run
    check: CheckResult | None
    cost_usd: float | None


def item_view(ctx: Context, item: InboxItem) -> ItemView:
    return item_views(ctx, [item])[0]


def item_views(ctx: Context, items: list[InboxItem]) -> list[ItemView]:
    issue_ids = [item.issue_id for item in items if item.issue_id and item.task_id]
    reviews, costs = batch_reads.issue_reviews(ctx.db, issue_ids), batch_reads.costs(ctx.db, issue_ids)
    reasons = batch_reads.failure_reasons(ctx.db, [item.task_id for item in items if item.task_id])

    def view(item: InboxItem) -> ItemView:
        issue_id = item.issue_id if item.issue_id and item.task_id else 0
        review = reviews.get(issue_id)
        reason, error = reasons.get(item.task_id or 0, (None, None)) if item.kind in FAILURES else (None, None)
        return ItemView(
            id=item.id,
            kind=item.kind,
            issue_id=ISSUE.show_if_any(item.issue_id),
            chat_id=CHAT.show_if_any(item.issue_id),
            task_id=TASK.show_if_any(item.task_id),
            autopilot=item.autopilot,
            title=item.title,
            body=item.body,
            failure_reason=reason,
            error=error,
            read=item.read,
            archived=item.archived,
            created_at=datetime.fromtimestamp(item.created_at, UTC),
            diffstat=review.diffstat if review else None,
            check=review.verdict if review else None,
            cost_usd=costs.get(issue_id),
        )

    return [view(item) for item in items]


def mark(ctx: Context, item_ids: list[int] | None, archived: bool) -> int:
    """As read, or as archived too: these items, or all. Gives how many."""
    if item_ids is None:
        return inbox.mark(ctx.db, None, archived)
    for item_id in item_ids:
        inbox.mark(ctx.db, inbox.get(ctx.db, item_id).id, archived)
    return len(set(item_ids))


def retry_all(ctx: Context) -> tuple[list[Task], list[str]]:
    """The new tasks, and why any failure was left."""
    retried, refusals = {}, []
    for item in inbox.open_failures(ctx.db):
        assert item.issue_id and item.task_id
        try:
            task = reruns.retry(ctx, item.issue_id, item.task_id)
        except Problem as problem:
            refusals.append(f"{TASK.show(item.task_id)}: {problem}")
        else:
            retried[task.id] = task
            inbox.mark(ctx.db, item.id, archived=True)
    return list(retried.values()), refusals
