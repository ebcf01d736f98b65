"""What runs, what waits, and the merge queue."""

from typing import NamedTuple

from starlette.responses import Response

from multica_local.model.enums import UNSTARTED
from multica_local.server.pages.rendering import Rows, page
from multica_local.server.pages.tasks import Entry, entry_of
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView, issue_views
from multica_local.server.views.merge_queue import whole_queue
from multica_local.server.views.tasks import MessageView, message_view
from multica_local.store import issues, page_reads, run_locks, tasks
from multica_local.work.context import Context

route = Routes()
ROWS = 50


class Waiting(NamedTuple):
    tasks: list[Entry]
    issues: list[IssueView]  # those that wait for a predecessor, and so have no task yet


@route("GET", "/queue")
async def queue_page(call: Call, query: Rows) -> Response:
    ctx = call.ctx
    return page(
        call,
        "queue",
        query=query,
        running=running(ctx),
        waiting=waiting(ctx, ROWS, query.offset),
        size=ROWS,
        merges=whole_queue(ctx),
    )


def running(ctx: Context) -> list[Entry]:
    def latest(task_id: int) -> MessageView | None:
        message = page_reads.latest_activity(ctx.db, task_id)
        return message_view(message) if message else None

    held = run_locks.current(ctx.db)
    return [
        entry_of(ctx, tasks.get(ctx.db, run_lock.task_id))._replace(latest=latest(run_lock.task_id))
        for run_lock in held
    ]


def waiting(ctx: Context, limit: int, offset: int = 0) -> Waiting:
    """One page of a list that has the unstarted tasks first, and then the issues that wait for a predecessor."""
    unstarted = page_reads.unstarted(ctx.db, limit, offset)
    counts = tasks.count_active(ctx.db) if offset else {}
    skipped = max(0, offset - sum(counts.get(status, 0) for status in UNSTARTED))
    pending = issues.pending(ctx.db, limit - len(unstarted), skipped)
    return Waiting([entry_of(ctx, task) for task in unstarted], issue_views(ctx, pending))
