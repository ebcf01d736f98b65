"""Attachments as the API shows them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from multica_local.model.attachments import Attachment
from multica_local.model.ids import TASK
from multica_local.model.times import as_datetime


class AttachmentView(Struct, kw_only=True):
    id: int
    name: str
    media_type: str
    size: int
    url: str  # of its content
    issue_id: str | None  # or its chat's. None while it is only uploaded
    comment_id: int | None
    task_id: str | None  # the run that attached it
    created_at: datetime


def attachment_view(row: Attachment) -> AttachmentView:
    return AttachmentView(
        id=row.id,
        name=row.name,
        media_type=row.media_type,
        size=row.size,
        url=f"/api/attachments/{row.id}/content",
        issue_id=row.issue_id,
        comment_id=row.comment_id,
        task_id=TASK.show_if_any(row.task_id),
        created_at=as_datetime(row.created_at),
    )


def by_owner(rows: Iterable[Attachment]) -> dict[int | str | None, list[AttachmentView]]:
    """Groups them by the id of their comment, or else of their issue. Any other id gives an empty list."""
    grouped = defaultdict[int | str | None, list[AttachmentView]](list)
    for row in rows:
        grouped[row.comment_id or row.issue_id].append(attachment_view(row))
    return grouped
