"""Routes for a person's review: comments on lines, viewed marks, and files taken out of a change."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from multica_local.model.validation import about
from multica_local.server.api.issues import get_issue
from multica_local.server.routing import Call, Routes
from multica_local.server.views.comments import PostedComment, posted_view
from multica_local.server.views.issues import IssueView
from multica_local.work import person_reviews, transactions
from multica_local.work.requests import DiffId, FilePath, NewReview, OfWorkspace, ViewedFiles
from multica_local.work.workspaces import chosen
from multica_local.workspaces import (
    drop_files,
)

route = Routes()


class Drop(OfWorkspace, frozen=True, kw_only=True):
    paths: Annotated[list[FilePath], Meta(min_length=1), about("From the top of the repository.")]
    diff: DiffId = None


class Dropped(IssueView, kw_only=True):
    news: str  # what was taken out, and where it is kept


@route("POST", "/api/issues/{issue_id}/review", 201)
async def review_issue(call: Call, issue_id: str, body: NewReview) -> PostedComment:
    """Send comments on lines to the agent, as one comment and one follow-up."""
    comment, queued = await transactions.commit(call.ctx, person_reviews.add, issue_id, body)
    return posted_view(call.ctx, comment, queued)


@route("POST", "/api/issues/{issue_id}/viewed", 204)
async def mark_viewed(call: Call, issue_id: str, body: ViewedFiles) -> None:
    """Mark files of a diff as viewed, or clear that. A mark lapses when the file's change does not stay the same."""
    await transactions.commit(call.ctx, person_reviews.set_viewed, issue_id, body)


@route("POST", "/api/issues/{issue_id}/drop")
async def drop_from_change(call: Call, issue_id: str, body: Drop) -> Dropped:
    """Take files out of an issue's change, with no agent. What they held is kept."""
    news = await drop_files.drop(call.ctx, chosen(call.ctx, issue_id, body.task), body.paths, body.diff)
    return Dropped(**asdict(await get_issue(call, issue_id)), news=news)
