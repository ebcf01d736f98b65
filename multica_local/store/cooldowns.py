"""Tools that have hit a usage limit, and when each may be launched again."""

from multica_local.model.records import Cooldown
from multica_local.store.database import Change, Database


def current(db: Database) -> list[Cooldown]:
    return db.all(Cooldown, "limit_holds ORDER BY until")


def of_tool(db: Database, tool: str) -> Cooldown | None:
    return db.one(Cooldown, "limit_holds WHERE tool = ?", tool)


def add(db: Database, hold: Cooldown) -> None:
    """Of two limits, the one that resets later counts."""
    db.execute(
        """INSERT INTO limit_holds VALUES (?, ?, ?) ON CONFLICT DO UPDATE
        SET until = excluded.until, task_id = excluded.task_id WHERE excluded.until > until""",
        (hold.tool, hold.until, hold.task_id),
    )
    db.announce(Change("limit", task_id=hold.task_id, status="held"))


def delete(db: Database, hold: Cooldown) -> None:
    db.execute("DELETE FROM limit_holds WHERE tool = ?", (hold.tool,))
    db.announce(Change("limit", task_id=hold.task_id, status="lifted"))
