"""Removes the folder, the snapshot, the caches and the tool's sessions of each case that has its result."""

import re
from collections.abc import Iterator
from pathlib import Path

from multica_local.confinement import caches
from multica_local.evals import grading_places
from multica_local.model.enums import ACTIVE
from multica_local.model.events import AnyEvent, TaskMoved, TaskUpdated
from multica_local.model.ids import CASE
from multica_local.process.temporary import remove_folder
from multica_local.store import evals, run_locks
from multica_local.work.context import Context

OWNER = re.compile(rf"{CASE.prefix}-[0-9]+")


async def remove_ended_cases(ctx: Context) -> None:
    """Looks whenever a case's task ends, and once at the start, for what a crash has left."""
    for left in grading_places.left_by_a_crash(ctx):
        await remove_folder(str(left))
    with ctx.events.listening(TaskMoved, TaskUpdated, only=_ends_a_case) as ended:
        while not ctx.events.closed:
            ended.clear()
            for folder in list(_unused(ctx)):
                await remove_folder(str(folder))
            await ended.wait()


def _ends_a_case(event: AnyEvent) -> bool:
    assert isinstance(event, TaskMoved | TaskUpdated)
    return event.status not in ACTIVE and bool(OWNER.fullmatch(event.issue_id))


def _unused(ctx: Context) -> Iterator[Path]:
    home, name = ctx.home, f"{CASE.prefix}-*"
    found = [*home.tools.glob(f"*/{name}"), *home.snapshots.glob(name), *home.work.glob(name)]
    held = {run_lock.issue_id for run_lock in run_locks.current(ctx.db)} if found else set()
    for folder in found:
        if (owner := OWNER.match(folder.name)) and owner[0] not in held:
            result = evals.result_of(ctx.db, owner[0])
            if result is None or result.ended_at is not None:
                yield from (caches.folder_of(home, str(home.work / owner[0])), folder)
