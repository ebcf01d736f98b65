"""A project's `check`: which runs need it, and running it."""

from multica_local.config.autopilots import CommandLine
from multica_local.model.enums import CheckResult, IssueKind
from multica_local.model.errors import Problem
from multica_local.model.records import Task
from multica_local.store import changesets, issues
from multica_local.work import transactions
from multica_local.work.changesets import save_check
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.workspaces.project_commands import CommandResult, ProjectCommands
from multica_local.workspaces.snapshots import RunSnapshot


def command_for(ctx: Context, task: Task) -> CommandLine | None:
    """The check of the task's project, if it has one. A chat's turns have none."""
    issue = (
        issues.find(ctx.db, task.issue_id) if ctx.config.projects and task.issue_kind is not IssueKind.CHAT else None
    )
    project = issue and project_of(ctx.config, issue.project, issue.directory)
    return project.check if project else None


async def is_needed(ctx: Context, task: Task, snapshot: RunSnapshot | None) -> bool:
    """Whether the run changed files, or there is no telling, or it retries a run whose changes have not passed."""
    whole = changesets.of_workspace(ctx.db, task.workspace_id)
    if task.parent_task_id and whole and whole.files and whole.verdict is not CheckResult.PASSED:
        return True
    try:
        return not snapshot or await snapshot.may_differ()
    except (Problem, OSError):
        return True


async def run_check(
    ctx: Context, task: Task, commands: ProjectCommands, line: CommandLine, limit: float
) -> CommandResult:
    """Runs the check, and records its result on the task and its workspace."""
    result = await commands.run("check", line, limit)
    await transactions.record(ctx, save_check, task, CheckResult.PASSED if result.passed else CheckResult.FAILED)
    return result
