"""Finished tasks, summed by day as they end, so that a report does not grow with their number."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    sums = {
        "tasks": "1",
        "runs": "{row}.started_at IS NOT NULL",
        "runs_with_cost": "{row}.cost_usd IS NOT NULL",
        "cost_usd": "coalesce({row}.cost_usd, 0)",
        "run_seconds": "coalesce(max(0, {row}.completed_at - {row}.started_at), 0)",
        **{f"{kind}_tokens": f"{{row}}.{kind}_tokens" for kind in ("input", "output", "cache_read", "cache_write")},
    }

    def add(row: str, sign: str) -> str:
        return f"""INSERT INTO usage_days SELECT
            date(coalesce({row}.dispatched_at, {row}.completed_at), 'unixepoch', 'localtime'), {row}.agent,
            coalesce({row}.project, iif({row}.managed, '', {row}.work_dir)), {row}.status,
            coalesce({row}.failure_reason, ''), {", ".join(f"{sign}({term.format(row=row)})" for term in sums.values())}
        WHERE {row}.completed_at IS NOT NULL
        ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in sums)};"""

    db.executescript(f"""
    CREATE TABLE usage_days (
        day TEXT NOT NULL, agent TEXT NOT NULL, project TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
        {", ".join(f"{name} REAL NOT NULL" for name in sums)},
        PRIMARY KEY (day, agent, project, status, reason)
    ) STRICT, WITHOUT ROWID;
    -- Usage may still arrive for a task that was cancelled.
    CREATE TRIGGER usage_counted AFTER UPDATE OF completed_at, cost_usd, input_tokens, output_tokens ON tasks
        WHEN new.completed_at IS NOT NULL BEGIN {add("old", "-")} {add("new", "+")} END;
    """)
