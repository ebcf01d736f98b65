"""Workspaces, and the git side of those that are worktrees."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict, replace

from multica_local.model.workspaces import Workspace, Worktree
from multica_local.store.database import Database

WORKTREES = "worktrees JOIN workspaces ON id = workspace_id"


def get(db: Database, workspace_id: int) -> Workspace:
    (workspace,) = db.all(Workspace, "workspaces WHERE id = ?", workspace_id)
    return workspace


def find(db: Database, workspace_id: int) -> Workspace | None:
    return db.one(Workspace, "workspaces WHERE id = ?", workspace_id)


def of_issue(db: Database, issue_id: str) -> list[Workspace]:
    return db.all(Workspace, "workspaces WHERE issue_id = ? ORDER BY id", issue_id)


def add(db: Database, **values: Any) -> Workspace:
    return Workspace(db.insert("workspaces", **values), **values)


def update(db: Database, workspace: Workspace, **values: Any) -> Workspace:
    db.update("workspaces", {"id": workspace.id}, **values)
    return replace(workspace, **values)


def worktree(db: Database, workspace_id: int) -> Worktree | None:
    """A workspace's worktree. None until its first run, and for a workspace of another kind."""
    return db.one(Worktree, f"{WORKTREES} WHERE workspace_id = ?", workspace_id)


def worktrees_of_issue(db: Database, issue_id: str) -> list[Worktree]:
    return db.all(Worktree, f"{WORKTREES} WHERE issue_id = ? ORDER BY id", issue_id)


def every_worktree(db: Database) -> list[Worktree]:
    return db.all(Worktree, f"{WORKTREES} ORDER BY id")


def unmerged_worktrees_at(db: Database, commits: Sequence[str]) -> list[Worktree]:
    """The unmerged worktrees that have work of their own, which ends in one of these commits."""
    source = f"{WORKTREES} WHERE state != 'merged' AND head != base AND instr(?, head)"
    return db.all(Worktree, source, " ".join(commits))


def undecided_worktrees(db: Database, limit: int) -> list[Worktree]:
    """The newest open worktrees that have a target, and whose issues are neither closed nor being worked on."""
    status = "(SELECT status FROM issues WHERE issues.id = issue_id)"
    wanted = f"state = 'open' AND target IS NOT NULL AND {status} NOT IN ('in_progress', 'done', 'cancelled')"
    source = "worktrees CROSS JOIN workspaces ON id = workspace_id"
    return db.all(Worktree, f"{source} WHERE {wanted} ORDER BY workspace_id DESC LIMIT ?", limit)


def worktrees_to_remove(db: Database) -> list[Worktree]:
    return db.all(Worktree, f"{WORKTREES} WHERE removal IS NOT NULL")


def worktree_on_branch(db: Database, checkout: str, branch: str) -> Worktree | None:
    return db.one(Worktree, f"{WORKTREES} WHERE checkout = ? AND branch = ? AND state = 'open'", checkout, branch)


def add_worktree(db: Database, worktree: Worktree) -> None:
    own = {name: value for name, value in asdict(worktree).items() if name not in Workspace.__struct_fields__}
    db.insert("worktrees", **own)


def update_worktree(db: Database, worktree: Worktree, **values: Any) -> Worktree:
    db.update("worktrees", {"workspace_id": worktree.workspace_id}, **values)
    return replace(worktree, **values)


def retarget(db: Database, old: Worktree, branch: str | None) -> None:
    """Gives another target to the worktrees that were to be merged into `old`."""
    db.update("worktrees", {"checkout": old.checkout, "target": old.branch, "state": "open"}, target=branch)


def move_checkout(db: Database, old: str, new: str) -> None:
    db.update("worktrees", {"checkout": old}, checkout=new)


def extras(db: Database, worktree: Worktree) -> dict[str, int | None]:
    """The files that `copy` and `setup` brought, which are no part of the work."""
    text = db.value("SELECT extras FROM worktrees WHERE workspace_id = ?", worktree.workspace_id)
    found: dict[str, int | None] = json.loads(text)
    return found


def set_extras(db: Database, worktree: Worktree, extras: Mapping[str, int | None]) -> None:
    db.update("worktrees", {"workspace_id": worktree.workspace_id}, extras=json.dumps(extras))
