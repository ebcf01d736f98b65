from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from multica_local.model.enums import ACTIVE, TRANSITIONS, TaskStatus
from multica_local.model.ids import CHAT, RANGE, TASK
from multica_local.model.records import Task
from multica_local.store.database import Change, Database

UNSTARTED = "dispatched_at IS NULL AND completed_at IS NULL"
SINCE_LOOK = f"""tasks INDEXED BY tasks_by_end WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL
    AND (completed_at, id) > (SELECT looked_at, looked_id FROM runtime)
    AND issue_id NOT BETWEEN {CHAT.base} AND {CHAT.base + RANGE}"""
STAMPS = {
    TaskStatus.DISPATCHED: "dispatched_at",
    TaskStatus.RUNNING: "started_at",
    TaskStatus.COMPLETED: "completed_at",
    TaskStatus.FAILED: "completed_at",
    TaskStatus.CANCELLED: "completed_at",
}


def get(db: Database, task_id: int) -> Task:
    task = db.one(Task, "tasks WHERE id = ?", task_id)
    if task is None:
        raise TASK.missing(TASK.show(task_id))
    return task


def of_issue(db: Database, issue_id: int, limit: int = -1, offset: int = 0) -> list[Task]:
    return db.all(Task, "tasks WHERE issue_id = ? ORDER BY id LIMIT ? OFFSET ?", issue_id, limit, offset)


def unstarted(db: Database, issue_id: int, agent: str) -> Task | None:
    return db.one(Task, f"tasks WHERE issue_id = ? AND agent = ? AND {UNSTARTED}", issue_id, agent)


def active_of_issue(db: Database, issue_id: int) -> list[Task]:
    return db.all(Task, "tasks WHERE issue_id = ? AND completed_at IS NULL ORDER BY id", issue_id)


def active_of_agent(db: Database, agent: str) -> list[Task]:
    source = f"tasks WHERE status IN ({', '.join('?' * len(ACTIVE))}) AND agent = ? ORDER BY id"
    return db.all(Task, source, *ACTIVE, agent)


def earlier_runs(db: Database, task: Task, limit: int) -> list[Task]:
    """Of this issue and agent, newest first."""
    source = "tasks WHERE issue_id = ? AND agent = ? AND id != ? AND started_at IS NOT NULL ORDER BY id DESC LIMIT ?"
    return db.all(Task, source, task.issue_id, task.agent, task.id, limit)


def count_runs(db: Database, issue_id: int, agent: str) -> int:
    sql = "SELECT count(started_at) FROM tasks WHERE issue_id = ? AND agent = ?"
    return int(db.value(sql, issue_id, agent))


def was_claimed(db: Database, issue_id: int, agent: str) -> bool:
    sql = "SELECT 1 FROM tasks WHERE issue_id = ? AND agent = ? AND dispatched_at IS NOT NULL LIMIT 1"
    return bool(db.value(sql, issue_id, agent))


def count_active(db: Database) -> dict[TaskStatus, int]:
    sql = "SELECT count(*) FROM tasks WHERE status = ?"
    return {status: db.value(sql, status) for status in TRANSITIONS}


def any_active(db: Database) -> bool:
    return bool(db.value(f"SELECT 1 FROM tasks WHERE status IN ({', '.join('?' * len(ACTIVE))}) LIMIT 1", *ACTIVE))


def ended_since_look(db: Database, limit: int) -> list[Task]:
    """Newest first. A chat's turns are left out, since a person was there."""
    return db.all(Task, f"{SINCE_LOOK} ORDER BY completed_at DESC, id DESC LIMIT ?", limit)


def count_ended_since_look(db: Database, at_most: int) -> int:
    return int(db.value(f"SELECT count(*) FROM (SELECT 1 FROM {SINCE_LOOK} LIMIT ?)", at_most))


def chain_length(db: Database, chain: int) -> int:
    return int(db.value("SELECT count(*) FROM tasks WHERE chain = ? AND trigger != 'auto_retry'", chain))


def locks_ever_held(db: Database, among: list[str]) -> bool:
    sql = f"SELECT 1 FROM tasks WHERE dispatched_at IS NOT NULL AND lock IN ({', '.join('?' * len(among))}) LIMIT 1"
    return bool(db.value(sql, *among))


def add(db: Database, status: TaskStatus, **values: object) -> Task:
    values |= {"status": status, "history": _step(db, status), "created_at": db.now, "queued_at": db.now}
    return _announced(db, get(db, db.insert("tasks", **values)))


def update(db: Database, task: Task, **values: Any) -> Task:
    """Changes anything but the status, and tells listeners to look at the task again."""
    if values:
        db.update("tasks", {"id": task.id}, **values)
    db.announce(Change("task_updated", task.issue_id, task.id, task.status))
    return replace(task, **values)


def move(db: Database, task: Task, status: TaskStatus, **values: Any) -> Task:
    """The only way that a status changes. It fails if the task has moved since it was read."""
    if status not in TRANSITIONS.get(task.status, ()):
        raise ValueError(f"{TASK.show(task.id)} cannot go from {task.status} to {status}")
    values |= {"status": status, "history": task.history + _step(db, status)}
    if status in STAMPS:
        values[STAMPS[status]] = db.now
    queued = {"queued_at": db.now} if status is TaskStatus.QUEUED else {}
    if not db.update("tasks", {"id": task.id, "history": task.history}, **values, **queued):
        raise ValueError(f"{TASK.show(task.id)} is no longer {task.status}")
    return _announced(db, replace(task, **values))


def _step(db: Database, status: TaskStatus) -> str:
    return f"{status} {db.now}\n"


def _announced(db: Database, task: Task) -> Task:
    db.announce(Change("task", task.issue_id, task.id, task.status))
    return task


def comment_ids(db: Database, task_id: int) -> list[int]:
    """The comments that triggered it."""
    return [row[0] for row in db.execute("SELECT comment_id FROM task_comments WHERE task_id = ?", (task_id,))]


def link_comments(db: Database, task_id: int, ids: Iterable[int]) -> None:
    for comment_id in ids:
        db.execute("INSERT OR IGNORE INTO task_comments VALUES (?, ?)", (task_id, comment_id))


def save_launch(db: Database, task_id: int, settings: str, command: str, prompt: str) -> None:
    db.execute("INSERT OR REPLACE INTO launches VALUES (?, ?, ?, ?)", (task_id, settings, command, prompt))


def launch(db: Database, task_id: int) -> tuple[str, str, str] | None:
    rows = db.execute("SELECT settings, command, prompt FROM launches WHERE task_id = ?", (task_id,)).fetchall()
    return rows[0] if rows else None
