"""Routes that undo and redo a run that worked in place."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from multica_local.model.undo import PlannedFile
from multica_local.model.validation import Schema, about
from multica_local.server.api.tasks import get_task
from multica_local.server.routing import Call, Routes
from multica_local.server.views.tasks import TaskView
from multica_local.store import tasks
from multica_local.work.requests import FilePath
from multica_local.workspaces import (
    undo,
)

route = Routes()


class Restore(Schema, frozen=True):
    paths: Annotated[
        Annotated[list[FilePath], Meta(min_length=1)] | None,
        about("Only these files and folders, from the top of the repository."),
    ] = None
    dry_run: Annotated[bool, about("Only list what would be done.")] = False


class Undone(TaskView, kw_only=True):
    """A task, with the fields of a `Restoration`."""

    files: list[PlannedFile]
    restored: list[str]
    left: list[str]
    kept: str | None
    news: str
    dry_run: bool
    refusal: str | None


@route("POST", "/api/tasks/{task_id}/undo")
async def undo_task(call: Call, task_id: int, body: Restore) -> Undone:
    """Put back the files that a run changed in place. If one was edited since, it is a 409 `edited_since`."""
    return await _set_undone(call, task_id, True, body)


@route("POST", "/api/tasks/{task_id}/redo")
async def redo_task(call: Call, task_id: int, body: Restore) -> Undone:
    """Bring back the files that were undone. One that was edited since is left."""
    return await _set_undone(call, task_id, False, body)


async def _set_undone(call: Call, task_id: int, undone: bool, body: Restore) -> Undone:
    operation = undo.preview if body.dry_run else undo.set_undone
    report = await operation(call.ctx, tasks.get(call.ctx.db, task_id), undone, body.paths)
    return Undone(**asdict(await get_task(call, task_id)), **asdict(report))
