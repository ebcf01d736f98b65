"""Adds the directory that a retry reserves, and whether a dev server may have written in a worktree."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    ALTER TABLE tasks ADD COLUMN reserves_directory INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX tasks_reserving ON tasks (id)
        WHERE reserves_directory AND dispatched_at IS NULL AND completed_at IS NULL;

    ALTER TABLE worktrees ADD COLUMN had_dev_server INTEGER NOT NULL DEFAULT 0;
    """)
