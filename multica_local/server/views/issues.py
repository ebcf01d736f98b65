"""Issues as the API shows them."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from multica_local.model.diffs import Diffstat
from multica_local.model.enums import (
    CheckResult,
    IssueStatus,
    Mode,
    PlanState,
    Priority,
)
from multica_local.model.questions import QuestionView
from multica_local.model.records import Issue
from multica_local.model.text import fingerprint
from multica_local.model.times import as_datetime
from multica_local.server.views.attachments import AttachmentView, by_owner
from multica_local.server.views.checks import Checked, checked_view
from multica_local.server.views.merge_queue import places
from multica_local.server.views.workspaces import WorktreeView, worktree_view
from multica_local.store import attachments, batch_reads, questions, workspaces
from multica_local.work import check_results, verdict_records
from multica_local.work.context import Context
from multica_local.work.github_items import caution_for
from multica_local.work.start_conditions import awaited, start_time
from multica_local.work.verdict_records import VerdictView


class IssueView(Struct, kw_only=True):
    id: str
    caution: str | None  # for an agent that reads it, if the title and description are from GitHub
    title: str
    description: str
    status: IssueStatus
    priority: Priority
    assignee: str | None
    candidates: list[str]  # their agents, until one is picked
    labels: list[str]
    attachments: list[AttachmentView]  # its own, and not its comments'
    directory: str | None
    project: str | None
    mode: Mode
    branch: str | None
    worktree: WorktreeView | None
    diffstat: Diffstat | None
    check: CheckResult | None
    checked: Checked | None
    reviewer: str | None  # its own, in place of its project's
    verdict: VerdictView | None
    parent: str | None
    after: list[str]
    waiting_for: list[str]
    plan: PlanState | None
    questions: list[QuestionView]  # those that wait for the person, with any plan to approve
    start_at: datetime | None
    inherited_start_at: datetime | None  # the start time of an ancestor, which it goes by as it has none of its own
    version: str  # for `If-Match`: of what a person types at length, and so must not overwrite unseen
    created_at: datetime
    updated_at: datetime


def issue_view(ctx: Context, issue: Issue, reader: int | None = None) -> IssueView:
    return issue_views(ctx, [issue], reader)[0]


def issue_views(ctx: Context, issues: Sequence[Issue], reader: int | None = None) -> list[IssueView]:
    """Shows issues. `reader` is the workspace of the run that asks, which sees no other candidate's question."""
    ids = [issue.id for issue in issues]
    predecessors = batch_reads.predecessors(ctx.db, ids)
    workspace_ids = [issue.workspace_id for issue in issues]
    changes = batch_reads.workspace_changesets(ctx.db, workspace_ids)
    judged = verdict_records.views(ctx, changes, workspace_ids)
    labels = batch_reads.labels(ctx.db, ids)
    files = by_owner(attachments.on_issues(ctx.db, ids))
    queued = places(ctx)
    asked = questions.open_among(ctx.db, ids, reader)

    def view(issue: Issue) -> IssueView:
        after, changeset = predecessors.get(issue.id), changes.get(issue.workspace_id)
        worktree = workspaces.worktree(ctx.db, issue.workspace_id) if issue.mode is Mode.WORKTREE else None
        return IssueView(
            id=issue.id,
            caution=caution_for(ctx, issue),
            title=issue.title,
            description=issue.description,
            status=issue.status,
            priority=issue.priority,
            assignee=issue.assignee,
            candidates=issue.candidates.split(),
            labels=labels.get(issue.id, []),
            attachments=files[issue.id],
            directory=issue.directory,
            project=issue.project,
            mode=issue.mode,
            branch=worktree.branch if worktree else None,
            worktree=worktree_view(ctx, worktree, queued),
            diffstat=changeset.diffstat if changeset else None,
            check=check_results.to_show(changeset),
            checked=checked_view(changeset),
            reviewer=issue.reviewer,
            verdict=judged.get(issue.workspace_id),
            parent=issue.parent_id,
            after=after or [],
            waiting_for=[other.id for other in awaited(ctx, issue)] if after or issue.parent_id else [],
            plan=issue.plan,
            questions=[it.view() for it in asked if it.issue_id == issue.id],
            start_at=as_datetime(issue.start_at),
            inherited_start_at=as_datetime(start_time(ctx, issue)) if issue.parent_id and not issue.start_at else None,
            version=version_of(issue),
            created_at=as_datetime(issue.created_at),
            updated_at=as_datetime(issue.updated_at),
        )

    return [view(issue) for issue in issues]


def version_of(issue: Issue) -> str:
    return fingerprint((issue.title, issue.description))
