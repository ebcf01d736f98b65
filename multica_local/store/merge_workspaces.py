"""The workspaces in which merged results are checked."""

from msgspec.structs import asdict

from multica_local.model.workspaces import MergeWorkspace
from multica_local.store.database import Database


def find(db: Database, folder: str) -> MergeWorkspace | None:
    return db.one(MergeWorkspace, "merge_workspaces WHERE folder = ?", folder)


def every(db: Database) -> list[MergeWorkspace]:
    return db.all(MergeWorkspace, "merge_workspaces ORDER BY folder")


def save(db: Database, workspace: MergeWorkspace) -> None:
    delete(db, workspace)
    db.insert("merge_workspaces", **asdict(workspace))


def delete(db: Database, workspace: MergeWorkspace) -> None:
    db.execute("DELETE FROM merge_workspaces WHERE folder = ?", (workspace.folder,))
