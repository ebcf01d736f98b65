"""The runtime's single row."""

from multica_local.store.database import Change, Database


def is_paused(db: Database) -> bool:
    return bool(db.value("SELECT paused FROM runtime"))


def set_paused(db: Database, paused: bool) -> None:
    db.execute("UPDATE runtime SET paused = ?", (paused,))
    db.announce(Change("runtime", status="paused" if paused else "online"))


def set_looked(db: Database, completed_at: float, task_id: int) -> None:
    sql = "UPDATE runtime SET looked_at = :at, looked_id = :id WHERE (looked_at, looked_id) < (:at, :id)"
    if db.execute(sql, {"at": completed_at, "id": task_id}).rowcount:
        db.announce(Change("looked"))


def heartbeat_at(db: Database) -> float:
    return float(db.value("SELECT heartbeat_at FROM runtime"))


def record_heartbeat(db: Database) -> None:
    db.execute("UPDATE runtime SET heartbeat_at = ?", (db.now,))
