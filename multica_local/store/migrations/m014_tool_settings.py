"""What runs have made of projects' tool settings."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    # No reference to the issue: deleting it must not turn its run's change into the person's.
    db.execute(
        """CREATE TABLE settings_changes (
    path TEXT NOT NULL,
    origin TEXT NOT NULL,
    written TEXT NOT NULL,
    approved BLOB,
    issue_id TEXT NOT NULL,
    task_id INTEGER NOT NULL,
    confined INTEGER NOT NULL,
    PRIMARY KEY (path, written)
) STRICT"""
    )
    db.execute(
        """CREATE TABLE settings_watches (
    task_id INTEGER PRIMARY KEY REFERENCES run_locks (task_id) ON DELETE CASCADE,
    issue_id TEXT NOT NULL,
    directory TEXT NOT NULL,
    origin TEXT NOT NULL,
    confined INTEGER NOT NULL,
    files BLOB NOT NULL
) STRICT"""
    )
