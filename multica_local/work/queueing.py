"""Puts a task in the queue, or merges the trigger into the one that is already there."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from multica_local.model.enums import DORMANT, InboxKind, IssueStatus, Trigger
from multica_local.model.records import Issue, Task, Terms
from multica_local.model.retries import USUAL_ATTEMPTS
from multica_local.model.workspaces import Workspace
from multica_local.store import comments, inbox, issues, questions, tasks
from multica_local.work import lifecycle, merge_entries, permissions, workspaces
from multica_local.work.context import Context
from multica_local.work.start_conditions import (
    awaited,
    due_at,
    is_lead,
    lost_predecessor_notice,
    rank_of,
    terms_now,
    why_unwanted,
)

DELEGATING = (Trigger.MENTION, Trigger.ASSIGNMENT, Trigger.DEPENDENCY)
ANSWERING = (Trigger.COMMENT, Trigger.MENTION, Trigger.CHAT)


class Cause(NamedTuple):
    """Who asks for a task. All that follows from one action of a person or an autopilot shares a chain, with a cap."""

    chain: int
    by: Task | None  # the run that acts, or None for a person or an autopilot

    @classmethod
    def of(cls, by: Task | None) -> "Cause":
        return cls(by.chain if by else secrets.randbits(62), by)


def enqueue(
    ctx: Context,
    issue: Issue,
    name: str | None,
    trigger: Trigger,
    cause: Cause,
    comment_ids: Sequence[int] = (),
    terms: Terms | None = None,
    candidate: Workspace | None = None,
) -> Task | None:
    """Queues a task for an agent, or for a squad's leader. By default it is for the assignee.

    None if the issue does not want it, must wait for its predecessors first, or has reached the cap on its chain.
    Before a pick, only a candidate gets a task: this one, or else the one that the comment is for.
    """
    if issue.candidates:
        candidate = candidate or _candidate_for(ctx, issue, comment_ids)
        name = candidate.candidate if candidate else None
    if name is None:
        return None
    agent, squad = ctx.config.lead(name, issue.assignee)
    terms = terms or terms_now(issue)
    if why_unwanted(ctx, issue, agent, terms):
        return None

    workspace_id = candidate.id if candidate else issue.workspace_id
    is_from_person = cause.by is None
    asker = _take_as_answer(ctx, issue, agent, workspace_id) if is_from_person and trigger in ANSWERING else None
    if _hold_for_predecessors(ctx, issue, agent, cause) or _refuse_mention(ctx, issue, agent, trigger, cause.by):
        return None
    if asker:  # its work goes on in this task
        squad, delegator_id = squad or asker.squad, asker.delegator_id
    else:
        delegator_id = _delegator_id(cause.by, agent, trigger)

    if task := tasks.unstarted(ctx.db, workspace_id, agent):
        own = {"chain": cause.chain, "retry_at": None} if is_from_person else {}  # a person cuts a retry's delay short
        task = merge_into(ctx, issue, task, terms, squad, delegator_id, **own)
    elif tasks.chain_length(ctx.db, cause.chain) >= ctx.limits.max_chain_runs:
        _report_cap(ctx, issue, agent)
        return None
    else:
        workspace = candidate or workspaces.for_new_work(ctx, issue)
        task = add_task(
            ctx, issue, workspace, agent, trigger, terms, chain=cause.chain, squad=squad, delegator_id=delegator_id
        )
    tasks.link_comments(ctx.db, task.id, comment_ids)
    if agent not in ctx.config.agents:
        _report_missing_agent(ctx, issue, agent)
    return task


def enqueue_start(ctx: Context, issue: Issue, trigger: Trigger, cause: Cause) -> None:
    """Queues the issue's assignee, or each of its candidates."""
    for candidate in workspaces.open_candidates(ctx, issue) or (None,):
        enqueue(ctx, issue, issue.assignee, trigger, cause, candidate=candidate)


def name_to_resume(ctx: Context, task: Task) -> str:
    """Whom to enqueue to go on with a task's work: its squad if that still exists, or else its agent."""
    return task.squad if task.squad in ctx.config.squads else task.asked_agent


def _candidate_for(ctx: Context, issue: Issue, comment_ids: Sequence[int]) -> Workspace | None:
    meant = {comment.candidate_id for each in comment_ids if (comment := comments.find(ctx.db, each))}
    return next((each for each in workspaces.open_candidates(ctx, issue) if each.id in meant), None)


def _take_as_answer(ctx: Context, issue: Issue, agent: str, workspace_id: int) -> Task | None:
    """Closes the agent's open question, since a person has written to it. Gives the task that asked or planned."""
    for question in questions.open_on(ctx.db, issue.id, agent, workspace_id=workspace_id):
        questions.close(ctx.db, [question])
        return None if question.kind is InboxKind.AGENT_BLOCKED else tasks.get(ctx.db, question.task_id)
    return None


def _hold_for_predecessors(ctx: Context, issue: Issue, agent: str, cause: Cause) -> bool:
    """Notes on the issue that its start is due, if it must wait for other issues first. Gives whether it must."""
    if not (is_lead(ctx, issue, agent) and awaited(ctx, issue)):
        return False
    issues.update(ctx.db, issue, pending_chain=cause.chain, pending_by=cause.by.id if cause.by else None)
    report_lost_predecessor(ctx, issue)
    return True


def _refuse_mention(ctx: Context, issue: Issue, agent: str, trigger: Trigger, by: Task | None) -> bool:
    """Says on the issue why a run may not wake the agent that it mentions, if so. Gives whether it was refused."""
    if by and trigger is Trigger.MENTION and (objection := permissions.objection(ctx, by, agent, issue)):
        comments.add_system(ctx.db, issue.id, str(objection))
        return True
    return False


def _delegator_id(by: Task | None, agent: str, trigger: Trigger) -> int | None:
    """The task of a squad's leader that gives this work to another agent, and is woken when it ends."""
    return by.id if by and by.squad and by.asked_agent != agent and trigger in DELEGATING else None


def add_task(
    ctx: Context, issue: Issue, workspace: Workspace, agent: str, trigger: Trigger, terms: Terms, **values: Any
) -> Task:
    merge_entries.withdraw(ctx, issue.id, f"{agent} has more to do on it")
    for waiting in tasks.unstarted_of_issue(ctx.db, issue.id):
        if waiting.reviews and waiting.workspace_id == workspace.id:
            lifecycle.cancel(ctx, waiting.id, "There is more work to do first.", superseded=True)
    defaults = {"attempt": 1, "max_attempts": USUAL_ATTEMPTS, "fresh": False, "expires": True}
    return lifecycle.create(
        ctx,
        due_at(ctx, issue, values.get("retry_at")),
        issue_id=issue.id,
        issue_kind=issue.kind,
        agent=agent,
        trigger=trigger,
        rank=rank_of(issue),
        **terms._asdict(),
        **workspaces.place_of(ctx.home, issue, workspace),
        **(defaults | values),
    )


def merge_into(
    ctx: Context, issue: Issue, task: Task, terms: Terms, squad: str | None, delegator_id: int | None, **values: Any
) -> Task:
    """Lets an unstarted task serve one more request. It stands for as long as either request would."""
    task = tasks.update(
        ctx.db,
        task,
        for_assignee=task.for_assignee and terms.for_assignee,
        despite_status=terms.despite_status or task.despite_status,
        squad=task.squad or squad,
        delegator_id=task.delegator_id or delegator_id,
        **values,
    )
    return lifecycle.reschedule(ctx, task, due_at(ctx, issue, task.retry_at))


def report_lost_predecessor(ctx: Context, issue: Issue) -> None:
    """Tells the inbox that a start waits for a cancelled issue, unless this issue or an ancestor shows that already."""
    lost = next((other for other in awaited(ctx, issue) if other.status is IssueStatus.CANCELLED), None)
    kind, line = InboxKind.DEPENDENCY_BLOCKED, issues.with_ancestors(ctx.db, issue)
    if lost and issue.status not in DORMANT and not any(inbox.has_open(ctx.db, each.id, kind) for each in line):
        inbox.add_about(ctx.db, kind, issue, lost_predecessor_notice(ctx, issue, lost))


def _report_cap(ctx: Context, issue: Issue, agent: str) -> None:
    notice = (
        f"{agent} was not woken: one action has caused {ctx.limits.max_chain_runs} runs. Comment to let work go on."
    )
    comments.add_system(ctx.db, issue.id, notice)
    inbox.add_about(ctx.db, InboxKind.CHAIN_LIMIT, issue, notice)


def _report_missing_agent(ctx: Context, issue: Issue, agent: str) -> None:
    notice = f"It waits for {agent}, which is not in {ctx.settings.path}. Put that back, or reassign the issue."
    inbox.add_about(ctx.db, InboxKind.STALLED, issue, notice)
