"""The only SQL that sets a task's status. Only `work/lifecycle.py` may import it."""

from typing import Any

from msgspec.structs import replace

from multica_local.model.enums import TRANSITIONS, TaskStatus
from multica_local.model.events import TaskMoved
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.store import tasks
from multica_local.store.database import Database

TIME_COLUMNS = {
    TaskStatus.DISPATCHED: "dispatched_at",
    TaskStatus.RUNNING: "started_at",
    TaskStatus.COMPLETED: "completed_at",
    TaskStatus.FAILED: "completed_at",
    TaskStatus.CANCELLED: "completed_at",
}


def add(db: Database, status: TaskStatus, **values: object) -> Task:
    values |= {"status": status, "history": _step(db, status), "created_at": db.now, "queued_at": db.now}
    return _announced(db, tasks.get(db, db.insert("tasks", **values)))


def move(db: Database, task: Task, status: TaskStatus, **values: Any) -> Task:
    """Changes the status, provided that the row still has the one that `task` was read with."""
    if status not in TRANSITIONS.get(task.status, ()):
        raise ValueError(f"{TASK.show(task.id)} cannot go from {task.status} to {status}")
    values |= {"status": status, "history": task.history + _step(db, status)}
    if status in TIME_COLUMNS:
        values[TIME_COLUMNS[status]] = db.now
    queued = {"queued_at": db.now} if status is TaskStatus.QUEUED else {}
    if not db.update("tasks", {"id": task.id, "status": task.status}, **values, **queued):
        raise ValueError(f"{TASK.show(task.id)} is no longer {task.status}")
    return _announced(db, replace(task, **values))


def _step(db: Database, status: TaskStatus) -> str:
    return f"{status} {db.now}\n"


def _announced(db: Database, task: Task) -> Task:
    db.announce(TaskMoved(task.issue_id, task.id, task.status))
    return task
