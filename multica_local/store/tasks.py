"""Reads of tasks, and writes of all but their status. `transitions.py` has those."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from multica_local.model.enums import ACTIVE, TRANSITIONS, TaskStatus
from multica_local.model.events import (
    TaskUpdated,
)
from multica_local.model.ids import TASK
from multica_local.model.records import Task
from multica_local.model.workspaces import Workspace
from multica_local.store.candidates import shown_in
from multica_local.store.database import Database

UNSTARTED = "dispatched_at IS NULL AND completed_at IS NULL"
ASKED_AGENT = "coalesce(stands_in_for, agent)"
SINCE_LOOK = """tasks INDEXED BY tasks_by_end WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL
    AND (completed_at, id) > (SELECT looked_at, looked_id FROM runtime)
    AND issue_kind NOT IN ('chat', 'case')"""


def get(db: Database, task_id: int) -> Task:
    task = db.one(Task, "tasks WHERE id = ?", task_id)
    if task is None:
        raise TASK.missing(TASK.show(task_id))
    return task


def of_issue(db: Database, issue_id: str, limit: int = -1, offset: int = 0) -> list[Task]:
    return db.all(Task, "tasks WHERE issue_id = ? ORDER BY id LIMIT ? OFFSET ?", issue_id, limit, offset)


def in_workspace(db: Database, workspace: Workspace) -> list[Task]:
    return db.all(Task, "tasks WHERE issue_id = ? AND workspace_id = ? ORDER BY id", workspace.issue_id, workspace.id)


def unstarted(db: Database, workspace_id: int, agent: str, reviews: bool = False) -> Task | None:
    source = f"tasks WHERE workspace_id = ? AND agent = ? AND reviews = ? AND {UNSTARTED}"
    return db.one(Task, source, workspace_id, agent, reviews)


def last_author(db: Database, issue_id: str, workspace_id: int) -> Task | None:
    """The last task that worked in a workspace. A review is no work."""
    task_id = latest_by_workspace(db, issue_id).get(workspace_id)
    return get(db, task_id) if task_id else None


def active_of_issue(db: Database, issue_id: str) -> list[Task]:
    return db.all(Task, "tasks WHERE issue_id = ? AND completed_at IS NULL ORDER BY id", issue_id)


def active_of_agent(db: Database, agent: str) -> list[Task]:
    source = f"tasks WHERE status IN ({', '.join('?' * len(ACTIVE))}) AND agent = ? ORDER BY id"
    return db.all(Task, source, *ACTIVE, agent)


def earlier_runs(db: Database, task: Task, limit: int, in_its_workspace: bool) -> list[Task]:
    """The other runs of this task's issue and agent, newest first."""
    source = f"""tasks WHERE issue_id = ? AND agent = ? AND id != ? AND started_at IS NOT NULL AND NOT reviews
        AND (workspace_id = ? OR NOT ?) AND {shown_in("workspace_id")} ORDER BY id DESC LIMIT ?"""
    own = task.workspace_id
    return db.all(Task, source, task.issue_id, task.agent, task.id, own, in_its_workspace, own, limit)


def others_runs(db: Database, task: Task, after_id: int, limit: int) -> list[Task]:
    """The runs in this task's workspace that another agent made for the same asked agent, newest first."""
    source = f"""tasks WHERE issue_id = ? AND workspace_id = ? AND {ASKED_AGENT} = ? AND agent != ? AND id > ?
        AND started_at IS NOT NULL AND NOT reviews ORDER BY id DESC LIMIT ?"""
    return db.all(Task, source, task.issue_id, task.workspace_id, task.asked_agent, task.agent, after_id, limit)


def count_runs(db: Database, issue_id: str, agent: str) -> int:
    sql = "SELECT count(started_at) FROM tasks WHERE issue_id = ? AND agent = ?"
    return int(db.value(sql, issue_id, agent))


def was_claimed(db: Database, issue_id: str, agent: str) -> bool:
    sql = "SELECT 1 FROM tasks WHERE issue_id = ? AND agent = ? AND dispatched_at IS NOT NULL AND NOT reviews LIMIT 1"
    return bool(db.value(sql, issue_id, agent))


def last_id(db: Database) -> int:
    return int(db.value("SELECT max(id) FROM tasks") or 0)


def count_active(db: Database) -> dict[TaskStatus, int]:
    sql = "SELECT count(*) FROM tasks WHERE status = ?"
    return {status: db.value(sql, status) for status in TRANSITIONS}


def any_active(db: Database) -> bool:
    return bool(db.value(f"SELECT 1 FROM tasks WHERE status IN ({', '.join('?' * len(ACTIVE))}) LIMIT 1", *ACTIVE))


def ended_since_look(db: Database, limit: int) -> list[Task]:
    """The tasks that ended since a person last looked, newest first. Chats and cases are left out."""
    return db.all(Task, f"{SINCE_LOOK} ORDER BY completed_at DESC, id DESC LIMIT ?", limit)


def count_ended_since_look(db: Database, at_most: int) -> int:
    return int(db.value(f"SELECT count(*) FROM (SELECT 1 FROM {SINCE_LOOK} LIMIT ?)", at_most))


def chain_length(db: Database, chain: int) -> int:
    return int(db.value("SELECT count(*) FROM tasks WHERE chain = ? AND trigger != 'auto_retry'", chain))


def locks_ever_held(db: Database, among: list[str]) -> bool:
    sql = f"SELECT 1 FROM tasks WHERE dispatched_at IS NOT NULL AND lock IN ({', '.join('?' * len(among))}) LIMIT 1"
    return bool(db.value(sql, *among))


def update(db: Database, task: Task, **values: Any) -> Task:
    """Changes anything but the status, and tells listeners to look at the task again."""
    if values:
        db.update("tasks", {"id": task.id}, **values)
    db.announce(TaskUpdated(task.issue_id, task.id, task.status))
    return replace(task, **values)


def comment_ids(db: Database, task_id: int) -> list[int]:
    """The comments that triggered a task."""
    return [row[0] for row in db.execute("SELECT comment_id FROM task_comments WHERE task_id = ?", (task_id,))]


def link_comments(db: Database, task_id: int, ids: Iterable[int]) -> None:
    for comment_id in ids:
        db.execute("INSERT OR IGNORE INTO task_comments VALUES (?, ?)", (task_id, comment_id))


def save_launch(db: Database, task_id: int, settings: str, command: str, prompt: str) -> None:
    db.execute("INSERT OR REPLACE INTO launches VALUES (?, ?, ?, ?)", (task_id, settings, command, prompt))


def launch(db: Database, task_id: int) -> tuple[str, str, str] | None:
    rows = db.execute("SELECT settings, command, prompt FROM launches WHERE task_id = ?", (task_id,)).fetchall()
    return rows[0] if rows else None


def unstarted_of_issue(db: Database, issue_id: str) -> list[Task]:
    return db.all(Task, f"tasks WHERE issue_id = ? AND {UNSTARTED} ORDER BY id", issue_id)


def later_rerun(db: Database, task: Task) -> Task | None:
    """A rerun by the same agent that was asked for after this task, and not cancelled. An active one comes first."""
    source = f"""tasks WHERE issue_id = ? AND {ASKED_AGENT} = ? AND id > ? AND trigger = 'rerun'
        AND status != 'cancelled'"""
    return db.one(Task, f"{source} ORDER BY completed_at", task.issue_id, task.asked_agent, task.id)


def count_of_issue(db: Database, issue_id: str) -> int:
    return int(db.value("SELECT count(*) FROM tasks WHERE issue_id = ?", issue_id))


def latest_by_workspace(db: Database, issue_id: str) -> dict[int, int]:
    """The id of the last task that was claimed in each of an issue's workspaces that had one. Reviews do not count."""
    sql = """SELECT workspace_id, max(id) FROM tasks WHERE issue_id = ? AND dispatched_at IS NOT NULL AND NOT reviews
        GROUP BY 1"""
    return dict(db.execute(sql, (issue_id,)))


def any_of_agent(db: Database, agent: str) -> bool:
    return bool(db.value("SELECT 1 FROM tasks WHERE agent = ? LIMIT 1", agent))


def page(
    db: Database, status: TaskStatus | None, agent: str | None, issue_id: str | None, limit: int, offset: int
) -> tuple[list[Task], int]:
    """Leaves out the cases of evals. With none, SQLite counts the rest without reading them."""
    cases = "SELECT id FROM tasks WHERE issue_kind = 'case'"
    filters = {"status = ?": status, "agent = ?": agent, "issue_id = ?": issue_id}
    return db.page(Task, "tasks", filters | {f"id NOT IN ({cases}) AND ?": db.value(f"{cases} LIMIT 1")}, limit, offset)


def every(db: Database, at_once: int) -> Iterator[list[Task]]:
    return db.batches(Task, "tasks WHERE true", "id", at_once)
