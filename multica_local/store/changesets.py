"""The diff and the check of each run, and of each workspace as a whole."""

from multica_local.model.workspaces import Changeset
from multica_local.store import issues, tasks
from multica_local.store.database import Database


def of_task(db: Database, task_id: int) -> Changeset | None:
    return db.one(Changeset, "changesets WHERE task_id = ?", task_id)


def of_workspace(db: Database, workspace_id: int) -> Changeset | None:
    return db.one(Changeset, "changesets WHERE workspace_id = ? AND task_id IS NULL", workspace_id)


def of_runs_in_place(db: Database, issue_id: str) -> list[Changeset]:
    """The changesets of an issue's runs in the user's own directories, oldest first."""
    tasks = """SELECT tasks.id FROM tasks JOIN workspaces ON workspaces.id = workspace_id
        WHERE tasks.issue_id = ? AND kind = 'in_place'"""
    return db.all(Changeset, f"changesets WHERE task_id IN ({tasks}) ORDER BY task_id", issue_id)


def save(db: Database, issue_id: str, workspace_id: int, task_id: int | None, **values: object) -> None:
    """Sets these columns of a run's row or, with no task, of its workspace's, and tells listeners."""
    db.execute(
        f"""INSERT INTO changesets (issue_id, workspace_id, task_id, {", ".join(values)})
        VALUES (?, ?, ?{", ?" * len(values)})
        ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in values)}""",
        (issue_id, workspace_id, task_id, *values.values()),
    )
    if task_id:
        tasks.update(db, tasks.get(db, task_id))
    elif issue := issues.find(db, issue_id):
        issues.announce(db, issue)  # with no new `updated_at`, since a look at a worktree's diff stores it too
