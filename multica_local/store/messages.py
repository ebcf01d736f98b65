"""Reads and adds the messages of runs' transcripts."""

from collections.abc import Collection, Sequence

from multica_local.model.events import (
    MessagesAdded,
)
from multica_local.model.records import StoredMessage, Task
from multica_local.store.database import Database

MessageRow = tuple[int, int, str, str | None, str | None, int, int, float, str | None, str | None, str | None]
"""The task's id, then the fields of a `StoredMessage`. Plain tuples, since there may be millions."""


def add(db: Database, task: Task, rows: Sequence[MessageRow]) -> None:
    if rows:
        db.execute_many("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        db.announce(MessagesAdded(task.issue_id, task.id, first=rows[0][1], last=rows[-1][1]))


def after(db: Database, task_id: int, seq: int, limit: int) -> list[StoredMessage]:
    return db.all(StoredMessage, "messages WHERE task_id = ? AND seq > ? ORDER BY seq LIMIT ?", task_id, seq, limit)


def last_text(db: Database, task_id: int) -> str | None:
    text: str | None = db.value(
        "SELECT content FROM messages WHERE task_id = ? AND type = 'text' ORDER BY seq DESC LIMIT 1", task_id
    )
    return text


def last_calls(db: Database, task_id: int, most: int, characters: int) -> list[tuple[str, str | None]]:
    """The tool and the start of the input of a task's last calls, oldest first."""
    sql = """SELECT tool, substr(input, 1, ?) FROM messages WHERE task_id = ? AND type = 'tool_use'
        ORDER BY seq DESC LIMIT ?"""
    return db.execute(sql, (characters, task_id, most)).fetchall()[::-1]


def closing_result(db: Database, task_id: int) -> str | None:
    """The output of the call with which a transcript ends, if it ends with one."""
    output: str | None = db.value("SELECT output FROM messages WHERE task_id = ? ORDER BY seq DESC LIMIT 1", task_id)
    return output


def has_open_call(db: Database, task_id: int) -> bool:
    """Whether the transcript has a tool call with no result."""
    calls = "SELECT count(*) FROM messages WHERE task_id = ?1 AND type = "
    return bool(db.value(f"SELECT ({calls} 'tool_use') > ({calls} 'tool_result')", task_id))


def last_seq(db: Database, task_id: int) -> int:
    return db.value("SELECT max(seq) FROM messages WHERE task_id = ?", task_id) or 0


def inputs_of(db: Database, task_id: int, tools: Collection[str]) -> list[str]:
    """The input, as JSON, of each of a task's calls of these tools."""
    places = ", ".join("?" * len(tools))
    sql = f"SELECT input FROM messages WHERE task_id = ? AND input IS NOT NULL AND tool IN ({places})"
    return [text for (text,) in db.execute(sql, (task_id, *tools))]
