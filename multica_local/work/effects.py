"""Says what a change to issues has set off. In a dry run, that is what it would set off."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import StrEnum, auto

from msgspec import Struct

from multica_local.model.enums import CLOSED, DORMANT, UNSTARTED, IssueStatus, TaskStatus
from multica_local.model.events import IssueChanged, TaskMoved
from multica_local.model.records import Issue
from multica_local.model.text import first_few
from multica_local.store import issues, questions, runtime, tasks
from multica_local.work.context import Context
from multica_local.work.start_conditions import awaited
from multica_local.work.workspaces import open_worktree

MOST_NAMED = 8


class EffectKind(StrEnum):
    STARTS = auto()
    QUEUES = auto()  # while the runtime is paused
    SCHEDULES = auto()
    WAITS = auto()
    CALLS_OFF = auto()
    BLOCKS = auto()
    GOES_ON = auto()
    UNMERGED = auto()
    WITHDRAWS = auto()


SENTENCES = {
    EffectKind.STARTS: "Starts {agent} on {issues}.",
    EffectKind.QUEUES: "Queues {agent} on {issues}, until the runtime is resumed.",
    EffectKind.SCHEDULES: "Schedules {agent} on {issues}, for the start time.",
    EffectKind.WAITS: "Starts {agent} on {issues} once what comes before is ready.",
    EffectKind.CALLS_OFF: "Calls off the waiting work of {agent} on {issues}.",
    EffectKind.BLOCKS: "Blocks {issues}.",
    EffectKind.GOES_ON: "Does not stop {agent}, who is at work on {issues}.",
    EffectKind.UNMERGED: "Leaves the worktree of {issues} unmerged.",
    EffectKind.WITHDRAWS: "Withdraws the question or plan of {agent} on {issues}.",
}


class Effect(Struct, frozen=True):
    kind: EffectKind
    issue_id: str
    agent: str | None = None


def with_effects(ctx: Context, change: Callable[[Context], list[Issue]]) -> tuple[list[Issue], list[Effect]]:
    """Makes a change, and reads its effects from the transaction's events. What it undid again is left out."""
    last_task, were_open = tasks.last_id(ctx.db), questions.all_open(ctx.db)
    changed = change(ctx)
    moved = dict.fromkeys(event.task_id for event in ctx.db.events if isinstance(event, TaskMoved))
    touched = dict.fromkeys(event.issue_id for event in ctx.db.events if isinstance(event, IssueChanged))
    asked = {issue.id for issue in changed}
    effects = [effect for task_id in moved for effect in _of_task(ctx, task_id, is_new=task_id > last_task)]
    effects += [effect for each in touched for effect in _of_issue(ctx, issues.get(ctx.db, each), each in asked)]
    still_open = {question.id for question in questions.all_open(ctx.db)}
    effects += [Effect(EffectKind.WITHDRAWS, it.issue_id, it.agent) for it in were_open if it.id not in still_open]
    return changed, list(dict.fromkeys(effects))


def in_words(effects: list[Effect]) -> str:
    grouped = defaultdict(list)
    for effect in effects:
        grouped[effect.kind, effect.agent].append(effect.issue_id)
    return " ".join(
        SENTENCES[kind].format(agent=agent, issues=first_few(ids, MOST_NAMED)) for (kind, agent), ids in grouped.items()
    )


def _of_task(ctx: Context, task_id: int, is_new: bool) -> Iterator[Effect]:
    task = tasks.get(ctx.db, task_id)
    if task.status is TaskStatus.DEFERRED:
        yield Effect(EffectKind.SCHEDULES, task.issue_id, task.agent)
    elif task.status in UNSTARTED:
        yield Effect(EffectKind.QUEUES if runtime.is_paused(ctx.db) else EffectKind.STARTS, task.issue_id, task.agent)
    elif not is_new:
        yield Effect(EffectKind.CALLS_OFF, task.issue_id, task.agent)


def _of_issue(ctx: Context, issue: Issue, was_asked: bool) -> Iterator[Effect]:
    if not was_asked:
        if issue.status is IssueStatus.BLOCKED:
            yield Effect(EffectKind.BLOCKS, issue.id)
        return
    if issue.assignee and issue.pending_chain is not None and issue.status not in DORMANT and awaited(ctx, issue):
        yield Effect(EffectKind.WAITS, issue.id, issue.assignee)
    for task in tasks.active_of_issue(ctx.db, issue.id):
        is_displaced = task.for_assignee and task.for_assignee != issue.assignee
        if task.status not in UNSTARTED and (issue.status in DORMANT or is_displaced):
            yield Effect(EffectKind.GOES_ON, issue.id, task.agent)
    if issue.status in CLOSED and open_worktree(ctx, issue.workspace_id):
        yield Effect(EffectKind.UNMERGED, issue.id)
