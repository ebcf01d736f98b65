"""Plain names for two columns."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    db.executescript("""
    ALTER TABLE holds RENAME litter TO placeholders;
    ALTER TABLE worktrees RENAME readiness TO preparation;
    """)
