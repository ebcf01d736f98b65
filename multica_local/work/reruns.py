"""A person's retry of one task, or rerun of a whole issue."""

from multica_local.config.environment import agent_environment
from multica_local.model.errors import Conflict, Invalid
from multica_local.model.ids import ISSUE, TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Failure, Issue, Outcome, Task
from multica_local.model.words import Status, Trigger
from multica_local.providers import registry
from multica_local.store import issues, runtime, tasks
from multica_local.work.context import Context
from multica_local.work.directories import place_of, usable_directory, workspace_of
from multica_local.work.finishing import close
from multica_local.work.queueing import add_task, rank_of
from multica_local.work.retrying import retry_for_person, workspace_used


def retry(ctx: Context, issue_id: int, task_id: int) -> Task:
    """The same agent, files and session."""
    issue, ended = issues.get(ctx.db, issue_id), tasks.get(ctx.db, task_id)
    name = TASK.show(task_id)
    if ended.issue_id != issue.id:
        raise Invalid(f"{name} belongs to {ISSUE.show(ended.issue_id)}. Retry it there.")
    if ended.status not in (Status.FAILED, Status.CANCELLED):
        raise Conflict(f"{name} is {ended.status}, and only a failed or cancelled task is retried. Rerun the issue.")
    _refuse_if_it_cannot_run(ctx, issue, ended.agent)
    task = retry_for_person(ctx, issue, ended)
    if task.managed and workspace_used(task) != workspace_of(issue):
        issues.update(ctx.db, issue, workspace=workspace_used(task))
    return task


def rerun(ctx: Context, issue_id: int) -> Task:
    """The current assignee, a new session, and a new managed directory."""
    issue = issues.get(ctx.db, issue_id)
    if issue.assignee is None:
        name = ISSUE.show(issue.id)
        raise Invalid(f"{name} has no assignee. Give it one with `multica-local issue assign {name} --to AGENT`.")
    agent = issue.assignee
    _refuse_if_it_cannot_run(ctx, issue, agent)
    if issue.directory is None:
        number = len(tasks.of_issue(ctx.db, issue.id)) + 1
        issue = issues.update(ctx.db, issue, workspace=f"{ISSUE.show(issue.id)}.{number}")
    rank, comment_ids = rank_of(issue), []
    if replaced := tasks.unstarted(ctx.db, issue.id, agent):
        close(ctx, replaced, Outcome(Reason.CANCELLED, "A rerun replaced it."))
        rank, comment_ids = min(rank, replaced.rank), tasks.comment_ids(ctx.db, replaced.id)
    task = add_task(ctx, issue, agent, Trigger.RERUN, fresh=True, rank=rank)
    tasks.link_comments(ctx.db, task.id, comment_ids)
    return task


def _refuse_if_it_cannot_run(ctx: Context, issue: Issue, name: str) -> None:
    if runtime.is_paused(ctx.db):
        raise Conflict("The runtime is paused. Run `multica-local runtime resume` first.")
    if name not in ctx.config.agents:
        raise Conflict(f"The agent {name} is not in {ctx.settings.path}. Put it back, or reassign the issue.")
    if issue.directory:
        usable_directory(ctx.home, ctx.environ, issue.directory)
    try:
        agent = ctx.config.agents[name]
        registry.locate(agent, agent_environment(agent, ctx.environ), place_of(ctx.home, issue)["work_dir"])
    except Failure as failure:
        raise Conflict(f"The agent {name} cannot run: {failure}") from None
