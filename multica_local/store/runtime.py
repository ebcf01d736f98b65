"""The runtime's one row: whether it is paused, its last heartbeat, and when the digest was last read."""

from multica_local.model.events import DigestSeen, RuntimeChanged
from multica_local.store.database import Database


def is_paused(db: Database) -> bool:
    return bool(db.value("SELECT paused FROM runtime"))


def set_paused(db: Database, paused: bool) -> None:
    db.execute("UPDATE runtime SET paused = ?", (paused,))
    db.announce(RuntimeChanged("paused" if paused else "online"))


def set_looked(db: Database, completed_at: float, task_id: int) -> None:
    sql = "UPDATE runtime SET looked_at = :at, looked_id = :id WHERE (looked_at, looked_id) < (:at, :id)"
    if db.execute(sql, {"at": completed_at, "id": task_id}).rowcount:
        db.announce(DigestSeen())


def heartbeat_at(db: Database) -> float:
    return float(db.value("SELECT heartbeat_at FROM runtime"))


def record_heartbeat(db: Database) -> None:
    db.execute("UPDATE runtime SET heartbeat_at = ?", (db.now,))


def take_upgrade_flag(db: Database) -> bool:
    """True once after a migration that changed the rules for waiting work."""
    return bool(db.execute("UPDATE runtime SET upgraded = 0 WHERE upgraded").rowcount)
