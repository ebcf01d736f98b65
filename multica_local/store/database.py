"""One connection, used from the event loop. It never blocks on a lock: the caller waits and tries again."""

import fcntl
import os
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import sqlite_utils

from multica_local.model.errors import Invalid
from multica_local.model.records import Row
from multica_local.store.migrations import migrations

R = TypeVar("R", bound=Row)


class Change(NamedTuple):
    """An event that is not yet committed."""

    kind: str
    issue_id: int | None = None
    task_id: int | None = None
    status: str | None = None
    first: int | None = None
    last: int | None = None
    name: str | None = None


class Database:
    def __init__(self, path: Path) -> None:
        self._connection = _open(path)
        self._log = os.open(f"{path.resolve()}-wal", os.O_RDWR)
        self.execute = self._connection.execute
        self.execute_many = self._connection.executemany
        self.now = 0.0  # of the current transaction
        self.changes: list[Change] = []

    def close(self) -> None:
        self._connection.close()
        os.close(self._log)

    def sync(self) -> None:
        """Puts every commit so far on the disk, as `synchronous = FULL` would. Safe in another thread."""
        if sys.platform == "darwin":
            fcntl.fcntl(self._log, fcntl.F_FULLFSYNC)  # its fsync leaves the data in the drive's cache
        else:
            os.fdatasync(self._log)

    @contextmanager
    def transaction(self, now: float) -> Iterator[None]:
        """A commit survives a crash of this process at once, and a power cut after `sync`."""
        self.execute("BEGIN IMMEDIATE")
        self.now, self.changes = now, []
        try:
            yield
            self.execute_many(
                "INSERT INTO events (kind, issue_id, task_id, status, first, last, name, at) VALUES (?,?,?,?,?,?,?,?)",
                [(*change, now) for change in self.changes],
            )
            self.execute("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise

    def announce(self, change: Change) -> None:
        self.changes.append(change)

    def value(self, sql: str, *values: object) -> Any:
        rows = self.execute(sql, values).fetchall()
        return rows[0][0] if rows else None

    def all(self, shape: type[R], source: str, *values: object) -> list[R]:
        """`source` is all that follows FROM."""
        rows = self.execute(f"SELECT {_columns(shape)} FROM {source}", values)
        return [msgspec.convert(row, shape, strict=False) for row in rows]

    def one(self, shape: type[R], source: str, *values: object) -> R | None:
        rows = self.all(shape, f"{source} LIMIT 1", *values)
        return rows[0] if rows else None

    def page(
        self, shape: type[R], table: str, filters: Mapping[str, object], limit: int, offset: int
    ) -> tuple[list[R], int]:
        """The newest rows that pass each condition whose value is set, and how many pass in all."""
        given = {condition: value for condition, value in filters.items() if value is not None}
        source = f"{table} WHERE {' AND '.join(given)}" if given else table
        rows = self.all(shape, f"{source} ORDER BY id DESC LIMIT ? OFFSET ?", *given.values(), limit, offset)
        return rows, self.value(f"SELECT count(*) FROM {source}", *given.values())

    def insert(self, table: str, /, **values: object) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.execute(sql, tuple(values.values())).lastrowid or 0

    def update(self, table: str, key: Mapping[str, object], /, **values: object) -> int:
        sql = f"UPDATE {table} SET {' = ?, '.join(values)} = ? WHERE {' = ? AND '.join(key)} = ?"
        return self.execute(sql, (*values.values(), *key.values())).rowcount


def is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


@cache
def _columns(shape: type[Row]) -> str:
    return ", ".join(shape.__struct_fields__)


def _open(path: Path) -> sqlite3.Connection:
    connection = None
    try:
        connection = sqlite3.connect(path, isolation_level=None, cached_statements=512)
        _migrate(connection, path)
    except BaseException as error:
        if connection:
            connection.close()
        if isinstance(error, sqlite3.Error):
            fix = "Close the program that holds it." if is_busy(error) else "Mend it, or move it away to start anew."
            raise Invalid(f"Cannot open the database {path}: {error}. {fix}") from None
        raise
    return connection


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    db = sqlite_utils.Database(connection, execute_plugins=False)
    known = {migration.name for migration in migrations._migrations}
    if any(row["name"] not in known for row in db.table(migrations.migrations_table).rows):
        raise Invalid(f"{path} was written by a newer version of multica-local. Upgrade, or use another --home.")
    for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "fullfsync = ON", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
    migrations.apply(db)
    connection.execute("PRAGMA busy_timeout = 0")
