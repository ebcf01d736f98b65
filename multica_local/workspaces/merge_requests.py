"""A request to merge: queues the work as it is now, and may wait for what becomes of it."""

from collections.abc import Sequence

from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Unavailable
from multica_local.model.events import LeaseChanged, MergeMoved
from multica_local.model.merge_queue import MergeOptions, QueuedMerge
from multica_local.model.workspaces import Workspace
from multica_local.store import leases
from multica_local.store import merge_queue as stored
from multica_local.work import candidates, merge_queue, person_reviews, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import diffs
from multica_local.workspaces.worktrees import measure_as_it_is


async def queue(
    ctx: Context, chosen: Sequence[Workspace], options: MergeOptions, diff_id: str | None = None
) -> list[QueuedMerge]:
    """Queues these worktrees in this order: all of them, or none. `diff_id` names the diff that was reviewed."""
    # The queue looks at the files itself. If it does so at once, a look here would only double the time.
    is_next = options.attended and not stored.active(ctx.db)
    if not is_next:
        for worktree in [worktree_records.idle_open_worktree(ctx, workspace) for workspace in chosen]:
            await measure_as_it_is(ctx, worktree)

    def add(ctx: Context, workspace: Workspace) -> QueuedMerge:
        candidates.refuse_merge(ctx, workspace)
        entry = merge_queue.add(ctx, workspace, options, as_shown=bool(diff_id) or not is_next)
        diffs.refuse_if_changed(ctx, workspace, diff_id, "merged")
        person_reviews.note_reviewed(ctx, workspace.id, diff_id)
        return entry

    return await transactions.commit(ctx, lambda ctx: [add(ctx, workspace) for workspace in chosen])


async def outcome_of(ctx: Context, entry: QueuedMerge) -> QueuedMerge:
    """Waits until the entry has ended, and the queue has let go of its worktree."""
    held = (LeasePurpose.MERGE, own_lock(ctx.home, entry.folder))
    with ctx.events.listening(MergeMoved, LeaseChanged) as changed:
        while True:
            entry = stored.get(ctx.db, entry.id)
            if entry.ended_at is not None and all((each.purpose, each.lock) != held for each in leases.current(ctx.db)):
                return entry
            if ctx.events.closed:
                fix = "Start it, and try again." if entry.attended else "The queue goes on once you start it."
                raise Unavailable(f"The server stopped before it had merged {entry.issue_id}.", hint=fix)
            await changed.wait()
            changed.clear()
