"""The entries of the merge queue: those that are in it, and those that have ended."""

from multica_local.model.events import MergeMoved
from multica_local.model.merge_queue import QueuedMerge
from multica_local.store.database import Database

ENTRIES = """(SELECT merge_queue.*, issue_id, folder, checkout, target FROM merge_queue
    CROSS JOIN worktrees USING (workspace_id) CROSS JOIN workspaces ON workspaces.id = workspace_id)"""


def get(db: Database, entry_id: int) -> QueuedMerge:
    (entry,) = db.all(QueuedMerge, f"{ENTRIES} WHERE id = ?", entry_id)
    return entry


def active(db: Database) -> list[QueuedMerge]:
    """The entries that are in the queue, in its order."""
    # With an ORDER BY, SQLite would read the ended ones too.
    return sorted(db.all(QueuedMerge, f"{ENTRIES} WHERE ended_at IS NULL"), key=lambda entry: entry.id)


def of_workspace(db: Database, workspace_id: int) -> QueuedMerge | None:
    return db.one(QueuedMerge, f"{ENTRIES} WHERE workspace_id = ? AND ended_at IS NULL", workspace_id)


def last_ended(db: Database, since: float, limit: int) -> list[QueuedMerge]:
    return db.all(QueuedMerge, f"{ENTRIES} WHERE ended_at >= ? ORDER BY ended_at DESC, id DESC LIMIT ?", since, limit)


def add(db: Database, **values: object) -> QueuedMerge:
    return _announced(db, db.insert("merge_queue", queued_at=db.now, **values))


def update(db: Database, entry_id: int, **values: object) -> QueuedMerge:
    db.update("merge_queue", {"id": entry_id}, **values)
    return _announced(db, entry_id)


def forget_ended(db: Database, before: float) -> None:
    db.execute("DELETE FROM merge_queue WHERE ended_at <= ?", (before,))


def _announced(db: Database, entry_id: int) -> QueuedMerge:
    entry = get(db, entry_id)
    db.announce(MergeMoved(entry.issue_id, entry.id, entry.state))
    return entry
