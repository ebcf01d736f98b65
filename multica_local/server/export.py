"""All the work as one JSON document, in the API's shapes. It is written in pieces, so any size fits in memory."""

from collections.abc import Iterable, Iterator

import msgspec

from multica_local import __version__
from multica_local.model.attachments import Attachment
from multica_local.model.ids import TASK
from multica_local.model.times import as_datetime
from multica_local.server.routing import encode
from multica_local.server.views.attachments import attachment_view
from multica_local.server.views.comments import comment_views
from multica_local.server.views.issues import issue_views
from multica_local.server.views.tasks import message_view, task_views
from multica_local.store import attachments, comments, issues, messages, tasks
from multica_local.store.database import Database
from multica_local.work.context import Context

AT_ONCE = 500


def export(ctx: Context, transcripts: bool) -> Iterator[bytes]:
    db = ctx.db
    lists: dict[str, Iterable[object]] = {
        "issues": (view for rows in issues.every(db, AT_ONCE) for view in issue_views(ctx, rows)),
        "comments": (view for rows in comments.every(db, AT_ONCE) for view in comment_views(ctx, rows)),
        "runs": (view for rows in tasks.every(db, AT_ONCE) for view in task_views(ctx, rows)),
        "attachments": (_with_content(ctx, row) for rows in attachments.every(db, AT_ONCE) for row in rows),
    }
    if transcripts:
        every_task = (row for rows in tasks.every(db, AT_ONCE) for row in rows)
        lists["messages"] = (message for task in every_task for message in _transcript(db, task.id))
    yield b'{"version": %s, "exported_at": %s' % (encode(__version__), encode(as_datetime(ctx.clock.now())))
    for name, items in lists.items():
        yield b",\n%s: [" % encode(name)
        for number, item in enumerate(items):
            yield (b",\n" if number else b"\n") + encode(item)
        yield b"\n]"
    yield b"}\n"


def _with_content(ctx: Context, row: Attachment) -> object:
    """Shows an attachment with its bytes, which become base64. They are null if the file is gone."""
    path = ctx.home.attachments / row.file
    return {**msgspec.structs.asdict(attachment_view(row)), "content": path.read_bytes() if path.is_file() else None}


def _transcript(db: Database, task_id: int) -> Iterator[object]:
    seq = 0
    while rows := messages.after(db, task_id, seq, AT_ONCE):
        yield from ({"task_id": TASK.show(task_id), **msgspec.structs.asdict(message_view(row))} for row in rows)
        seq = rows[-1].seq
