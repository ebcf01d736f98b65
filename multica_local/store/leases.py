"""Leases: the directories that are reserved for a person's merge, undo or takeover."""

from msgspec.structs import asdict

from multica_local.model.events import (
    LeaseChanged,
)
from multica_local.model.workspaces import Lease
from multica_local.store.database import Database


def current(db: Database) -> list[Lease]:
    return db.all(Lease, "leases")


def takeover_of(db: Database, task_id: int) -> Lease | None:
    return db.one(Lease, "leases WHERE task_id = ? AND purpose = 'takeover'", task_id)


def add(db: Database, lease: Lease) -> None:
    db.insert("leases", **asdict(lease))
    db.announce(LeaseChanged(lease.issue_id, lease.task_id, lease.purpose))


def delete(db: Database, lease: Lease) -> None:
    if db.execute("DELETE FROM leases WHERE mark = ?", (lease.mark,)).rowcount:
        db.announce(LeaseChanged(lease.issue_id, lease.task_id))
