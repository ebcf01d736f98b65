"""Works off the merge queue: each lane by itself, one batch after another."""

import logging
from collections.abc import Sequence
from itertools import takewhile

import anyio

from multica_local.git.repository import CheckoutBusy
from multica_local.model.errors import Internal, Problem
from multica_local.model.events import LeaseChanged, MergeMoved, TaskMoved, TaskUpdated
from multica_local.model.merge_queue import MergeState, QueuedMerge
from multica_local.store import merge_queue
from multica_local.work import leases, merge_entries, transactions
from multica_local.work.context import Context
from multica_local.work.leases import DirectoryHeld
from multica_local.workspaces import landing, sync
from multica_local.workspaces.check import checked_project
from multica_local.workspaces.merge import Merge

MOST_IN_BATCH = 50  # each is looked at again after each check
BUSY_PAUSE = 0.5  # git gives no signal when the user's command has ended
Lane = tuple[str, bool]

log = logging.getLogger(__name__)


async def run_merge_queue(ctx: Context) -> None:
    busy: set[Lane] = set()

    async def work_off(lane: Lane) -> None:
        while entries := _entries_of(ctx, lane):
            if returning := [entry for entry in entries if entry.state is MergeState.RETURNING]:
                await _send_back(ctx, returning[0])
            else:
                await _land(ctx, _next_batch(ctx, entries))
        busy.remove(lane)

    with ctx.events.listening(MergeMoved) as moved:
        async with anyio.create_task_group() as group:
            while not ctx.events.closed:
                moved.clear()
                for lane in {entry.lane for entry in merge_queue.active(ctx.db)} - busy:
                    busy.add(lane)
                    group.start_soon(work_off, lane)
                await moved.wait()


def _entries_of(ctx: Context, lane: Lane) -> list[QueuedMerge]:
    return [entry for entry in merge_queue.active(ctx.db) if entry.lane == lane]


def _next_batch(ctx: Context, entries: Sequence[QueuedMerge]) -> list[QueuedMerge]:
    """The first entries, for as long as they share a target and a check."""

    def kind(entry: QueuedMerge) -> object:
        return entry.target, checked_project(ctx, entry.issue_id)

    first = kind(entries[0])
    return [*takewhile(lambda entry: kind(entry) == first, entries[:MOST_IN_BATCH])]


async def _land(ctx: Context, batch: Sequence[QueuedMerge]) -> None:
    ids, scope = [entry.id for entry in batch], anyio.CancelScope()

    def is_any_left() -> bool:
        return any(entry.id in ids for entry in merge_queue.active(ctx.db))

    def stop_if_all_are_withdrawn(event: MergeMoved) -> None:
        if event.status is MergeState.WITHDRAWN and not is_any_left():
            scope.cancel()

    try:
        with scope, ctx.events.subscribed(MergeMoved, stop_if_all_are_withdrawn):
            await landing.land(ctx, [Merge(ctx, entry) for entry in batch], batch[0].no_check)
    except (DirectoryHeld, CheckoutBusy) as obstacle:
        await transactions.record(ctx, _reject, [entry.id for entry in batch if entry.attended], obstacle)
        await transactions.record(ctx, merge_entries.back_to_waiting, ids, obstacle.to_json()["error"])
        await _wait_out(ctx, obstacle, batch[0].lane)
    except Exception as error:
        await transactions.record(ctx, _reject, ids, _as_problem(ctx, error))
    if is_any_left():
        await transactions.record(ctx, merge_entries.back_to_waiting, ids)


async def _wait_out(ctx: Context, obstacle: DirectoryHeld | CheckoutBusy, lane: Lane) -> None:
    """Waits until nothing works in the target's checkout, or the lane has other entries."""

    def is_in_the_way() -> bool:
        return obstacle.sign.exists() if isinstance(obstacle, CheckoutBusy) else leases.is_held(ctx, obstacle.lock)

    before, pause = _entries_of(ctx, lane), BUSY_PAUSE if isinstance(obstacle, CheckoutBusy) else None
    with ctx.events.listening(TaskMoved, TaskUpdated, LeaseChanged, MergeMoved) as changed:
        while before and is_in_the_way() and _entries_of(ctx, lane) == before:
            with anyio.move_on_after(pause):
                await changed.wait()
            changed.clear()


async def _send_back(ctx: Context, entry: QueuedMerge) -> None:
    try:
        await sync.send_back(ctx, entry)
    except Exception as error:
        why = f"It could not go back to its agent. {_as_problem(ctx, error).to_json()['error']}"
        await transactions.record(ctx, merge_entries.refuse, entry.id, why)


def _reject(ctx: Context, ids: Sequence[int], problem: Problem) -> None:
    for entry_id in ids:
        merge_entries.reject(ctx, entry_id, problem)


def _as_problem(ctx: Context, error: Exception) -> Problem:
    """Gives even a fault of ours as a refusal, since the entry would otherwise be tried for ever."""
    if isinstance(error, Problem):
        return error
    log.error("The merge queue failed", exc_info=error)
    return Internal(ctx.home.log)
