"""The commits that a review lists, and the conflicts that have no markers to show them."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.execute("ALTER TABLE changesets ADD COLUMN history TEXT")
    db.execute("ALTER TABLE worktrees ADD COLUMN unmarked TEXT NOT NULL DEFAULT '[]'")
    db.execute("ALTER TABLE worktrees ADD COLUMN merging TEXT")
