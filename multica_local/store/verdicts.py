"""Reviewers' verdicts."""

from collections.abc import Sequence

from multica_local.model.records import Task
from multica_local.model.verdicts import SentTo, Verdict
from multica_local.store.batch_reads import JSON_LIST, json_list
from multica_local.store.database import Database


def of_task(db: Database, task_id: int) -> Verdict | None:
    return db.one(Verdict, "verdicts WHERE task_id = ?", task_id)


def ended_in(db: Database, workspace_ids: Sequence[int]) -> list[Verdict]:
    """The reviews that have ended in these workspaces, oldest first."""
    source = f"{JSON_LIST} CROSS JOIN verdicts ON workspace_id = listed WHERE result IS NOT NULL ORDER BY task_id"
    return db.all(Verdict, source, json_list(workspace_ids)) if workspace_ids else []


def count_sent(db: Database, task: Task, sent_to: SentTo) -> int:
    """How often the work in this task's workspace was sent there since the person last wrote on its issue."""
    sql = """SELECT count(*) FROM verdicts WHERE workspace_id = ? AND sent_to = ? AND comment_id >
        (SELECT coalesce(max(id), 0) FROM comments WHERE issue_id = ? AND author_type = 'person')"""
    return int(db.value(sql, task.workspace_id, sent_to, task.issue_id))


def save(db: Database, task: Task, **values: object) -> None:
    sql = "INSERT OR IGNORE INTO verdicts (task_id, workspace_id, reviewer) VALUES (?, ?, ?)"
    db.execute(sql, (task.id, task.workspace_id, task.agent))
    db.update("verdicts", {"task_id": task.id}, **values)
