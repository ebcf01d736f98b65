"""What a budget needs in order to count the runs whose cost is unknown."""

from multica_local.store.database import Database

TOKENS = "input_tokens + output_tokens + cache_write_tokens"
ENDED = "tasks INDEXED BY tasks_by_end WHERE completed_at IS NOT NULL AND dispatched_at IS NOT NULL AND agent = :agent"


def uncosted_tokens(db: Database, agent: str, since: float) -> int:
    """Of the finished runs that were claimed since then."""
    ((tokens,),) = db.execute(
        f"""SELECT total({TOKENS}) FROM {ENDED}
        AND completed_at >= :since AND dispatched_at >= :since AND cost_usd IS NULL""",
        {"agent": agent, "since": since},
    )
    return int(tokens)


def dollars_per_token(db: Database, agent: str) -> float | None:
    """Over its latest runs that had a cost."""
    ((price,),) = db.execute(
        f"""SELECT total(cost_usd) / total(tokens) FROM (
            SELECT cost_usd, {TOKENS} AS tokens FROM {ENDED} AND cost_usd > 0 ORDER BY completed_at DESC LIMIT 20
        )""",
        {"agent": agent},
    )
    return float(price) if price else None
