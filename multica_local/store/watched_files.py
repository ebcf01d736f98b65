"""What each watching autopilot last saw of its files, and which changes it has yet to tell a run of."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from multica_local.store.database import Database


class Pending(IntEnum):
    """What a file's change still has to do. Its column is `news`."""

    NONE = 0
    LISTED = 1  # in the next firing, which it does not cause
    FIRES = 2


class Seen(NamedTuple):
    stamp: str  # changes with each write, and costs only a `stat`
    digest: bytes


def files(db: Database, name: str) -> dict[str, Seen]:
    rows = db.execute("SELECT path, stamp, digest FROM watched_files WHERE autopilot = ?", (name,))
    return {path: Seen(stamp, digest) for path, stamp, digest in rows}


def save(db: Database, name: str, seen: Mapping[str, Seen], pending: Pending) -> None:
    db.execute_many(
        """INSERT INTO watched_files VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
        SET stamp = excluded.stamp, digest = excluded.digest, news = max(news, excluded.news)""",
        [(name, path, *file, pending) for path, file in seen.items()],
    )


def delete(db: Database, name: str, paths: Iterable[str]) -> None:
    db.execute_many("DELETE FROM watched_files WHERE autopilot = ? AND path = ?", [(name, path) for path in paths])


def clear(db: Database, name: str) -> None:
    db.execute("DELETE FROM watched_files WHERE autopilot = ?", (name,))


def paths(db: Database, name: str, pending: Pending) -> list[str]:
    sql = "SELECT path FROM watched_files WHERE autopilot = ? AND news > 0 AND news = ? ORDER BY path"
    return [row[0] for row in db.execute(sql, (name, pending))]


def set_pending(db: Database, name: str, pending: Pending) -> None:
    db.execute("UPDATE watched_files SET news = ? WHERE autopilot = ? AND news > 0", (pending, name))
