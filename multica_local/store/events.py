from multica_local.model.records import Event
from multica_local.store.database import Database

KEPT = 100_000


def after(db: Database, event_id: int, limit: int) -> list[Event]:
    return db.all(Event, "events WHERE id > ? ORDER BY id LIMIT ?", event_id, limit)


def first_id(db: Database) -> int:
    return db.value("SELECT min(id) FROM events") or 1


def last_id(db: Database) -> int:
    return db.value("SELECT max(id) FROM events") or 0


def prune(db: Database) -> None:
    db.execute("DELETE FROM events WHERE id <= ?", (last_id(db) - KEPT,))
