"""Run locks: a row for each run that may still have a process."""

import msgspec
from msgspec.structs import astuple

from multica_local.model.records import Placeholders, RunLock
from multica_local.store.database import Database


def current(db: Database) -> list[RunLock]:
    return db.all(RunLock, "run_locks")


def add(db: Database, run_lock: RunLock) -> None:
    db.execute("INSERT INTO run_locks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", astuple(run_lock))


def note_placeholders(db: Database, task_id: int, placeholders: Placeholders) -> None:
    db.update("run_locks", {"task_id": task_id}, placeholders=msgspec.json.encode(placeholders).decode())


def placeholders_of(run_lock: RunLock) -> Placeholders:
    return msgspec.json.decode(run_lock.placeholders or "{}", type=Placeholders)


def delete(db: Database, task_id: int) -> None:
    db.execute("DELETE FROM run_locks WHERE task_id = ?", (task_id,))
