"""Sums over tasks. A task counts on the computer's day when it was claimed, or else when it ended."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from multica_local.model.words import Grouping
from multica_local.store.database import Database

SUMS = "tasks runs runs_with_cost cost_usd run_seconds input_tokens output_tokens cache_read_tokens cache_write_tokens"
# The finished tasks, and in the same columns those that are under way.
DAYS = """(
    SELECT * FROM usage_days WHERE day BETWEEN :since AND :until
    UNION ALL SELECT date(dispatched_at, 'unixepoch', 'localtime') AS day, agent,
        coalesce(project, iif(managed, '', work_dir)), status, '', 1, started_at IS NOT NULL, cost_usd IS NOT NULL,
        coalesce(cost_usd, 0), coalesce(max(0, :now - started_at), 0),
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens
    FROM tasks WHERE status IN ('dispatched', 'running') AND day BETWEEN :since AND :until
)"""


def spent_today(db: Database, agent: str, now: float) -> tuple[int, int, float]:
    """Runs, tokens and dollars. A task that ended before its tool started was no run."""
    today = date.fromtimestamp(now).isoformat()
    ((runs, tokens, dollars),) = db.execute(
        f"""SELECT total(iif(status = 'dispatched', tasks, runs)),
            total(input_tokens + output_tokens + cache_write_tokens), total(cost_usd)
        FROM {DAYS} WHERE agent = :agent""",
        {"since": today, "until": today, "now": now, "agent": agent},
    )
    return int(runs), int(tokens), dollars


def by_reason(db: Database, by: Sequence[Grouping], since: date, until: date, now: float) -> list[dict[str, Any]]:
    """A row for each group, status and failure reason."""
    keys = ", ".join([*by, "status", "reason"])
    rows = db.execute(
        f"SELECT {keys}, {', '.join(f'total({name}) AS {name}' for name in SUMS.split())} FROM {DAYS} GROUP BY {keys}",
        {"since": since.isoformat(), "until": until.isoformat(), "now": now},
    )
    names = [column[0] for column in rows.description]
    return [dict(zip(names, row, strict=True)) for row in rows]
