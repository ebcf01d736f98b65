"""A backup is a copy of the database, with the home's other files in a table: an archive that `sqlite3 -A` reads."""

import os
import sqlite3
import stat
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from multica_local.config.home import Home, replacing
from multica_local.model.errors import Invalid, quote
from multica_local.store import files

ARCHIVE = "sqlar (name TEXT PRIMARY KEY, mode INT, mtime INT, sz INT, data BLOB)"
LINK = -1  # as a size


class Backup(NamedTuple):
    path: Path
    issues: int
    tasks: int


def saved_with_database(home: Home) -> tuple[Path, ...]:
    return home.config, home.skills, home.diffs


def back_up(home: Home, target: Path | None = None) -> Backup:
    """Needs no lock, and makes no run wait."""
    with files.explaining("back up", home.database), closing(files.open_to_read(home.database)) as source:
        if not files.format_of(source, home.database)[0]:
            raise Invalid(f"{home.database} is empty, or is not ours. Check --home.")
        if target is None or target.is_dir():
            target = files.new_backup_path(target or home.backups, "multica", ".db")
        elif os.path.lexists(target):
            raise Invalid(f"{target} exists already. Choose another name.")
        with replacing(target) as draft:
            files.copy(source, draft)
            with closing(sqlite3.connect(draft)) as copy, copy:
                copy.execute("PRAGMA journal_mode = MEMORY")
                copy.execute(f"CREATE TABLE {ARCHIVE}")
                copy.executemany("INSERT INTO sqlar VALUES (?, ?, ?, ?, ?)", _entries(home))
                return describe(copy, target)


def describe(db: sqlite3.Connection, path: Path) -> Backup:
    sql = "SELECT (SELECT count(*) FROM issues WHERE id > 0), (SELECT count(*) FROM tasks)"
    return Backup(path, *db.execute(sql).fetchone())


def unpack(db: sqlite3.Connection, into: Home) -> None:
    """Moves the files out of the database. Raises ValueError if one is damaged."""
    db.execute(f"CREATE TABLE IF NOT EXISTS {ARCHIVE}")  # a copy of the database alone has none
    tops = [path.name for path in saved_with_database(into)]
    # Links come last, so that nothing is written through one.
    for name, mode, size, data in db.execute("SELECT name, mode, sz, data FROM sqlar ORDER BY sz = ?", (LINK,)):
        path, parts = into.root / name, PurePosixPath(name).parts
        if not parts or parts[0] not in tops or ".." in parts or path.parent.resolve() != path.parent:
            raise ValueError(f"{quote(name)} is no file of a home")
        path.parent.mkdir(parents=True, exist_ok=True)
        if size == LINK:
            path.symlink_to(os.fsdecode(data))
        elif stat.S_ISDIR(mode):
            path.mkdir(exist_ok=True)
        else:
            with replacing(path) as draft:
                draft.write_bytes(data if len(data) == size else zlib.decompress(data))
            path.chmod(mode & 0o777)
    db.execute("DROP TABLE sqlar")


def _entries(home: Home) -> Iterator[tuple[str, int, int, int, bytes | None]]:
    for top in filter(Path.exists, saved_with_database(home)):
        for path in (top, *top.rglob("*")):
            try:
                found = path.stat() if path == top else path.lstat()  # the top may be a link into dotfiles
                yield str(path.relative_to(home.root)), found.st_mode, int(found.st_mtime), *_content(path, found)
            except FileNotFoundError:
                continue  # the server has just removed it


def _content(path: Path, found: os.stat_result) -> tuple[int, bytes | None]:
    if stat.S_ISLNK(found.st_mode):
        return LINK, os.fsencode(os.readlink(path))
    if stat.S_ISDIR(found.st_mode):
        return 0, None
    data = path.read_bytes() if stat.S_ISREG(found.st_mode) else b""
    return len(data), min(data, zlib.compress(data), key=len)
