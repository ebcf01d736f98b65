import json
from collections.abc import Sequence

from msgspec.structs import astuple

from multica_local.model.records import Hold
from multica_local.store.database import Database


def current(db: Database) -> list[Hold]:
    return db.all(Hold, "holds")


def add(db: Database, hold: Hold) -> None:
    db.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(hold))


def note_litter(db: Database, task_id: int, paths: Sequence[str]) -> None:
    db.update("holds", {"task_id": task_id}, litter=json.dumps(paths))


def delete(db: Database, task_id: int) -> None:
    db.execute("DELETE FROM holds WHERE task_id = ?", (task_id,))
