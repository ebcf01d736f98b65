"""Temporary folders that runs left empty. Making and removing one costs more than a commit, so the next run gets it."""

from multica_local.store.database import Database


def add(db: Database, path: str) -> None:
    db.execute("INSERT INTO spare_folders VALUES (?)", (path,))


def current(db: Database) -> list[str]:
    return [path for (path,) in db.execute("SELECT path FROM spare_folders")]


def take(db: Database) -> str | None:
    path: str | None = db.value("SELECT min(path) FROM spare_folders")
    if path:
        delete(db, path)
    return path


def delete(db: Database, path: str) -> None:
    db.execute("DELETE FROM spare_folders WHERE path = ?", (path,))
