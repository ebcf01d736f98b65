"""Comments as the API shows them."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from multica_local.model.enums import (
    AuthorType,
)
from multica_local.model.ids import TASK
from multica_local.model.records import Comment, Task
from multica_local.model.times import as_datetime
from multica_local.server.views.attachments import AttachmentView, by_owner
from multica_local.store import attachments
from multica_local.work.context import Context


class CommentView(Struct, kw_only=True):
    id: int
    issue_id: str
    parent_id: int | None
    author: str
    author_type: AuthorType
    task_id: str | None
    content: str
    attachments: list[AttachmentView]
    created_at: datetime
    waiting: bool  # it steers a run, and no tool has taken it yet
    delivered_to: str | None  # the task that it steered


class PostedComment(CommentView, kw_only=True):
    woke: list[str]


def posted_view(ctx: Context, comment: Comment, woken: Sequence[Task | None]) -> PostedComment:
    return PostedComment(**asdict(comment_view(ctx, comment)), woke=[task.agent for task in woken if task])


def comment_view(ctx: Context, comment: Comment) -> CommentView:
    return comment_views(ctx, [comment])[0]


def comment_views(ctx: Context, comments: Sequence[Comment]) -> list[CommentView]:
    files = by_owner(attachments.on_comments(ctx.db, [comment.id for comment in comments]))
    return [_comment_view(comment, files[comment.id]) for comment in comments]


def _comment_view(comment: Comment, files: list[AttachmentView]) -> CommentView:
    return CommentView(
        id=comment.id,
        issue_id=comment.issue_id,
        parent_id=comment.parent_id,
        author=comment.author,
        author_type=comment.author_type,
        task_id=TASK.show_if_any(comment.task_id),
        content=comment.content,
        attachments=files,
        created_at=as_datetime(comment.created_at),
        waiting=comment.is_waiting,
        delivered_to=TASK.show_if_any(comment.delivered_to),
    )
