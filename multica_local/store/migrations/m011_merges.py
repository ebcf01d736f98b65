"""Ties a check's result to its tree, and adds what a checked merge, a revert and a later removal need."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    ALTER TABLE changesets ADD COLUMN checked_tree TEXT;
    ALTER TABLE changesets ADD COLUMN checked_in TEXT;
    ALTER TABLE changesets ADD COLUMN outdated INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX changesets_by_check ON changesets (outdated, checked_in, checked_tree) WHERE checked_in IS NOT NULL;
    -- Nothing says which tree these ran on, and their work is still to be judged.
    UPDATE changesets SET outdated = 1 WHERE check_result IS NOT NULL
        AND issue_id IN (SELECT id FROM issues WHERE status NOT IN ('done', 'cancelled'));

    ALTER TABLE worktrees ADD COLUMN landed_on TEXT;
    ALTER TABLE worktrees ADD COLUMN reverting TEXT;
    ALTER TABLE worktrees ADD COLUMN landing_note TEXT NOT NULL DEFAULT '';
    ALTER TABLE worktrees ADD COLUMN removal TEXT;
    CREATE INDEX worktrees_to_remove ON worktrees (removal) WHERE removal IS NOT NULL;

    CREATE TABLE passed_checks (
        checkout TEXT NOT NULL,
        command TEXT NOT NULL,
        tree TEXT NOT NULL,
        result TEXT NOT NULL,
        passed_at REAL NOT NULL,
        PRIMARY KEY (checkout, command, tree)
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE merge_workspaces (
        folder TEXT PRIMARY KEY,
        checkout TEXT NOT NULL,
        directory TEXT NOT NULL,
        target TEXT NOT NULL,
        used_at REAL NOT NULL,
        set_up_with TEXT,
        set_up_on TEXT,
        extras TEXT NOT NULL,
        failed_tree TEXT
    ) STRICT;
    """)
