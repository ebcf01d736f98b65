"""Adds an issue's reviewer, the tasks that review, and their verdicts."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    ALTER TABLE issues ADD COLUMN reviewer TEXT;
    ALTER TABLE issues ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE merge_queue ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN reviews INTEGER NOT NULL DEFAULT 0;

    DROP INDEX one_unstarted_task;
    CREATE UNIQUE INDEX one_unstarted_task ON tasks (workspace_id, agent, reviews)
        WHERE dispatched_at IS NULL AND completed_at IS NULL;

    CREATE TABLE verdicts (
        task_id INTEGER PRIMARY KEY REFERENCES tasks,
        workspace_id INTEGER NOT NULL REFERENCES workspaces,
        reviewer TEXT NOT NULL,
        tree TEXT,
        guarded_files TEXT NOT NULL DEFAULT '',
        submitted TEXT,
        result TEXT,
        findings INTEGER NOT NULL DEFAULT 0,
        comment_id INTEGER,
        sent_to TEXT
    ) STRICT;
    CREATE INDEX verdicts_by_workspace ON verdicts (workspace_id);
    """)
