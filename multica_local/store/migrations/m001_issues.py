"""Issues, what they wait for, and their threads."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    -- AUTOINCREMENT, because tasks, holds and links in comments outlive a deleted issue.
    CREATE TABLE issues (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        title TEXT NOT NULL,
        status TEXT NOT NULL,
        priority TEXT NOT NULL,
        assignee TEXT,
        directory TEXT,
        project TEXT,
        workspace TEXT,
        mode TEXT NOT NULL DEFAULT 'in_place',
        parent_id INTEGER REFERENCES issues ON DELETE SET NULL,
        start_at REAL,
        autopilot_run_id INTEGER,
        awaiting_chain INTEGER,
        awaiting_by INTEGER,
        moved_by_run INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        description TEXT NOT NULL
    ) STRICT;
    CREATE INDEX issues_by_status ON issues (status, id, assignee, priority, project);
    CREATE INDEX issues_by_parent ON issues (parent_id) WHERE parent_id IS NOT NULL;
    CREATE INDEX issues_by_run ON issues (autopilot_run_id) WHERE autopilot_run_id IS NOT NULL;

    CREATE TABLE dependencies (
        issue_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        after_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        PRIMARY KEY (issue_id, after_id)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX dependants ON dependencies (after_id);

    CREATE TABLE comments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        issue_id INTEGER NOT NULL REFERENCES issues ON DELETE CASCADE,
        parent_id INTEGER,
        author_type TEXT NOT NULL,
        author TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        created_at REAL NOT NULL,
        content TEXT NOT NULL
    ) STRICT;
    CREATE INDEX comments_by_issue ON comments (issue_id);
    """)
