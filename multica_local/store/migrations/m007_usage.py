"""Finished tasks, summed by day as they end, so that a report does not grow with their number.

A task counts on the computer's day when it was claimed, or else when it ended.
"""

from sqlite_utils import Database

OUTCOMES = ("runs", "completed", "failed", "cancelled", "run_seconds")
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
SPENT = (*TOKENS, "cost_usd", "runs_with_cost")


def apply(db: Database) -> None:
    day = "date(coalesce(new.dispatched_at, new.completed_at), 'unixepoch', 'localtime')"
    key = f"{day}, new.agent, coalesce(new.project, '')"
    db.executescript(f"""
    CREATE TABLE usage_days (
        day TEXT NOT NULL,
        agent TEXT NOT NULL,
        project TEXT NOT NULL,
        runs INTEGER NOT NULL DEFAULT 0,
        completed INTEGER NOT NULL DEFAULT 0,
        failed INTEGER NOT NULL DEFAULT 0,
        cancelled INTEGER NOT NULL DEFAULT 0,
        run_seconds REAL NOT NULL DEFAULT 0,
        -- Not integers, whose sum could overflow on a tool's absurd count.
        input_tokens REAL NOT NULL,
        output_tokens REAL NOT NULL,
        cache_read_tokens REAL NOT NULL,
        cache_write_tokens REAL NOT NULL,
        cost_usd REAL NOT NULL,
        runs_with_cost INTEGER NOT NULL,
        failures TEXT,  -- JSON: how many, for each reason
        PRIMARY KEY (day, agent, project)
    ) STRICT, WITHOUT ROWID;

    CREATE TRIGGER usage_counted AFTER UPDATE OF completed_at ON tasks WHEN new.completed_at IS NOT NULL BEGIN
        INSERT INTO usage_days VALUES (
            {key},
            new.started_at IS NOT NULL, new.status = 'completed', new.status = 'failed', new.status = 'cancelled',
            coalesce(max(0, new.completed_at - new.started_at), 0),
            {", ".join(f"new.{name}" for name in TOKENS)}, coalesce(new.cost_usd, 0), new.cost_usd IS NOT NULL,
            iif(new.status = 'failed', json_object(new.failure_reason, 1), NULL)
        ) ON CONFLICT DO UPDATE SET {_added(*OUTCOMES, *SPENT)}, failures = iif(excluded.failed, json_patch(
            coalesce(failures, '{{}}'),
            json_object(new.failure_reason, 1 + coalesce(json_extract(failures, '$."' || new.failure_reason || '"'), 0))
        ), failures);
    END;

    -- Usage may still arrive for a task that was cancelled.
    CREATE TRIGGER usage_arrived AFTER UPDATE OF cost_usd, {", ".join(TOKENS)} ON tasks
    WHEN old.completed_at IS NOT NULL BEGIN
        INSERT INTO usage_days (day, agent, project, {", ".join(SPENT)}) VALUES (
            {key},
            {", ".join(f"new.{name} - old.{name}" for name in TOKENS)},
            coalesce(new.cost_usd, 0) - coalesce(old.cost_usd, 0), (old.cost_usd IS NULL) - (new.cost_usd IS NULL)
        ) ON CONFLICT DO UPDATE SET {_added(*SPENT)};
    END;
    """)


def _added(*names: str) -> str:
    return ", ".join(f"{name} = {name} + excluded.{name}" for name in names)
