"""What awaits review, and what reviews leave: the diff that was reviewed, viewed marks and comments on lines."""

from collections.abc import Iterable

from multica_local.model.diffs import Trees
from multica_local.model.reviews import StoredLineComment
from multica_local.store.database import Database

AWAITING = """issues WHERE kind = 'issue' AND status = 'in_review'
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE issue_id = issues.id AND completed_at IS NULL)
    AND id NOT IN (SELECT issue_id FROM merge_queue CROSS JOIN workspaces ON workspaces.id = workspace_id
        WHERE ended_at IS NULL)"""


def count_awaiting(db: Database, up_to_number: int = 2**62, most: int = -1) -> int:
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {AWAITING} AND number <= ? LIMIT ?)"
    return int(db.value(sql, up_to_number, most))


def next_awaiting(db: Database, number: int, backwards: bool = False) -> str | None:
    """The issue that awaits review after the one with this number. After the last comes the first again."""
    beyond, order = ("<", "DESC") if backwards else (">", "ASC")
    sql = f"SELECT id FROM {AWAITING} {{}} ORDER BY number {order} LIMIT 1"
    found: str | None = db.value(sql.format(f"AND number {beyond} ?"), number) or db.value(sql.format(""))
    return found


def is_awaiting(db: Database, issue_id: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM {AWAITING} AND id = ?", issue_id))


def reviewed(db: Database, workspace_id: int) -> Trees | None:
    rows = db.execute("SELECT before, after FROM reviewed_diffs WHERE workspace_id = ?", (workspace_id,)).fetchall()
    return Trees(*rows[0]) if rows else None


def set_reviewed(db: Database, workspace_id: int, trees: Trees | None) -> None:
    db.execute("DELETE FROM reviewed_diffs WHERE workspace_id = ?", (workspace_id,))
    if trees:
        db.insert("reviewed_diffs", workspace_id=workspace_id, **trees._asdict())


def viewed(db: Database, issue_id: str) -> set[str]:
    return {each for (each,) in db.execute("SELECT change_id FROM viewed_files WHERE issue_id = ?", (issue_id,))}


def set_viewed(db: Database, issue_id: str, change_ids: Iterable[str], is_viewed: bool) -> None:
    add = "INSERT OR IGNORE INTO viewed_files VALUES (?, ?)"
    remove = "DELETE FROM viewed_files WHERE issue_id = ? AND change_id = ?"
    db.execute_many(add if is_viewed else remove, ((issue_id, each) for each in change_ids))


def add_line_comment(db: Database, **columns: object) -> None:
    db.insert("line_comments", **columns)


def line_comments(db: Database, workspace_id: int) -> list[StoredLineComment]:
    source = """(SELECT line_comments.*, author, author_type, created_at FROM line_comments
        JOIN comments ON comments.id = comment_id WHERE workspace_id = ?) ORDER BY id"""
    return db.all(StoredLineComment, source, workspace_id)


def last_line_comment_id(db: Database, workspace_id: int) -> int:
    return db.value("SELECT max(id) FROM line_comments WHERE workspace_id = ?", workspace_id) or 0
