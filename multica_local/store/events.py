"""The latest events, kept so that a client can resume its stream."""

from typing import NamedTuple

import msgspec

from multica_local.model.events import AnyEvent
from multica_local.store.database import Database

KEPT = 100_000

_decode = msgspec.json.Decoder(AnyEvent).decode


class StoredEvent(NamedTuple):
    id: int
    at: float
    event: AnyEvent


def after(db: Database, event_id: int, limit: int) -> list[StoredEvent]:
    rows = db.execute("SELECT id, at, data FROM events WHERE id > ? ORDER BY id LIMIT ?", (event_id, limit))
    return [StoredEvent(row_id, at, _decode(data)) for row_id, at, data in rows]


def first_id(db: Database) -> int:
    return db.value("SELECT min(id) FROM events") or 1


def last_id(db: Database) -> int:
    return db.value("SELECT max(id) FROM events") or 0


def prune(db: Database) -> None:
    db.execute("DELETE FROM events WHERE id <= ?", (last_id(db) - KEPT,))
