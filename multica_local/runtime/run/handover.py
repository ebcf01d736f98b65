"""Tells a run what other agents have done of its work, where one stood in for another at a usage limit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.config.home import Home
from multica_local.config.load import with_instructions
from multica_local.config.schema import Agent, Config
from multica_local.model.ids import TASK
from multica_local.model.records import Session, Task
from multica_local.model.text import clip, count, fenced
from multica_local.store import changesets, messages, tasks
from multica_local.store.database import Database

MOST_RUNS = 5
MOST_CALLS = 25
CALL_CHARACTERS = 200


class OthersRun(NamedTuple):
    task: Task
    last_words: str | None
    calls: Sequence[tuple[str, str | None]]  # its last ones: each tool, and its input as JSON
    changed_files: int | None


def others_runs(db: Database, task: Task, resumed: Session | None) -> list[OthersRun]:
    """The runs of other agents at the same work that this session has not heard of, oldest first."""
    found = []
    for run in reversed(tasks.others_runs(db, task, resumed.last_task_id if resumed else 0, MOST_RUNS)):
        changeset = changesets.of_task(db, run.id)
        calls = messages.last_calls(db, run.id, MOST_CALLS, CALL_CHARACTERS)
        found.append(OthersRun(run, messages.last_text(db, run.id), calls, changeset.files if changeset else None))
    return found


def tell(runs: Sequence[OthersRun]) -> Iterator[str]:
    if runs:
        yield "# What another agent has done"
        yield (
            "Because of a usage limit, another agent has done part of this work, in this directory. Its changes are "
            "still here. Look at them, and go on from there rather than start again."
        )
    for task, last_words, calls, changed_files in runs:
        changed = f", and changed {count(changed_files, 'file')}" if changed_files else ""
        yield f"{TASK.show(task.id)} of {task.agent} {ending_of(task)}{changed}."
        if calls:
            listed = "\n".join(f"{tool} {arguments or ''}" for tool, arguments in calls)
            yield f"Its last calls, oldest first, were:\n{fenced(listed)}"
        if last_words:
            yield f"Its last words were:\n{fenced(clip(last_words, 2000))}"


def ending_of(run: Task) -> str:
    return f"ended early ({run.failure_reason})" if run.failure_reason else "completed"


def with_asked_instructions(agent: Agent, task: Task, config: Config, home: Home) -> Agent:
    """Adds to a stand-in's instructions those of the agent whose work it does."""
    asked = config.agents.get(task.stands_in_for or "")
    if not (asked and (theirs := with_instructions(asked, home).instructions.strip())):
        return agent
    added = f"You stand in for {task.stands_in_for}, whose instructions hold for this work:\n\n{theirs}"
    return replace(agent, instructions=f"{agent.instructions}\n\n{added}".strip())
