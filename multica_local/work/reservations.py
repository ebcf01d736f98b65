"""Keeps other issues out of a directory in which an interrupted run has left its work half done.

Only an automatic retry reserves, since its wait ends by itself. A question may wait for days, and would stall a
night's work, so it reserves nothing: `workspaces/unfinished_work.py` names its files to the runs that follow.
"""

from multica_local.model.enums import WorkspaceKind
from multica_local.model.locks import conflict
from multica_local.model.records import Task
from multica_local.store import changesets, messages, queue, workspaces
from multica_local.work.context import Context


def left_half_done(ctx: Context, failed: Task) -> bool:
    """Whether it, or a run that it went on from, changed the user's files. With no diff, any tool call may have."""
    if failed.reviews or failed.plans or workspaces.get(ctx.db, failed.workspace_id).kind is not WorkspaceKind.IN_PLACE:
        return False
    if failed.reserves_directory:
        return True
    changeset = changesets.of_task(ctx.db, failed.id)
    if changeset and changeset.diffstat:
        return bool(changeset.files)
    return bool(messages.last_calls(ctx.db, failed.id, most=1, characters=0))


def current(ctx: Context) -> list[Task]:
    """The tasks that reserve their directory. One whose agent is gone, or whose issue was put off, does not."""
    return [task for task in queue.reserving(ctx.db) if task.agent in ctx.config.agents and not _is_put_off(task)]


def in_the_way_of(ctx: Context, task: Task) -> Task | None:
    """The task whose reservation this one waits for. No task of a reserving workspace waits, so none can deadlock."""
    reserving = current(ctx)
    if any(other.workspace_id == task.workspace_id for other in reserving):
        return None
    return next((other for other in reserving if conflict(other.lock, task.lock)), None)


def _is_put_off(task: Task) -> bool:
    return task.due_at is not None and task.due_at != task.retry_at
