"""The review flow: the issues that await review, one at a time, each with all that a decision needs."""

from msgspec.structs import replace
from starlette.responses import RedirectResponse, Response

from multica_local.model.enums import AuthorType
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.validation import Schema
from multica_local.server.pages.diffs import Shown, about_workspace
from multica_local.server.pages.rendering import page
from multica_local.server.routing import Call, Routes
from multica_local.server.views.attachments import attachment_view
from multica_local.server.views.comments import comment_views
from multica_local.server.views.merge_queue import whole_queue
from multica_local.server.views.tasks import task_views
from multica_local.store import attachments, issues, page_reads, reviews
from multica_local.workspaces.check import checked_project

route = Routes()
RECENT_COMMENTS, RECENT_RUNS, NOTES = 30, 30, 2


class Step(Schema, frozen=True):
    after: str | None = None
    before: str | None = None


@route("GET", "/review")
async def next_to_review(call: Call, query: Step) -> Response:
    """Goes to an issue's own address, so that no refresh can put another under the reader's keys."""
    start = query.before or query.after
    if found := reviews.next_awaiting(call.ctx.db, ISSUE.parse(start) if start else 0, bool(query.before)):
        return RedirectResponse(f"/review/{found}", 303)
    return page(call, "review_done", merges=whole_queue(call.ctx))


@route("GET", "/review/{issue_id}")
async def review_page(call: Call, issue_id: str, query: Shown) -> Response:
    ctx, db, issue = call.ctx, call.ctx.db, issues.get(call.ctx.db, issue_id)
    if issue.candidates:
        return RedirectResponse(f"/issues/{issue.id}/compare", 303)
    if "since_review" not in call.request.query_params and not query.commit:
        query = replace(query, since_review=reviews.reviewed(db, issue.workspace_id) is not None)
    said = comment_views(ctx, page_reads.latest_comments(db, issue_id, RECENT_COMMENTS, 0, issue.workspace_id)[0])
    runs, run_count = page_reads.latest_tasks(db, issue_id, RECENT_RUNS, 0, issue.workspace_id)
    reviewing = {TASK.show(run.id) for run in runs if run.reviews}
    by_agents = [each for each in said if each.author_type is AuthorType.AGENT]
    return page(
        call,
        "review",
        200,
        **await about_workspace(call, issue_id, query),
        position=reviews.count_awaiting(db, issue.number) if reviews.is_awaiting(db, issue_id) else None,
        awaiting_review=reviews.count_awaiting(db),
        summary=next((each for each in by_agents if each.task_id not in reviewing), None),
        opinion=next((each for each in by_agents if each.task_id in reviewing), None),
        notes=[each for each in said if each.author_type is not AuthorType.AGENT][:NOTES],
        runs=task_views(ctx, runs),
        run_count=run_count,
        attached=[attachment_view(row) for row in attachments.by_runs_in(db, issue_id, issue.workspace_id)],
        project=checked_project(ctx, issue_id),
    )
