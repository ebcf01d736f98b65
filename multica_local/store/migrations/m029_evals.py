"""Adds eval suites, their cases and results. A case's task counts as spending, but not as a success or a failure."""

from sqlite_utils import Database

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
SPENT = ("runs", "run_seconds", *TOKENS, "cost_usd", "runs_with_cost")


def apply(db: Database) -> None:
    counted = db.execute("SELECT sql FROM sqlite_schema WHERE name = 'usage_counted'").fetchone()[0]
    has_ended = "WHEN new.completed_at IS NOT NULL"
    db.executescript(f"""
    CREATE TABLE eval_suites (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        project TEXT NOT NULL,
        directory TEXT NOT NULL,
        state TEXT NOT NULL,
        stop_cause TEXT,
        repeats INTEGER NOT NULL,
        max_dollars REAL,
        spent_usd REAL NOT NULL,
        next_round INTEGER NOT NULL,
        started_at REAL NOT NULL,
        ended_at REAL
    ) STRICT;
    CREATE TABLE eval_cases (
        digest TEXT PRIMARY KEY,
        statement TEXT NOT NULL,
        definition TEXT NOT NULL
    ) STRICT;
    CREATE TABLE eval_suite_cases (
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        position INTEGER NOT NULL,
        digest TEXT NOT NULL REFERENCES eval_cases,
        name TEXT NOT NULL,
        flags TEXT NOT NULL,
        PRIMARY KEY (suite_id, position)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE eval_settings (
        digest TEXT PRIMARY KEY,
        tool_version TEXT,
        settings TEXT NOT NULL
    ) STRICT;
    CREATE TABLE eval_agents (
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        agent TEXT NOT NULL,
        position INTEGER,
        settings_digest TEXT NOT NULL REFERENCES eval_settings,
        PRIMARY KEY (suite_id, agent)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE eval_results (
        issue_id TEXT NOT NULL PRIMARY KEY REFERENCES issues,
        case_digest TEXT NOT NULL REFERENCES eval_cases,
        settings_digest TEXT NOT NULL REFERENCES eval_settings,
        repeat INTEGER NOT NULL,
        suite_id INTEGER NOT NULL REFERENCES eval_suites,
        agent TEXT NOT NULL,
        state TEXT NOT NULL,
        task_id INTEGER REFERENCES tasks,
        reason TEXT,
        unconfined TEXT,
        cost_usd REAL,
        tokens INTEGER NOT NULL DEFAULT 0,
        seconds REAL NOT NULL DEFAULT 0,
        ended_at REAL,
        detail TEXT,
        UNIQUE (settings_digest, case_digest, repeat),
        CHECK ((ended_at IS NULL) = (state IN ('waiting', 'working', 'grading')))
    ) STRICT;
    CREATE INDEX eval_results_open ON eval_results (suite_id) WHERE ended_at IS NULL;
    CREATE INDEX eval_results_by_end ON eval_results (agent, ended_at);
    CREATE INDEX tasks_of_cases ON tasks (id) WHERE issue_kind = 'case';

    DROP TRIGGER usage_counted;
    {counted.replace(has_ended, f"{has_ended} AND new.issue_kind != 'case'")};
    CREATE TRIGGER usage_of_case_counted AFTER UPDATE OF completed_at ON tasks
    {has_ended} AND new.issue_kind = 'case' BEGIN
        INSERT INTO usage_days (day, agent, project, {", ".join(SPENT)}) VALUES (
            date(coalesce(new.dispatched_at, new.completed_at), 'unixepoch', 'localtime'),
            new.agent, coalesce(new.project, ''),
            new.started_at IS NOT NULL, coalesce(max(0, new.completed_at - new.started_at), 0),
            {", ".join(f"new.{name}" for name in TOKENS)},
            coalesce(new.cost_usd, 0), new.cost_usd IS NOT NULL
        ) ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in SPENT)};
    END;
    """)
