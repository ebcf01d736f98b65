"""What the stages of one run share."""

import secrets
from collections.abc import Callable

import anyio

from multica_local.config.schema import Project
from multica_local.confinement.run_files import RunFiles
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, RunFailed
from multica_local.model.redaction import Redactor
from multica_local.process.ports import free_port
from multica_local.process.sandbox.rules import Rules
from multica_local.process.tree import ProcessTree
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.providers.registry import provider_of
from multica_local.runtime.run.launch_request import RunEnv, ServerEnv
from multica_local.runtime.run.recorder import Recorder
from multica_local.runtime.run.steering import Steering
from multica_local.store import confined_work, issues
from multica_local.work.claiming import Claim
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.workspaces.diff_reading import IssueDiff
from multica_local.workspaces.environment import environment_for
from multica_local.workspaces.project_commands import CommandResult, ProjectCommands, project_folder
from multica_local.workspaces.snapshots import RunSnapshot


class Run:
    def __init__(self, ctx: Context, server_env: ServerEnv, claim: Claim) -> None:
        self.ctx, self.server_env = ctx, server_env
        self.task, self.workspace, self.lock, self.agent, self.limits = claim
        self.provider = provider_of(self.agent.provider)
        self.token = "mlt_" + secrets.token_urlsafe(24)
        self.redactor = Redactor([self.token])
        self.processes = ProcessTree(self.lock.mark, ctx.clock, ctx.home.helper_marks)
        self.recorder = Recorder(ctx, claim, self.provider, self.redactor)
        self.steering = Steering(ctx.db, self.task, self.provider)
        directory, tool_homes = self.task.work_dir, self.workspace.tool_homes
        inherited = environment_for(ctx, self.workspace)
        issue = issues.find(ctx.db, self.task.issue_id) if ctx.config.projects else None
        self.env = RunEnv(
            task_id=TASK.show(self.task.id),
            token=self.token,
            directory=directory,
            temp_dir=self.lock.temp_dir,
            processes=self.processes,
            tool_homes=tool_homes,
            inherited={**inherited, "PORT": str(free_port())},
            origin=self.workspace.directory,
            project=project_of(ctx.config, issue.project, issue.directory) if issue else None,
            written=confined_work.folders(ctx.db),
        )
        self.commands = ProjectCommands(
            ctx=ctx,
            directory=project_folder(ctx, self.workspace, directory),
            environ=inherited,
            processes=self.processes,
            redactor=self.redactor,
            show=self.recorder.show,
            flush=self.recorder.flush,
            work=[self.workspace],
        )

        self.scope = anyio.CancelScope()
        self.interruption: Outcome | None = None
        self.over = False  # its token no longer works

        self.files = RunFiles(directory, Rules())  # none, until its tool is launched
        self.snapshot: RunSnapshot | None = None
        self.under_review: IssueDiff | None = None  # for a run that reviews
        self.unfinished_work: list[str] = []  # a notice on each issue that has left some in its directory
        self.before_launch: Callable[[LaunchRequest, Launch], None] | None = None
        self.launched_at = 0.0  # first, on the monotonic clock
        self.result: Outcome | None = None  # the tool's own, or a stage's failure
        self.check_due: Project | None = None  # the one whose check a completed result has yet to pass
        self.checks: list[CommandResult] = []
        self.grade_due = False  # for the case of an eval, until it is graded

    @property
    def has_work_to_grade(self) -> bool:
        """Whether a case's agent has finished, in this run or an earlier one, even if it gave no answer."""
        return bool(self.grade_due and self.result and self.result.reason in (None, Reason.EMPTY_OR_UNPARSEABLE_OUTPUT))

    def interrupt(self, outcome: Outcome) -> None:
        """Stops whichever stage is under way. The first cause counts, unless a person cancels."""
        if self.interruption is None or outcome.reason is Reason.CANCELLED:
            self.interruption = outcome
        self.over = True
        self.scope.cancel()


def not_ready(limit: str) -> RunFailed:
    return RunFailed(Reason.TIMEOUT, f"The run was not ready to start within {limit}.")
