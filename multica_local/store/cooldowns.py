"""Tools that have hit a usage limit, and when each may be launched again."""

from multica_local.model.events import (
    CooldownChanged,
)
from multica_local.model.records import Cooldown
from multica_local.store.database import Database


def current(db: Database) -> list[Cooldown]:
    return db.all(Cooldown, "cooldowns ORDER BY until")


def of_tool(db: Database, tool: str) -> Cooldown | None:
    return db.one(Cooldown, "cooldowns WHERE tool = ?", tool)


def add(db: Database, cooldown: Cooldown) -> None:
    """Starts a cooldown. Of two for one tool, the one that ends later counts."""
    db.execute(
        """INSERT INTO cooldowns VALUES (?, ?, ?) ON CONFLICT DO UPDATE
        SET until = excluded.until, task_id = excluded.task_id WHERE excluded.until > until""",
        (cooldown.tool, cooldown.until, cooldown.task_id),
    )
    db.announce(CooldownChanged(cooldown.task_id, "held"))


def delete(db: Database, cooldown: Cooldown) -> None:
    db.execute("DELETE FROM cooldowns WHERE tool = ?", (cooldown.tool,))
    db.announce(CooldownChanged(cooldown.task_id, "lifted"))
