"""The rows of attachments."""

from collections.abc import Iterator, Sequence

from multica_local.model.attachments import Attachment
from multica_local.store.batch_reads import JSON_LIST, json_list
from multica_local.store.database import Database


def find(db: Database, attachment_id: int) -> Attachment | None:
    return db.one(Attachment, "attachments WHERE id = ?", attachment_id)


def of_issue(db: Database, issue_id: str) -> list[Attachment]:
    """The attachments of an issue or a chat, and of its comments, oldest first."""
    return db.all(Attachment, "attachments WHERE issue_id = ? ORDER BY id", issue_id)


def on_issues(db: Database, issue_ids: Sequence[str]) -> list[Attachment]:
    """The attachments on these issues themselves, and not on their comments."""
    where = f"issue_id IN {JSON_LIST} AND comment_id IS NULL"
    return db.all(Attachment, f"attachments WHERE {where} ORDER BY id", json_list(issue_ids))


def on_comments(db: Database, comment_ids: Sequence[int]) -> list[Attachment]:
    return db.all(Attachment, f"attachments WHERE comment_id IN {JSON_LIST} ORDER BY id", json_list(comment_ids))


def by_runs_in(db: Database, issue_id: str, workspace_id: int) -> list[Attachment]:
    """The files that the runs of one workspace attached, newest first."""
    is_its = "EXISTS (SELECT 1 FROM tasks WHERE tasks.id = attachments.task_id AND workspace_id = ?)"
    return db.all(Attachment, f"attachments WHERE issue_id = ? AND {is_its} ORDER BY id DESC", issue_id, workspace_id)


def every(db: Database, at_once: int) -> Iterator[list[Attachment]]:
    return db.batches(Attachment, "attachments WHERE issue_id IS NOT NULL", "id", at_once)


def add(db: Database, name: str, media_type: str, size: int, file: str, task_id: int | None) -> int:
    return db.insert(
        "attachments", name=name, media_type=media_type, size=size, file=file, task_id=task_id, created_at=db.now
    )


def place(db: Database, attachment_id: int, issue_id: str, comment_id: int | None) -> None:
    db.update("attachments", {"id": attachment_id}, issue_id=issue_id, comment_id=comment_id)


def delete(db: Database, attachment_id: int) -> None:
    db.execute("DELETE FROM attachments WHERE id = ?", (attachment_id,))


def delete_unplaced(db: Database, before: float) -> None:
    db.execute("DELETE FROM attachments WHERE issue_id IS NULL AND created_at <= ?", (before,))


def files(db: Database, uploaded_after: float = 0) -> set[str]:
    """The files that are attached, or were uploaded since then."""
    sql = "SELECT file FROM attachments WHERE issue_id IS NOT NULL OR created_at > ?"
    return {file for (file,) in db.execute(sql, (uploaded_after,))}
