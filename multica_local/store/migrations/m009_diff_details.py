"""What a diff's trees cannot hold: permission bits, marks, and the changes that are listed apart or not shown."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.execute("ALTER TABLE changesets ADD COLUMN details TEXT")
