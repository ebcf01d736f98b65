"""Reads and adds the comments of issues and chats."""

from collections.abc import Iterator

from msgspec.structs import replace

from multica_local.model.enums import AuthorType
from multica_local.model.events import (
    CommentAdded,
    CommentDelivered,
)
from multica_local.model.records import Comment, Task
from multica_local.store import candidates
from multica_local.store.database import Database

OF_TASK = "id IN (SELECT comment_id FROM task_comments WHERE task_id = ?)"
BEFORE_PICK = "(SELECT candidates FROM issues WHERE issues.id = issue_id) != ''"
SHOWN = candidates.shown_in("candidate_id")


def find(db: Database, comment_id: int) -> Comment | None:
    return db.one(Comment, "comments WHERE id = ?", comment_id)


def of_issue(
    db: Database, issue_id: str, limit: int = -1, offset: int = 0, workspace_id: int | None = None
) -> list[Comment]:
    """An issue's comments: all, or those that a run in this workspace is shown."""
    source = f"comments WHERE issue_id = ? AND {SHOWN} ORDER BY id LIMIT ? OFFSET ?"
    return db.all(Comment, source, issue_id, workspace_id, limit, offset)


def is_shown(db: Database, comment_id: int, workspace_id: int) -> bool:
    return bool(db.value(f"SELECT 1 FROM comments WHERE id = ? AND {SHOWN}", comment_id, workspace_id))


def unseen(db: Database, task: Task, after: int, session_id: str | None) -> list[Comment]:
    """The comments after this id that a task is given, less those that the session wrote, or took during a run."""
    return db.all(
        Comment,
        f"""comments WHERE issue_id = ? AND (id > ? AND id <= ? OR steers IS NOT NULL AND {OF_TASK}) AND NOT EXISTS (
            SELECT 1 FROM tasks WHERE session_id = ?
            AND tasks.id = CASE author_type WHEN 'agent' THEN comments.task_id ELSE delivered_to END
        ) AND (id > ? OR delivered_to IS NULL) AND {SHOWN} ORDER BY id""",
        task.issue_id,
        after,
        task.last_comment_id,
        task.id,
        session_id,
        after,
        task.workspace_id,
    )


def perhaps_given(db: Database, task: Task, after: int) -> set[int]:
    """The ids of the comments that a failed run of this agent may have got to its session, less any up to `after`.

    It asks what a run was to be given, and not what its tool took: a crash can lose the record of that.
    """
    sql = """SELECT comments.id FROM tasks JOIN comments USING (issue_id)
        WHERE issue_id = ? AND workspace_id = ? AND agent = ? AND dispatched_at IS NOT NULL AND NOT reviews
        AND failure_reason IS NOT NULL AND (
            comments.id > ? AND comments.id <= last_comment_id
            OR steers IS NOT NULL AND comments.id IN (SELECT comment_id FROM task_comments WHERE task_id = tasks.id)
        )"""
    return {row[0] for row in db.execute(sql, (task.issue_id, task.workspace_id, task.agent, after))}


def waiting_for(db: Database, task_id: int) -> list[Comment]:
    """The comments that steer a task, and that its tool has yet to take."""
    source = "(SELECT comment_id FROM task_comments WHERE task_id = ?) CROSS JOIN comments ON id = comment_id"
    return db.all(Comment, f"{source} WHERE steers IS NOT NULL AND delivered_to IS NULL ORDER BY comment_id", task_id)


def make_steer(db: Database, comment: Comment, agent: str, stops: bool) -> Comment:
    db.update("comments", {"id": comment.id}, steers=agent, stops=stops)
    return replace(comment, steers=agent, stops=stops)


def mark_delivered(db: Database, task: Task, comment_id: int) -> None:
    db.update("comments", {"id": comment_id}, delivered_to=task.id)
    db.announce(CommentDelivered(task.issue_id, comment_id, task.id))


def last_id(db: Database, issue_id: str) -> int:
    return db.value("SELECT max(id) FROM comments WHERE issue_id = ?", issue_id) or 0


def person_wrote_after(db: Database, issue_id: str, comment_id: int) -> bool:
    sql = "SELECT 1 FROM comments WHERE issue_id = ? AND id > ? AND author_type = 'person' LIMIT 1"
    return bool(db.value(sql, issue_id, comment_id))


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
    candidate_id: int | None = None,
) -> Comment:
    """Adds a comment. One of a candidate's task is that candidate's alone, as is a reply to it before the pick."""
    if task_id:
        candidate_id = candidates.id_of_task(db, task_id)
    elif parent_id:
        candidate_id = db.value(f"SELECT candidate_id FROM comments WHERE id = ? AND {BEFORE_PICK}", parent_id)
    values = (issue_id, parent_id, author_type, author, task_id, db.now, content)
    columns = dict(zip(Comment.__struct_fields__[1:], values, strict=False))
    comment = Comment(db.insert("comments", **columns, candidate_id=candidate_id), *values, candidate_id=candidate_id)
    db.announce(CommentAdded(issue_id, comment.id, task_id))
    return comment


def add_from_person(
    db: Database, issue_id: str, content: str, parent_id: int | None = None, candidate_id: int | None = None
) -> Comment:
    return add(db, issue_id, AuthorType.PERSON, "user", content, None, parent_id, candidate_id)


def add_from_run(db: Database, issue_id: str, content: str, by: Task, parent_id: int | None = None) -> Comment:
    return add(db, issue_id, AuthorType.AGENT, by.agent, content, by.id, parent_id)


def add_system(
    db: Database, issue_id: str, content: str, task_id: int | None = None, candidate_id: int | None = None
) -> Comment:
    return add(db, issue_id, AuthorType.SYSTEM, "system", content, task_id, candidate_id=candidate_id)


def every(db: Database, at_once: int) -> Iterator[list[Comment]]:
    return db.batches(Comment, "comments WHERE true", "id", at_once)
