"""All the work as one JSON document, in the API's shapes. It is written in pieces, so any size fits in memory."""

from collections.abc import Iterable, Iterator

import msgspec

from multica_local import __version__
from multica_local.model.ids import TASK, label
from multica_local.model.records import Comment, Issue, Task
from multica_local.server.routing import encode
from multica_local.server.views import comment_view, issue_views, message_view, moment, task_views
from multica_local.store import messages
from multica_local.store.database import Database, R
from multica_local.work.context import Context

AT_ONCE = 500


def export(ctx: Context, transcripts: bool) -> Iterator[bytes]:
    db = ctx.db
    lists: dict[str, Iterable[object]] = {
        "issues": (view for rows in _batches(db, Issue, "issues") for view in issue_views(ctx, rows)),
        "comments": (_comment(row) for rows in _batches(db, Comment, "comments") for row in rows),
        "runs": (view for rows in _batches(db, Task, "tasks") for view in task_views(ctx, rows)),
    }
    if transcripts:
        tasks = (row for rows in _batches(db, Task, "tasks") for row in rows)
        lists["messages"] = (message for task in tasks for message in _transcript(db, task.id))
    yield b'{"version": %s, "exported_at": %s' % (encode(__version__), encode(moment(ctx.clock.now())))
    for name, items in lists.items():
        yield b",\n%s: [" % encode(name)
        for number, item in enumerate(items):
            yield (b",\n" if number else b"\n") + encode(item)
        yield b"\n]"
    yield b"}\n"


def _batches(db: Database, shape: type[R], table: str) -> Iterator[list[R]]:
    """Reads a table's rows in batches. Of `issues`, it leaves out chats and firings."""
    ids = [row[0] for row in db.execute(f"SELECT id FROM {table} WHERE id > 0 ORDER BY id")]
    for start in range(0, len(ids), AT_ONCE):
        some = ids[start : start + AT_ONCE]
        yield db.all(shape, f"{table} WHERE id BETWEEN ? AND ? ORDER BY id", some[0], some[-1])


def _comment(comment: Comment) -> object:
    """Gives a comment's view, labelled with its issue or its chat."""
    return msgspec.structs.replace(comment_view(comment), issue_id=label(comment.issue_id))


def _transcript(db: Database, task_id: int) -> Iterator[object]:
    seq = 0
    while rows := messages.after(db, task_id, seq, AT_ONCE):
        yield from ({"task_id": TASK.show(task_id), **msgspec.structs.asdict(message_view(row))} for row in rows)
        seq = rows[-1].seq
