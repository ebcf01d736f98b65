"""Shows, marks and archives the inbox's items, and retries their failed tasks."""

from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import CheckResult, InboxKind, IssueKind
from multica_local.model.errors import Problem
from multica_local.model.ids import TASK, path_of
from multica_local.model.questions import QuestionView
from multica_local.model.reasons import Reason
from multica_local.model.records import InboxItem, Task
from multica_local.model.times import as_datetime
from multica_local.store import batch_reads, inbox, questions
from multica_local.work import check_results, retries, verdict_records
from multica_local.work.context import Context
from multica_local.work.verdict_records import VerdictView

FAILURES = (InboxKind.TASK_FAILED, InboxKind.AUTOPILOT_FAILED, InboxKind.AGENT_BLOCKED)


class ItemView(Struct, kw_only=True):
    """An item as the API gives it, and the `notify` command gets it."""

    id: int
    kind: InboxKind
    issue_id: str | None
    chat_id: str | None
    task_id: str | None
    autopilot: str | None
    title: str
    body: str
    path: str  # of its page
    url: str  # at the first of `[server] hosts`, or else `local_url`
    local_url: str
    failure_reason: Reason | None  # if it reports a task's failure
    error: str | None  # that task's
    question: QuestionView | None  # while it waits for an answer
    read: bool
    archived: bool
    created_at: datetime
    diffstat: Diffstat | None  # these three are the whole issue's, on an item about a run
    check: CheckResult | None
    cost_usd: float | None
    verdict: VerdictView | None
    runs_without_cost: int


def item_view(ctx: Context, item: InboxItem) -> ItemView:
    return item_views(ctx, [item])[0]


def item_views(ctx: Context, items: list[InboxItem]) -> list[ItemView]:
    about = batch_reads.kinds_and_workspaces(ctx.db, [item.issue_id for item in items if item.issue_id])
    of_runs = [item.issue_id for item in items if item.issue_id and item.task_id]
    changesets = batch_reads.workspace_changesets(ctx.db, [about[issue_id][1] for issue_id in of_runs])
    judged = verdict_records.views(ctx, changesets, [*changesets])
    costs = batch_reads.costs(ctx.db, of_runs)
    reasons = batch_reads.failure_reasons(ctx.db, [item.task_id for item in items if item.task_id])
    asked = {question.inbox_id: question.view() for question in questions.open_among(ctx.db, [*{*of_runs}])}
    origin = f"https://{ctx.config.server.addresses[0]}" if ctx.config.server.hosts else ctx.runtime.url

    def view(item: InboxItem) -> ItemView:
        kind, workspace_id = about.get(item.issue_id or "", (None, 0))
        changeset = changesets.get(workspace_id) if item.task_id else None
        reason, error = reasons.get(item.task_id or 0, (None, None)) if item.kind in FAILURES else (None, None)
        cost, runs_without_cost = costs.get(item.issue_id or "", (None, 0)) if item.task_id else (None, 0)
        path = _path_of(item, kind)
        return ItemView(
            id=item.id,
            kind=item.kind,
            issue_id=item.issue_id if kind is IssueKind.ISSUE else None,
            chat_id=item.issue_id if kind is IssueKind.CHAT else None,
            task_id=TASK.show_if_any(item.task_id),
            autopilot=item.autopilot,
            title=item.title,
            body=item.body,
            path=path,
            url=origin + path,
            local_url=ctx.runtime.url + path,
            failure_reason=reason,
            error=error,
            question=asked.get(item.id),
            read=item.read,
            archived=item.archived,
            created_at=as_datetime(item.created_at),
            verdict=judged.get(changeset.workspace_id) if changeset else None,
            diffstat=changeset.diffstat if changeset else None,
            check=check_results.to_show(changeset),
            cost_usd=cost,
            runs_without_cost=runs_without_cost,
        )

    return [view(item) for item in items]


def _path_of(item: InboxItem, kind: IssueKind | None) -> str:
    if item.issue_id and kind is not IssueKind.AUTOPILOT:
        return path_of(item.issue_id)
    if item.autopilot:
        return f"/autopilots/{quote(item.autopilot)}"
    return path_of(TASK.show(item.task_id)) if item.task_id else "/queue"


def mark(ctx: Context, item_ids: list[int] | None, archived: bool) -> int:
    """Marks these items, or all, as read, and perhaps as archived too. Gives how many."""
    if item_ids is None:
        return inbox.mark(ctx.db, None, archived)
    for item_id in item_ids:
        inbox.mark(ctx.db, inbox.get(ctx.db, item_id).id, archived)
    return len(set(item_ids))


def retry_all(ctx: Context) -> tuple[list[Task], list[str]]:
    """Retries each failed task in the inbox. Gives the new tasks, and why any was left."""
    retried, refusals = {}, []
    for item in inbox.open_failures(ctx.db):
        assert item.issue_id and item.task_id
        try:
            task = retries.retry(ctx, item.issue_id, item.task_id)
        except Problem as problem:
            refusals.append(f"{TASK.show(item.task_id)}: {problem}")
        else:
            retried[task.id] = task
            inbox.mark(ctx.db, item.id, archived=True)
    return list(retried.values()), refusals
