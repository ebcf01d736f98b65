"""Every version's stored format is read by this one, and a migration is all or nothing."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from multica_local import __version__
from multica_local.model.errors import Problem
from multica_local.store import database_file, migrations
from multica_local.store.database import Database
from tests.upkeep.make_format import FORMATS, exported, migrated_schema

CURRENT = FORMATS / f"{__version__}.db"
REMAKE = "If this version is not released yet, run: python -m tests.upkeep.make_format"
SCHEMA = "SELECT name, sql FROM sqlite_schema ORDER BY name"
NOT_STORED = ("waiting_reason", "advice")


def rows(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def stored_part(item, like):
    if not (isinstance(item, dict) and isinstance(like, dict)):
        return item
    return {key: stored_part(item[key], like[key]) for key in like if key not in NOT_STORED}


@pytest.fixture
def database(tmp_path):
    return shutil.copy(CURRENT, tmp_path / "multica.db")


@pytest.fixture
def later_version(monkeypatch):
    """Gives the product more migrations, from SQL."""

    def later_version(*scripts):
        for number, script in enumerate(scripts, 900):
            step = SimpleNamespace(apply=lambda db, script=script: db.executescript(script))
            monkeypatch.setitem(sys.modules, f"{migrations.__name__}.m{number}", step)
            monkeypatch.setattr(migrations, "NAMES", (*migrations.NAMES, f"m{number}"))

    return later_version


def test_this_versions_format_is_kept_with_rows_in_every_table(database, tmp_path):
    Database(tmp_path / "new.db").close()
    assert rows(database, SCHEMA) == rows(tmp_path / "new.db", SCHEMA), REMAKE
    tables = rows(database, "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage")  # not virtual
    assert [name for (name,) in tables if not rows(database, f"SELECT 1 FROM {name}")] == [], REMAKE


@pytest.mark.parametrize("kept", sorted(FORMATS.glob("*.db")), ids=lambda path: path.stem)
def test_a_kept_format_loses_nothing_and_can_be_worked_on(process, puppets, kept, tmp_path):
    shutil.copy(kept, process.home.database)
    Database(process.home.database).close()
    then, now = json.loads(kept.with_suffix(".json").read_text()), json.loads(exported(process, process.home))
    for row in (*then["issues"], *then["runs"]):
        if row["check"] and "checked" not in row:  # nothing says which tree it ran on
            row["check"] = "outdated"
    for key in ("issues", "comments", "runs", "messages"):
        assert [stored_part(new, old) for new, old in zip(now[key], then[key], strict=True)] == [
            stored_part(old, old) for old in then[key]
        ]

    process.cli_json("restore", shutil.copy(kept, tmp_path))
    process.up()
    assert process.cli_json("issue", "search", "cafe")["total"] == 1
    assert process.comment(process.create(None))
    assert all(task["status"] != "running" for task in process.get("tasks")["tasks"])


def test_a_migration_takes_a_backup_first(database, later_version, tmp_path):
    comments = rows(database, "SELECT * FROM comments")
    Database(database).close()
    assert not (tmp_path / "backups").exists()
    later_version("DELETE FROM comments; CREATE TABLE novel (x);")
    Database(database).close()
    (backup,) = (tmp_path / "backups").glob("before-m900-*.db")
    assert (rows(backup, "SELECT * FROM comments"), rows(database, "SELECT * FROM comments, novel")) == (comments, [])


def test_when_one_migration_fails_none_has_happened(database, later_version):
    before = rows(database, SCHEMA), rows(database, "SELECT * FROM comments, _sqlite_migrations")
    later_version("DELETE FROM comments; CREATE TABLE novel (x);", "CREATE TABLE another (x); DROP TABLE missing;")
    with pytest.raises(Problem, match="so it is unchanged"):
        Database(database)
    assert (rows(database, SCHEMA), rows(database, "SELECT * FROM comments, _sqlite_migrations")) == before


def test_with_no_room_for_its_backup_there_is_no_migration(database, later_version, tmp_path):
    (tmp_path / "backups").write_text("In the way.")
    before = rows(database, SCHEMA)
    later_version("CREATE TABLE novel (x);")
    with pytest.raises(OSError, match="backups"):
        Database(database)
    assert rows(database, SCHEMA) == before


def test_a_new_database_is_what_the_migrations_would_make(tmp_path):
    assert database_file.SCHEMA.read_text("utf-8") == migrated_schema(), REMAKE
    Database(tmp_path / "new.db").close()
    with closing(sqlite3.connect(tmp_path / "migrated.db", isolation_level=None)) as db:
        migrations.apply(db)
    for sql in (SCHEMA, "SELECT * FROM runtime", "SELECT name FROM _sqlite_migrations"):
        assert rows(tmp_path / "new.db", sql) == rows(tmp_path / "migrated.db", sql)
