import msgspec
from msgspec.structs import astuple

from multica_local.model.records import Placeholders, RunLock
from multica_local.store.database import Database


def current(db: Database) -> list[RunLock]:
    return db.all(RunLock, "holds")


def add(db: Database, hold: RunLock) -> None:
    db.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(hold))


def note_litter(db: Database, task_id: int, placeholders: Placeholders) -> None:
    db.update("holds", {"task_id": task_id}, placeholders=msgspec.json.encode(placeholders).decode())


def litter_of(hold: RunLock) -> Placeholders:
    return msgspec.json.decode(hold.placeholders or "{}", type=Placeholders)


def delete(db: Database, task_id: int) -> None:
    db.execute("DELETE FROM holds WHERE task_id = ?", (task_id,))
