"""Reads and writes questions. Each is in the inbox for as long as it is open."""

import json
from collections.abc import Iterable, Sequence

from multica_local.model.enums import InboxKind
from multica_local.model.questions import Question
from multica_local.model.records import Issue, Task
from multica_local.model.text import clip
from multica_local.store import candidates, inbox
from multica_local.store.batch_reads import JSON_LIST, json_list
from multica_local.store.database import Database

LONGEST_ITEM = 4000
SHOWN = candidates.shown_in("candidate_id")


def add(
    db: Database,
    kind: InboxKind,
    issue: Issue,
    task: Task,
    text: str,
    comment_id: int | None,
    options: Sequence[str] = (),
) -> Question:
    """Opens a question, in place of any that this agent has open on the issue."""
    close(db, open_on(db, issue.id, task.asked_agent, workspace_id=task.workspace_id))
    inbox_id = inbox.add_about(db, kind, issue, clip(text, LONGEST_ITEM), task.id)
    whose = (candidates.id_of_task(db, task.id), task.agent if task.stands_in_for else None)
    values = (kind, issue.id, task.id, task.asked_agent, comment_id, inbox_id, True, json.dumps(options), text, *whose)
    return Question(db.insert("questions", **dict(zip(Question.__struct_fields__[1:], values, strict=True))), *values)


def close(db: Database, questions: Iterable[Question]) -> None:
    for question in questions:
        db.update("questions", {"id": question.id}, is_open=False)
        inbox.mark(db, question.inbox_id, archived=True)


def find(db: Database, question_id: int) -> Question | None:
    return db.one(Question, "questions WHERE id = ?", question_id)


def open_on(
    db: Database,
    issue_id: str,
    agent: str | None = None,
    kind: InboxKind | None = None,
    workspace_id: int | None = None,
) -> list[Question]:
    """An issue's open questions, oldest first: all, or only those of this agent or kind, or shown in this workspace."""
    source = "questions WHERE issue_id = ? AND is_open AND agent = coalesce(?, agent) AND kind = coalesce(?, kind)"
    return db.all(Question, f"{source} AND {SHOWN} ORDER BY id", issue_id, agent, kind, workspace_id)


def open_in_place(db: Database, but_issue: str) -> list[Question]:
    """The open questions of other issues' runs in place, oldest first. A plan has changed no file."""
    in_place = "SELECT 1 FROM tasks JOIN workspaces w ON w.id = workspace_id WHERE tasks.id = questions.task_id"
    source = "questions INDEXED BY one_open_question WHERE is_open AND issue_id != ? AND kind != 'plan'"
    return db.all(Question, f"{source} AND EXISTS ({in_place} AND w.kind = 'in_place') ORDER BY id", but_issue)


def open_for(db: Database, task: Task) -> list[Question]:
    """The question that this task's agent has open, if any. One that it asked as another candidate does not count."""
    return open_on(db, task.issue_id, task.asked_agent, InboxKind.QUESTION, task.workspace_id)


def open_among(db: Database, issue_ids: Sequence[str], workspace_id: int | None = None) -> list[Question]:
    source = f"questions WHERE issue_id IN (SELECT listed FROM {JSON_LIST}) AND is_open AND {SHOWN} ORDER BY id"
    return db.all(Question, source, json_list(issue_ids), workspace_id)


def all_open(db: Database) -> list[Question]:
    return db.all(Question, "questions INDEXED BY one_open_question WHERE is_open")


def last_of(db: Database, task: Task) -> Question | None:
    """The last question that a run has put, open or not."""
    return db.one(Question, "questions WHERE issue_id = ? AND task_id = ? ORDER BY id DESC", task.issue_id, task.id)


def any_asked_on(db: Database, issue_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM questions WHERE issue_id = ? AND kind = ?", issue_id, InboxKind.QUESTION))
