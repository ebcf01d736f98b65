"""What needs a person."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    CREATE TABLE inbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        issue_id INTEGER REFERENCES issues ON DELETE CASCADE,
        task_id INTEGER REFERENCES tasks,
        autopilot TEXT,
        read INTEGER NOT NULL DEFAULT 0,
        archived INTEGER NOT NULL DEFAULT 0,
        title TEXT NOT NULL,
        body TEXT NOT NULL,
        created_at REAL NOT NULL
    ) STRICT;
    CREATE INDEX inbox_by_issue ON inbox (issue_id, archived);
    CREATE INDEX inbox_by_state ON inbox (archived, id, read);
    """)
