"""Which workspaces and folders confined work has been able to write."""

from collections.abc import Iterable

from multica_local.store.database import Database


def note(db: Database, workspace_id: int) -> None:
    db.update("workspaces", {"id": workspace_id}, confined=True)


def is_in(db: Database, workspace_id: int) -> bool:
    """Whether a confined run has worked in the workspace, in one that it builds on, or in one merged into these."""
    sql = """WITH RECURSIVE sources(id) AS (
            VALUES (?1)
            UNION SELECT value FROM worktrees, json_each('[' || replace(builds_on, ' ', ',') || ']')
                WHERE workspace_id = ?1
            UNION SELECT merged.workspace_id FROM sources JOIN worktrees AS taker ON taker.workspace_id = sources.id
                JOIN worktrees AS merged ON merged.checkout = taker.checkout AND merged.target = taker.branch
                WHERE merged.state = 'merged'
        ) SELECT EXISTS (SELECT 1 FROM sources JOIN workspaces USING (id) WHERE confined)"""
    return bool(db.value(sql, workspace_id))


def note_folders(db: Database, paths: Iterable[str]) -> None:
    for path in paths:
        db.execute("INSERT OR IGNORE INTO written_folders VALUES (?)", (path,))


def folders(db: Database) -> list[str]:
    return [row[0] for row in db.execute("SELECT path FROM written_folders")]
