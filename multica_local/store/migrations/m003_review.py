"""What runs changed, their worktrees, and a person's hold on a directory."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    CREATE TABLE leases (
        mark INTEGER PRIMARY KEY,
        purpose TEXT NOT NULL,
        issue_id INTEGER NOT NULL,
        task_id INTEGER REFERENCES tasks,
        lock TEXT NOT NULL,
        attached INTEGER NOT NULL
    ) STRICT;

    -- The row with task 0 is the whole issue's.
    CREATE TABLE reviews (
        issue_id INTEGER NOT NULL,
        task_id INTEGER NOT NULL,
        checkout TEXT,
        before TEXT,
        after TEXT,
        files INTEGER,
        added INTEGER NOT NULL DEFAULT 0,
        removed INTEGER NOT NULL DEFAULT 0,
        verdict TEXT,
        undone INTEGER NOT NULL DEFAULT 0,
        made_from TEXT,
        PRIMARY KEY (issue_id, task_id)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE worktrees (
        name TEXT PRIMARY KEY,
        issue_id INTEGER NOT NULL,
        checkout TEXT NOT NULL,
        branch TEXT NOT NULL,
        target TEXT,
        base TEXT NOT NULL,
        head TEXT NOT NULL,
        builds_on TEXT NOT NULL,
        state TEXT NOT NULL,
        readiness TEXT NOT NULL,
        conflicts TEXT NOT NULL,
        landing TEXT,
        pull_request TEXT,
        extras TEXT NOT NULL DEFAULT '{}'
    ) STRICT;
    CREATE INDEX worktrees_by_issue ON worktrees (issue_id);
    """)
