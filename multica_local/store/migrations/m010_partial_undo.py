"""Which of a run's files are undone, where that is only some of them."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.execute("ALTER TABLE changesets ADD COLUMN partial_undo TEXT")
