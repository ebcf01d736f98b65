"""Autopilots, their firings, and the files that a watch last saw."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    CREATE TABLE autopilots (
        name TEXT PRIMARY KEY,
        paused INTEGER NOT NULL DEFAULT 0,
        failures INTEGER NOT NULL DEFAULT 0,
        schedule TEXT,
        next_tick_at REAL,
        watching TEXT,
        reviewed_run_id INTEGER NOT NULL DEFAULT 0,
        follow_ups INTEGER NOT NULL DEFAULT 0,
        problem TEXT,
        salt TEXT NOT NULL DEFAULT ''
    ) STRICT, WITHOUT ROWID;

    CREATE TABLE autopilot_runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        autopilot TEXT NOT NULL,
        source TEXT NOT NULL,
        status TEXT NOT NULL,
        issue_id INTEGER,
        task_id INTEGER REFERENCES tasks,
        scheduled_at REAL,
        key TEXT,
        created_at REAL NOT NULL,
        completed_at REAL,
        failure_reason TEXT,
        detail TEXT,
        paths TEXT,
        payload TEXT
    ) STRICT;
    CREATE INDEX runs_by_autopilot ON autopilot_runs (autopilot);
    CREATE INDEX runs_by_status ON autopilot_runs (autopilot, status);
    CREATE UNIQUE INDEX never_overlaps ON autopilot_runs (autopilot) WHERE status = 'running';
    -- A cron tick's key is its time, and a delivery's the one that its sender gave.
    CREATE UNIQUE INDEX fires_once ON autopilot_runs (autopilot, key) WHERE key IS NOT NULL;

    CREATE TABLE watched_files (
        autopilot TEXT NOT NULL,
        path TEXT NOT NULL,
        stamp TEXT NOT NULL,
        digest BLOB NOT NULL,
        news INTEGER NOT NULL,
        PRIMARY KEY (autopilot, path)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX watched_news ON watched_files (autopilot, news) WHERE news > 0;
    """)
