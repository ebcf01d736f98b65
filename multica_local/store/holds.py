import msgspec
from msgspec.structs import astuple

from multica_local.model.records import Hold, Litter
from multica_local.store.database import Database


def current(db: Database) -> list[Hold]:
    return db.all(Hold, "holds")


def add(db: Database, hold: Hold) -> None:
    db.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(hold))


def note_litter(db: Database, task_id: int, litter: Litter) -> None:
    db.update("holds", {"task_id": task_id}, litter=msgspec.json.encode(litter).decode())


def litter_of(hold: Hold) -> Litter:
    return msgspec.json.decode(hold.litter or "{}", type=Litter)


def delete(db: Database, task_id: int) -> None:
    db.execute("DELETE FROM holds WHERE task_id = ?", (task_id,))
