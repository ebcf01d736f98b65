"""Routes by which a person takes over a task's session."""

from typing import Annotated

from multica_local.model.validation import Schema, about
from multica_local.runtime import takeover
from multica_local.runtime.takeover import Takeover
from multica_local.server.routing import Call, Routes
from multica_local.store import tasks
from multica_local.work import transactions

route = Routes()


class NewTakeover(Schema, frozen=True):
    attached: Annotated[bool, about("It ends by itself once the lock on `lock_file` is dropped.")] = False


@route("GET", "/api/tasks/{task_id}/takeover")
async def plan_takeover(call: Call, task_id: int) -> Takeover:
    """Give the command that opens a task's session in its tool's own interface. Nothing is stopped."""
    return await takeover.show(call.ctx, tasks.get(call.ctx.db, task_id))


@route("POST", "/api/tasks/{task_id}/takeover")
async def begin_takeover(call: Call, task_id: int, body: NewTakeover) -> Takeover:
    """Stop a task if it runs, and hold its directory for a person."""
    return await takeover.begin(call.ctx, tasks.get(call.ctx.db, task_id), body.attached)


@route("DELETE", "/api/tasks/{task_id}/takeover", 204)
async def end_takeover(call: Call, task_id: int) -> None:
    """Let runs use the directory again."""
    await transactions.commit(call.ctx, takeover.end, tasks.get(call.ctx.db, task_id).id)
