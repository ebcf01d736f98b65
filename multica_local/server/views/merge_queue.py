"""The merge queue as the API shows it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from multica_local.model.merge_queue import MergeState, QueuedMerge
from multica_local.model.times import as_datetime
from multica_local.store import issues, merge_queue
from multica_local.work.context import Context

ENDED_SHOWN, ENDED_WITHIN = 50, 24 * 3600


class Queued(Struct):
    state: MergeState
    position: int  # among those for the same target, from 1


class MergeEntryView(Struct, kw_only=True):
    id: int
    issue_id: str
    title: str | None  # None if its issue is deleted
    target: str | None
    state: MergeState
    position: int | None  # None once it has left the queue
    news: str  # how it ended, or else its place and what it waits for
    cause: str | None  # why it was not merged, or what it waits for
    output: str | None  # the end of what a failed check printed
    hint: str | None
    code: str | None  # why it was not merged: `merge_conflict`, `check_failed`, `diff_changed` or another error's
    queued_at: datetime
    ended_at: datetime | None


def places(ctx: Context) -> dict[int, Queued]:
    """The place of each workspace that is in the queue."""
    counts, found = Counter[object](), {}
    for entry in merge_queue.active(ctx.db):
        counts[key := (entry.lane, entry.target)] += 1
        found[entry.workspace_id] = Queued(entry.state, counts[key])
    return found


def whole_queue(ctx: Context) -> list[MergeEntryView]:
    ended = merge_queue.last_ended(ctx.db, ctx.clock.now() - ENDED_WITHIN, ENDED_SHOWN)
    return entry_views(ctx, [*merge_queue.active(ctx.db), *ended])


def entry_views(ctx: Context, entries: Sequence[QueuedMerge]) -> list[MergeEntryView]:
    queued = places(ctx)
    return [_entry_view(ctx, merge_queue.get(ctx.db, entry.id), queued.get(entry.workspace_id)) for entry in entries]


def _entry_view(ctx: Context, entry: QueuedMerge, place: Queued | None) -> MergeEntryView:
    issue, position = issues.find(ctx.db, entry.issue_id), place.position if place and not entry.ended_at else None
    into = f"`{entry.target}`" if entry.target else "the branch that is checked out"
    return MergeEntryView(
        id=entry.id,
        issue_id=entry.issue_id,
        title=issue.title if issue else None,
        target=entry.target,
        state=entry.state,
        position=position,
        news=" ".join(
            filter(None, [f"It is number {position} in the queue for {into}." if position else "", entry.news])
        ),
        cause=None if entry.state is MergeState.MERGED else entry.news,
        output=entry.output,
        hint=entry.hint,
        code=entry.code,
        queued_at=as_datetime(entry.queued_at),
        ended_at=as_datetime(entry.ended_at),
    )
