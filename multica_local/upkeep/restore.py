"""Puts a backup in a home's place. It is unpacked and checked beside the home's own files, which are then kept."""

import re
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from multica_local.config.atomic_files import replacing
from multica_local.config.home import Home
from multica_local.model.enums import IssueKind
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import ID_FORMATS, IdFormat
from multica_local.process import helpers
from multica_local.store import database_file
from multica_local.upkeep.backups import Backup, back_up, describe, unpack
from multica_local.upkeep.home_lock import locked_home
from multica_local.upkeep.restore_swap import finish_interrupted_restore, swap

STAGING = ".restoring-"


class Restored(NamedTuple):
    backup: Backup
    kept: Path | None
    paused: bool


def restore(home: Home, source: Path) -> Restored:
    """Replaces the home's data with `source`.

    That is a backup, a database alone, or a folder like a home, such as the one that a restore keeps.
    """
    if address := home.address():
        raise Conflict(
            f"The server is running (pid {address.pid}).", hint="Stop it with `multica-local down`, then restore."
        )
    finish_interrupted_restore(home)
    with locked_home(home), tempfile.TemporaryDirectory(prefix=STAGING, dir=home.backups) as folder:
        staged = Home(folder)
        _copy(source, staged.database)
        with database_file.explaining("restore", home.database), closing(sqlite3.connect(staged.database)) as db:
            with db:
                _check_and_unpack(db, source, staged)
            database_file.migrate(db, source)
            with db:
                paused = _make_safe_to_run(db, home)
            backup = describe(db, source)
        for mark in _query_replaced(home, "SELECT mark FROM run_locks", "SELECT mark FROM holds"):
            helpers.store_mark(home.database, mark)  # so that the next start ends what a crash left running
        if home.attachments.exists():  # so that they are kept with their database, and not left for `gc`
            staged.attachments.mkdir(exist_ok=True)
        return Restored(backup, swap(home, staged), paused)


def _copy(source: Path, target: Path) -> None:
    if source.is_dir():
        back_up(Home(source), target)
        return
    try:
        with closing(database_file.open_to_read(source)) as db, replacing(target) as draft:
            if not database_file.format_of(db, source)[0]:
                raise _invalid_backup(source, "it holds no data of multica-local")
            database_file.copy(db, draft)
    except sqlite3.Error as error:
        raise (
            _invalid_backup(source, error)
            if database_file.is_damage(error)
            else database_file.trouble("copy", source, error)
        ) from None


def _check_and_unpack(db: sqlite3.Connection, source: Path, staged: Home) -> None:
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise _invalid_backup(source, verdict)
    if orphan := db.execute("PRAGMA foreign_key_check").fetchone():
        raise _invalid_backup(source, f"a row of {orphan[0]} names one of {orphan[2]} that is missing")
    try:
        unpack(db, staged)
    except (ValueError, zlib.error) as error:
        raise _invalid_backup(source, error) from None


def _invalid_backup(source: Path, cause: object) -> Invalid:
    return Invalid(f"{source} is not a sound backup: {cause}. Nothing was changed.", hint="Choose another.")


def _make_safe_to_run(db: sqlite3.Connection, home: Home) -> bool:
    """Makes a restored database safe to run now. Gives True if that took pausing the runtime."""
    # Its runs' processes and files are long gone, or else belong to the home that it was copied from.
    db.execute("UPDATE run_locks SET mark = 1 << 61 | abs(random() >> 3), temp_dir = '', placeholders = NULL")
    db.execute("DELETE FROM leases")
    db.execute("DELETE FROM sign_ins")  # one may have been revoked since
    db.execute("DELETE FROM settings_watches")
    db.execute("UPDATE eval_results SET state = 'waiting' WHERE ended_at IS NULL")  # their folders have moved on
    _skip_used_numbers(db, home)
    # What was waiting then may have been done since.
    sql = "UPDATE runtime SET paused = 1 WHERE EXISTS (SELECT 1 FROM tasks WHERE completed_at IS NULL)"
    return db.execute(sql).rowcount > 0


def _query_replaced(home: Home, *queries: str) -> list[int]:
    """Queries the database that is being replaced. It may be missing, damaged or in 0.1.0's format: so any may fail."""
    found: list[int] = []
    for sql in queries:
        with suppress(OSError, sqlite3.Error):
            if home.database.stat().st_size:
                with closing(database_file.open_to_read(home.database)) as db:
                    found += (row[0] for row in db.execute(sql))
    return found


def _numbers_with_files(home: Home, kind: IdFormat) -> Iterator[int]:
    for path in (*home.work.glob("*"), *home.diffs.glob("*")):
        if found := re.match(rf"{kind.prefix}-([0-9]{{1,15}})", path.name):
            yield int(found[1])


def _skip_used_numbers(db: sqlite3.Connection, home: Home) -> None:
    """Keeps a new issue, chat or firing from taking the directory or branch of one that came after the backup."""

    def last_used(kind: IssueKind, sequence: str) -> int:
        used = _query_replaced(
            home,
            f"SELECT last FROM issue_numbers WHERE kind = '{kind}'",
            f"SELECT seq FROM sqlite_sequence WHERE name = '{sequence}'",
        )
        return max([0, *used, *_numbers_with_files(home, ID_FORMATS[kind])])

    for kind, sequence in ((IssueKind.ISSUE, "issues"), (IssueKind.CHAT, "chat"), (IssueKind.CASE, "case")):
        sql = "INSERT INTO issue_numbers VALUES (?, ?) ON CONFLICT DO UPDATE SET last = max(last, excluded.last)"
        db.execute(sql, (kind, last_used(kind, sequence)))
    db.execute("INSERT INTO sqlite_sequence SELECT 'autopilot_runs', 0 EXCEPT SELECT name, 0 FROM sqlite_sequence")
    sql = "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'autopilot_runs'"
    db.execute(sql, (last_used(IssueKind.AUTOPILOT, "autopilot_runs"),))
