"""Sums over tasks: the finished ones from their daily rows, and with them those that are under way."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from multica_local.model.enums import Grouping
from multica_local.store.database import Database

SUMS = """tasks runs completed failed cancelled run_seconds input_tokens output_tokens cache_read_tokens
    cache_write_tokens cost_usd runs_with_cost"""
FINISHED = "(SELECT *, completed + failed + cancelled AS tasks FROM usage_days)"
TOKENS = "input_tokens + output_tokens + cache_write_tokens"
ENDED = "tasks INDEXED BY tasks_by_end WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL AND agent = :agent"
# The tasks that are under way, in the columns of `FINISHED`.
UNDER_WAY = """(
    SELECT date(dispatched_at, 'unixepoch', 'localtime') AS day, agent, coalesce(project, '') AS project,
        issue_kind != 'case' AS tasks, started_at IS NOT NULL AS runs, 0 AS completed, 0 AS failed, 0 AS cancelled,
        coalesce(max(0, :now - started_at), 0) AS run_seconds,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
        cost_usd, cost_usd IS NOT NULL AS runs_with_cost, NULL AS failures
    FROM tasks WHERE status IN ('dispatched', 'running')
)"""


def spent_today(db: Database, agent: str, now: float) -> tuple[int, int, float]:
    """An agent's runs, tokens and dollars today. A task that ended before its tool started was no run."""
    spent = f"{TOKENS} AS tokens, cost_usd"
    ((runs, tokens, dollars),) = db.execute(
        f"""SELECT total(runs), total(tokens), total(cost_usd) FROM (
            SELECT runs, {spent} FROM usage_days WHERE day = :today AND agent = :agent
            UNION ALL SELECT 1, {spent} FROM {UNDER_WAY} WHERE day = :today AND agent = :agent
        )""",
        {"today": date.fromtimestamp(now).isoformat(), "now": now, "agent": agent},
    )
    return int(runs), int(tokens), dollars


def sums(db: Database, by: Sequence[Grouping], since: date, until: date, now: float) -> list[tuple[Any, ...]]:
    """Rows of a group's keys, its `SUMS`, and a JSON list of failures by reason. A group may have two rows."""
    keys, totals = ", ".join(by), ", ".join(f"total({name})" for name in SUMS.split())
    failures = "'[' || coalesce(group_concat(failures), '') || ']'"
    selects = (
        f"SELECT {keys}, {totals}, {failures} FROM {rows} WHERE day BETWEEN :since AND :until GROUP BY {keys}"
        for rows in (FINISHED, UNDER_WAY)
    )
    period = {"since": since.isoformat(), "until": until.isoformat(), "now": now}
    return db.execute(" UNION ALL ".join(selects), period).fetchall()


def uncosted_tokens(db: Database, agent: str, since: float) -> int:
    """The tokens of the finished runs with no cost that were claimed since then."""
    ((tokens,),) = db.execute(
        f"""SELECT total({TOKENS}) FROM {ENDED}
        AND completed_at >= :since AND dispatched_at >= :since AND cost_usd IS NULL""",
        {"agent": agent, "since": since},
    )
    return int(tokens)


def dollars_per_token(db: Database, agent: str) -> float | None:
    """An agent's mean price over its latest runs that had a cost."""
    ((price,),) = db.execute(
        f"""SELECT total(cost_usd) / total(tokens) FROM (
            SELECT cost_usd, {TOKENS} AS tokens FROM {ENDED} AND cost_usd > 0 ORDER BY completed_at DESC LIMIT 20
        )""",
        {"agent": agent},
    )
    return float(price) if price else None
