"""A person's retry of one task, or rerun of a whole issue."""

from typing import Any

from multica_local.config.environment import agent_environment
from multica_local.model.enums import Mode, TaskStatus, Trigger
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import ISSUE, JOB, TASK, label
from multica_local.model.reasons import Reason
from multica_local.model.records import Issue, Outcome, RunFailed, Task
from multica_local.providers import registry
from multica_local.store import issues, runtime, tasks
from multica_local.work.context import Context
from multica_local.work.directories import usable_directory, workspace_of
from multica_local.work.issue_status import how_to_start_anyway
from multica_local.work.queueing import Cause, add_task, awaited, close, new_workspace, rank_of
from multica_local.work.retries import retry_for_person, workspace_used


def retry(ctx: Context, issue_id: int, task_id: int) -> Task:
    """The same agent, files and session."""
    issue, ended = issues.get(ctx.db, issue_id), tasks.get(ctx.db, task_id)
    name = TASK.show(task_id)
    if ended.issue_id != issue.id:
        raise Invalid(f"{name} belongs to {label(ended.issue_id)}. Retry it there.")
    if JOB.owns(issue.id):
        raise Conflict(f"{name} is a `run_only` autopilot's. Fire that again with `multica-local autopilot trigger`.")
    if ended.status not in (TaskStatus.FAILED, TaskStatus.CANCELLED):
        raise Conflict(f"{name} is {ended.status}, and only a failed or cancelled task is retried. Rerun the issue.")
    _refuse_if_early(ctx, issue)
    refuse_if_it_cannot_run(ctx, ended.agent, issue.directory)
    task = retry_for_person(ctx, issue, ended)
    if task.managed and workspace_used(task) != workspace_of(issue):
        issues.update(ctx.db, issue, workspace=workspace_used(task))
    return task


def rerun(ctx: Context, issue_id: int) -> Task:
    """The current assignee, a new session, and a new managed directory or worktree."""
    issue, name = issues.get(ctx.db, issue_id), ISSUE.show(issue_id)
    if issue.assignee is None:
        raise Invalid(f"{name} has no assignee. Give it one with `multica-local issue assign {name} --to AGENT`.")
    agent, squad = ctx.config.lead(issue.assignee)
    _refuse_if_early(ctx, issue)
    refuse_if_it_cannot_run(ctx, agent, issue.directory)
    if issue.directory is None or issue.mode is Mode.WORKTREE:
        issue = issues.update(ctx.db, issue, workspace=new_workspace(ctx, issue))
    values: dict[str, Any] = {"fresh": True, "squad": squad, "chain": Cause.of(None).chain}
    if replaced := tasks.unstarted(ctx.db, issue.id, agent):
        close(ctx, replaced, Outcome(Reason.CANCELLED, "A rerun replaced it."))
        values |= {"rank": min(rank_of(issue), replaced.rank), "delegator_id": replaced.delegator_id}
    task = add_task(ctx, issue, agent, Trigger.RERUN, **values)
    tasks.link_comments(ctx.db, task.id, tasks.comment_ids(ctx.db, replaced.id) if replaced else ())
    return task


def refuse_if_it_cannot_run(ctx: Context, name: str, directory: str | None) -> None:
    if runtime.is_paused(ctx.db):
        raise Conflict("The runtime is paused. Run `multica-local runtime resume` first.")
    if name not in ctx.config.agents:
        raise Conflict(f"The agent {name} is not in {ctx.settings.path}. Put it back, or choose another.")
    if directory:
        usable_directory(ctx.home, ctx.environ, directory)
    try:
        agent = ctx.config.agents[name]
        registry.locate(agent, agent_environment(agent, ctx.environ), directory or str(ctx.home.work))
    except RunFailed as failure:
        raise Conflict(f"The agent {name} cannot run: {failure}") from None


def _refuse_if_early(ctx: Context, issue: Issue) -> None:
    if waits_for := ", ".join(ISSUE.show(other.id) for other in awaited(ctx, issue)):
        raise Conflict(f"{ISSUE.show(issue.id)} waits for {waits_for}. {how_to_start_anyway(issue)}")
