"""The runtime's single row."""

from multica_local.store.database import Change, Database


def is_paused(db: Database) -> bool:
    return bool(db.value("SELECT paused FROM runtime"))


def set_paused(db: Database, paused: bool) -> None:
    db.execute("UPDATE runtime SET paused = ?", (paused,))
    db.announce(Change("runtime", status="paused" if paused else "online"))


def heartbeat_at(db: Database) -> float:
    return float(db.value("SELECT heartbeat_at FROM runtime"))


def record_heartbeat(db: Database) -> None:
    db.execute("UPDATE runtime SET heartbeat_at = ?", (db.now,))
