"""Sums over tasks. A task counts on the day when it was claimed, or else when it ended."""

from collections.abc import Sequence
from typing import Any

from multica_local.model.words import Grouping
from multica_local.store.database import Database

MOMENT = "coalesce(dispatched_at, completed_at)"
KEYS = {
    Grouping.DAY: f"date({MOMENT}, 'unixepoch', 'localtime')",
    Grouping.AGENT: "agent",
    Grouping.PROJECT: "coalesce(project, iif(managed, NULL, work_dir))",
}


def spent_since(db: Database, agent: str, since: float) -> tuple[int, int, float]:
    """Runs, tokens and dollars. A task that ended before its tool started was no run."""
    ((runs, tokens, dollars),) = db.execute(
        f"""SELECT count(*), total(input_tokens + output_tokens + cache_write_tokens), total(cost_usd)
        FROM tasks WHERE {MOMENT} >= ? AND agent = ? AND (started_at IS NOT NULL OR completed_at IS NULL)""",
        (since, agent),
    )
    return runs, int(tokens), dollars


def by_reason(db: Database, by: Sequence[Grouping], since: float, until: float, now: float) -> list[dict[str, Any]]:
    """A row for each group, status and failure reason."""
    rows = db.execute(
        f"""SELECT {"".join(f"{KEYS[key]} AS {key}_key, " for key in by)} status, failure_reason,
            count(*) AS tasks, count(started_at) AS runs,
            count(started_at) - count(cost_usd) AS runs_without_cost, sum(cost_usd) AS cost_usd,
            total(input_tokens) AS input_tokens, total(output_tokens) AS output_tokens,
            total(cache_read_tokens) AS cache_read_tokens, total(cache_write_tokens) AS cache_write_tokens,
            total(max(0, coalesce(completed_at, ?) - started_at)) AS run_seconds
        FROM tasks WHERE {MOMENT} >= ? AND {MOMENT} < ?
        GROUP BY {"".join(f"{key}_key, " for key in by)} status, failure_reason""",
        (now, since, until),
    )
    names = [column[0].removesuffix("_key") for column in rows.description]
    return [dict(zip(names, row, strict=True)) for row in rows]
