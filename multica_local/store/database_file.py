"""A database as a file: opening, migrating and copying it, and what to say when that fails."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeGuard

from multica_local.config.atomic_files import FREE_SPACE, MAKE_WRITABLE, advice_for, replacing
from multica_local.config.home import BACKUPS
from multica_local.model.errors import Invalid, Problem, Unavailable
from multica_local.store import migrations

SCHEMA = Path(__file__).with_name("schema.sql")  # what the migrations come to, in a tenth of their time
CACHED_STATEMENTS = 512
PRAGMAS = (
    "journal_mode = WAL",
    "journal_size_limit = 16777216",  # or the log would stay as large as it ever was
    "wal_autocheckpoint = 3000",  # pages; a checkpoint waits for the disk twice
    "synchronous = NORMAL",
    "fullfsync = ON",
)
IF_DAMAGED = (
    "It is damaged. Bring back a backup with `multica-local restore`, which keeps this file, "
    "or save what is left of it with sqlite3's `.recover`."
)
ADVICE = {
    sqlite3.SQLITE_BUSY: "Close the program that holds it, and try again.",
    sqlite3.SQLITE_FULL: FREE_SPACE,
    sqlite3.SQLITE_IOERR: "Check that the disk has room and can be written, and try again.",
    sqlite3.SQLITE_READONLY: MAKE_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: MAKE_WRITABLE,
    sqlite3.SQLITE_CORRUPT: IF_DAMAGED,
    sqlite3.SQLITE_NOTADB: IF_DAMAGED,
}


def open_current(path: Path) -> sqlite3.Connection:
    """Opens the file, and creates it or brings it to the current format."""
    with explaining("open", path), ExitStack() as stack:
        connection = stack.enter_context(
            closing(sqlite3.connect(path, isolation_level=None, cached_statements=CACHED_STATEMENTS))
        )
        applied, pending = format_of(connection, path)
        if not applied:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # lets `gc` hand space back
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        if not applied:
            connection.executescript(f"BEGIN IMMEDIATE; {SCHEMA.read_text('utf-8')} COMMIT;")
            pending = format_of(connection, path)[1]
        elif pending:
            backup = new_backup_path(path.parent / BACKUPS, f"before-{pending[0]}", ".db")
            with replacing(backup) as draft:
                copy(connection, draft)
        if pending:
            migrate(connection, path)
        connection.execute("PRAGMA foreign_keys = ON")  # only now, since a migration may rebuild a table
        connection.execute("PRAGMA schema_version").fetchall()  # a restored file has no log until it is read
        connection.execute("PRAGMA busy_timeout = 0")
        stack.pop_all()
        return connection


def open_snapshot(path: Path) -> sqlite3.Connection:
    with explaining("open", path), ExitStack() as stack:
        connection = stack.enter_context(closing(open_to_read(path)))
        connection.execute("BEGIN")
        if format_of(connection, path)[1]:
            raise Invalid(
                f"{path} is in an older format.", hint="Start this version's server once, with `multica-local up`."
            )
        stack.pop_all()
        return connection


def open_to_read(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        raise Invalid(f"There is no database at {path}.", hint="Check the path, or --home.")
    # In a read-only folder SQLite cannot make the index of its log. With no log there, it needs none.
    unchanging = not os.access(path.parent, os.W_OK) and not os.path.exists(f"{path.resolve()}-wal")
    options = "immutable=1" if unchanging else "mode=ro"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{options}", uri=True, isolation_level=None)


def format_of(connection: sqlite3.Connection, path: Path) -> tuple[list[str], list[str]]:
    """The names of the migrations that it has had, and of those that it lacks."""
    applied = migrations.applied(connection)
    if not set(applied) <= set(migrations.NAMES):
        cause = f"{path} was written by a newer version of multica-local."
        raise Invalid(cause, hint="Upgrade, or use another --home.")
    return applied, [name for name in migrations.NAMES if name not in applied]


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Applies what it lacks in one transaction, so that after a failure the old version can still use the file."""
    try:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            migrations.apply(connection)
    except sqlite3.Error as error:
        advice = ADVICE.get(_code(error), "Go back to the version that you had, and report this.")
        raise Unavailable(f"Cannot migrate the database {path}, so it is unchanged: {error}.", hint=advice) from None


def copy(connection: sqlite3.Connection, empty_file: Path) -> None:
    """Copies the database as of one moment, whatever is written meanwhile."""
    connection.execute("VACUUM INTO ?", (str(empty_file),))


def new_backup_path(folder: Path, stem: str, suffix: str = "") -> Path:
    folder.mkdir(0o700, exist_ok=True)
    name = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    path, number = folder / f"{name}{suffix}", 1
    while path.exists():
        number += 1
        path = folder / f"{name}-{number}{suffix}"
    return path


@contextmanager
def explaining(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise trouble(verb, path, error) from None


class DatabaseTrouble(Unavailable):
    """The file cannot be opened, read or written."""


def trouble(verb: str, path: Path, error: BaseException) -> Problem:
    if isinstance(error, OSError):
        return DatabaseTrouble(f"Cannot {verb} the database {path}: {error.strerror}.", hint=advice_for(error))
    advice = ADVICE.get(_code(error), "Mend it, or move it away to start anew.")
    return DatabaseTrouble(f"Cannot {verb} the database {path}: {error}.", hint=advice)


def may_pass(error: Exception) -> TypeGuard[sqlite3.OperationalError]:
    """Whether waiting may help, as for a lock or a full disk. No wait mends a fault in our SQL."""
    return isinstance(error, sqlite3.OperationalError) and _code(error) != sqlite3.SQLITE_ERROR


def is_damage(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
