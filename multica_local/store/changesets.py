"""The diff and the check of each run, and of each issue as a whole."""

from typing import Any

from multica_local.model.workspaces import Changeset
from multica_local.store.database import Database

WHOLE_ISSUE = 0


def find(db: Database, issue_id: int, task_id: int = WHOLE_ISSUE) -> Changeset | None:
    return db.one(Changeset, "reviews WHERE issue_id = ? AND task_id = ?", issue_id, task_id)


def of_runs(db: Database, issue_id: int) -> list[Changeset]:
    """Oldest first."""
    return db.all(Changeset, "reviews WHERE issue_id = ? AND task_id != ? ORDER BY task_id", issue_id, WHOLE_ISSUE)


def forget(db: Database, issue_id: int) -> None:
    db.execute("DELETE FROM reviews WHERE issue_id = ? AND task_id = ?", (issue_id, WHOLE_ISSUE))


def save(db: Database, issue_id: int, task_id: int, **values: Any) -> None:
    db.execute("INSERT OR IGNORE INTO reviews (issue_id, task_id) VALUES (?, ?)", (issue_id, task_id))
    db.update("reviews", {"issue_id": issue_id, "task_id": task_id}, **values)
