"""Reads and adds the comments of issues and chats."""

from collections.abc import Iterator

from multica_local.model.enums import AuthorType
from multica_local.model.events import (
    CommentAdded,
)
from multica_local.model.records import Comment
from multica_local.store.database import Database


def find(db: Database, comment_id: int) -> Comment | None:
    return db.one(Comment, "comments WHERE id = ?", comment_id)


def of_issue(db: Database, issue_id: str, limit: int = -1, offset: int = 0) -> list[Comment]:
    return db.all(Comment, "comments WHERE issue_id = ? ORDER BY id LIMIT ? OFFSET ?", issue_id, limit, offset)


def unseen(db: Database, issue_id: str, after: int, through: int, session_id: str | None) -> list[Comment]:
    """The comments in this range of ids, less those that the session wrote itself."""
    return db.all(
        Comment,
        """comments WHERE issue_id = ? AND id > ? AND id <= ? AND NOT (
            author_type = 'agent' AND EXISTS (
                SELECT 1 FROM tasks WHERE tasks.id = comments.task_id AND session_id = ?
            )
        ) ORDER BY id""",
        issue_id,
        after,
        through,
        session_id,
    )


def last_id(db: Database, issue_id: str) -> int:
    return db.value("SELECT max(id) FROM comments WHERE issue_id = ?", issue_id) or 0


def by_task(db: Database, issue_id: str, task_id: int, after: int) -> list[Comment]:
    return db.all(Comment, "comments WHERE issue_id = ? AND id > ? AND task_id = ?", issue_id, after, task_id)


def add(
    db: Database,
    issue_id: str,
    author_type: AuthorType,
    author: str,
    content: str,
    task_id: int | None = None,
    parent_id: int | None = None,
) -> Comment:
    values = (issue_id, parent_id, author_type, author, task_id, db.now, content)
    comment = Comment(db.insert("comments", **dict(zip(Comment.__struct_fields__[1:], values, strict=True))), *values)
    db.announce(CommentAdded(issue_id, comment.id, task_id))
    return comment


def add_system(db: Database, issue_id: str, content: str, task_id: int | None = None) -> Comment:
    return add(db, issue_id, AuthorType.SYSTEM, "system", content, task_id)


def every(db: Database, at_once: int) -> Iterator[list[Comment]]:
    return db.batches(Comment, "comments WHERE true", "id", at_once)
