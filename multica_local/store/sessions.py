"""The tools' sessions, by workspace and agent."""

from multica_local.model.records import Session, Task
from multica_local.store.database import Database

OF_TASK = "sessions WHERE workspace_id = ? AND agent = ?"


def latest(db: Database, task: Task) -> Session | None:
    """The agent's last session in the task's workspace, other than one in which it reviewed."""
    is_for_work = "NOT (SELECT reviews FROM tasks WHERE tasks.id = last_task_id)"
    return db.one(Session, f"{OF_TASK} AND {is_for_work} ORDER BY last_task_id DESC", task.workspace_id, task.agent)


def used_by(db: Database, task: Task) -> Session | None:
    return db.one(Session, f"{OF_TASK} AND id = ?", task.workspace_id, task.agent, task.session_id)


def make_latest(db: Database, task: Task, provider: str, brief: str, resumed: Session | None) -> None:
    """Makes the task's session the latest. Under a new id, a resumed one still knows what it knew."""
    known = (resumed.seen_comment_id, resumed.seen_brief, resumed.usage_total) if resumed else (0, brief, None)
    db.execute(
        "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?)",
        (task.workspace_id, task.agent, task.session_id, provider, task.work_dir, task.id, *known),
    )


def update(db: Database, task: Task, **values: object) -> None:
    if task.session_id:
        db.update("sessions", {"workspace_id": task.workspace_id, "agent": task.agent, "id": task.session_id}, **values)


def any_in(db: Database, workspace_id: int) -> bool:
    return bool(db.value("SELECT 1 FROM sessions WHERE workspace_id = ?", workspace_id))


def drop_in(db: Database, workspace_id: int) -> None:
    """Marks the sessions of a workspace as unusable, with those of the workspaces that share its folder."""
    sharing = "SELECT id FROM workspaces WHERE folder = (SELECT folder FROM workspaces WHERE id = ?)"
    db.execute(f"UPDATE sessions SET usable = 0 WHERE workspace_id IN ({sharing})", (workspace_id,))
