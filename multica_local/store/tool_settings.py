"""The changes that runs made to projects' tool settings, and the runs that are watched for them."""

from collections.abc import Iterable

from msgspec.structs import asdict, astuple

from multica_local.model.tool_settings import SettingsChange, SettingsWatch
from multica_local.store.database import Database


def changes(db: Database) -> list[SettingsChange]:
    return db.all(SettingsChange, "settings_changes")


def watches(db: Database) -> list[SettingsWatch]:
    return db.all(SettingsWatch, "settings_watches")


def watch_of(db: Database, task_id: int) -> SettingsWatch | None:
    return db.one(SettingsWatch, "settings_watches WHERE task_id = ?", task_id)


def add_watch(db: Database, watch: SettingsWatch) -> None:
    db.insert("settings_watches", **asdict(watch))


def end_watch(db: Database, task_id: int, made: Iterable[SettingsChange]) -> None:
    db.execute("DELETE FROM settings_watches WHERE task_id = ?", (task_id,))
    db.execute_many("INSERT OR REPLACE INTO settings_changes VALUES (?, ?, ?, ?, ?, ?, ?)", [*map(astuple, made)])


def forget_deletions(db: Database, paths: Iterable[str]) -> None:
    db.execute_many("DELETE FROM settings_changes WHERE path = ? AND written = ''", [(path,) for path in paths])


def accept_changes(db: Database, issue_id: str) -> None:
    db.execute("DELETE FROM settings_changes WHERE issue_id = ?", (issue_id,))
