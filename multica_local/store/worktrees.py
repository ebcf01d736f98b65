import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from multica_local.model.workspaces import Worktree
from multica_local.store.database import Database


def find(db: Database, name: str) -> Worktree | None:
    return db.one(Worktree, "worktrees WHERE name = ?", name)


def of_issue(db: Database, issue_id: int) -> list[Worktree]:
    return db.all(Worktree, "worktrees WHERE issue_id = ? ORDER BY name", issue_id)


def every(db: Database) -> list[Worktree]:
    return db.all(Worktree, "worktrees ORDER BY issue_id, name")


def on_branch(db: Database, checkout: str, branch: str) -> Worktree | None:
    return db.one(Worktree, "worktrees WHERE checkout = ? AND branch = ? AND state = 'open'", checkout, branch)


def add(db: Database, worktree: Worktree) -> None:
    db.insert("worktrees", **asdict(worktree))


def rename(db: Database, worktree: Worktree, name: str) -> None:
    db.update("worktrees", {"name": worktree.name}, name=name)
    sql = "UPDATE worktrees SET builds_on = trim(replace(' ' || builds_on || ' ', ?, ?)) WHERE instr(builds_on, ?)"
    db.execute(sql, (f" {worktree.name} ", f" {name} ", worktree.name))


def update(db: Database, worktree: Worktree, **values: Any) -> Worktree:
    db.update("worktrees", {"name": worktree.name}, **values)
    return replace(worktree, **values)


def retarget(db: Database, old: Worktree, branch: str | None) -> None:
    """Those that were to be merged into it."""
    db.update("worktrees", {"checkout": old.checkout, "target": old.branch, "state": "open"}, target=branch)


def rehome(db: Database, old: str, new: str) -> None:
    db.update("worktrees", {"checkout": old}, checkout=new)


def extras(db: Database, name: str) -> dict[str, int | None]:
    """The files that `copy` and `setup` brought, which are no part of the work."""
    found: dict[str, int | None] = json.loads(db.value("SELECT extras FROM worktrees WHERE name = ?", name))
    return found


def set_extras(db: Database, name: str, extras: Mapping[str, int | None]) -> None:
    db.update("worktrees", {"name": name}, extras=json.dumps(extras))
