"""Lists what happened in a trial, in order, for a person who looks for the cause of a failure."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from multica_local.model.enums import MessageType, TaskStatus
from multica_local.model.events import AnyEvent, FiringMoved, MessagesAdded, TaskMoved
from multica_local.model.ids import TASK
from multica_local.model.records import StoredMessage
from multica_local.store import events, messages, tasks
from multica_local.store.database import Database

WIDEST = 150
MOST_LINES = 200
Actions = Mapping[int, Sequence[tuple[float, str]]]
"""What the trial itself did, and when, by the id of the event before."""


def timeline(db: Database, actions: Actions) -> list[str]:
    lines = list(actions.get(0, ()))
    for event_id, at, event in events.after(db, 0, events.last_id(db)):
        lines += ((at, text) for text in _event_lines(db, event))
        lines += actions.get(event_id, ())
    shown = [f"{datetime.fromtimestamp(at, UTC):%a %H:%M:%S}  {_one_line(text)}" for at, text in lines]
    if len(shown) > MOST_LINES:
        shown[MOST_LINES // 2 : -MOST_LINES // 2] = [f"({len(shown) - MOST_LINES:,} more lines)"]
    return shown


def _event_lines(db: Database, event: AnyEvent) -> Iterator[str]:
    match event:
        case TaskMoved(issue_id, task_id, status) if status is not TaskStatus.DISPATCHED:
            task = tasks.get(db, task_id)
            why = f" ({task.trigger}, attempt {task.attempt})" if status is TaskStatus.RUNNING else ""
            if status is TaskStatus.FAILED:
                why = f" as {task.failure_reason}: {task.error}"
            yield f"{TASK.show(task_id)} {task.agent} on {issue_id}: {status}{why}"
        case MessagesAdded(_, task_id, first, last):
            for message in messages.after(db, task_id, first - 1, last - first + 1):
                yield f"{TASK.show(task_id)}   {_message(message)}"
        case FiringMoved(autopilot, _, status):
            yield f"autopilot {autopilot}: {status}"


def _message(message: StoredMessage) -> str:
    if message.type is MessageType.TOOL_USE:
        return f"> {message.tool} {json.dumps(json.loads(message.input or 'null'), ensure_ascii=False)}"
    return f"< {message.output}" if message.type is MessageType.TOOL_RESULT else f"{message.type}: {message.content}"


def _one_line(text: str) -> str:
    line = text.strip().replace("\n", " | ")
    return line if len(line) <= WIDEST else line[: WIDEST - 3] + "..."
