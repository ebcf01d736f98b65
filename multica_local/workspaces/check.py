"""What review adds to one run: its worktree and snapshot before it, and its check and diff after it."""

import logging
import shutil

import anyio.lowlevel

from multica_local.config.autopilots import Command
from multica_local.model.enums import CheckResult, Permissions
from multica_local.model.errors import Problem
from multica_local.model.ids import CHAT
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.runtime.review.git import git_for, within_limit
from multica_local.runtime.run.launch_request import RunEnv
from multica_local.runtime.run.project_commands import ProjectCommands, Result
from multica_local.runtime.run.recorder import Recorder
from multica_local.runtime.run.transcript import Redactor
from multica_local.store import changesets, issues, tasks
from multica_local.work import reviewing
from multica_local.work.claiming import Claim
from multica_local.work.context import Context
from multica_local.work.directories import project_of
from multica_local.work.permissions import confinement
from multica_local.workspaces import prepare
from multica_local.workspaces.snapshots import Tracker

log = logging.getLogger(__name__)


class Reviewer:
    def __init__(self, ctx: Context, claim: Claim, run_env: RunEnv, recorder: Recorder, scrub: Redactor) -> None:
        self._ctx, self._task, self._mark, self._limits = ctx, claim.task, claim.hold.mark, claim.limits
        self._run_env, self._recorder = run_env, recorder
        self._commands = ProjectCommands(ctx, run_env, recorder, scrub)
        self._tracker: Tracker | None = None
        self._confined = confinement(claim.agent) is not Permissions.FULL
        self._is_checked = False
        self.check: Command | None = None
        self.failures = 0
        self.failed_check: tuple[str, str] | None = None

    async def ready(self) -> bool:
        """True if its worktree had to be made."""
        ctx, task, made = self._ctx, self._task, False
        if ctx.config.projects and not CHAT.owns(task.issue_id):
            issue = issues.find(ctx.db, task.issue_id)
            project = issue and project_of(ctx.config, issue.project, issue.directory)
            self.check = project.check if project else None
        if task.worktree:
            try:
                made = await prepare.ready(ctx, git_for(ctx, self._mark), task, self._confined, self._set_up)
            except (Problem, OSError) as problem:
                raise RunFailed(Reason.LOCAL_DIRECTORY_ERROR, str(problem)) from None
        try:
            self._tracker = Tracker.of(ctx, task, self._mark)
            if self._tracker:
                await self._tracker.begin()
        except (Problem, OSError) as problem:
            if shutil.which("git", path=ctx.environ.get("PATH")):
                self._recorder.remark(f"This run has no diff and cannot be undone. {problem}")
        return made

    async def needs_check(self) -> bool:
        """Also if there is no telling what changed, or if this retries a run whose changes have not passed."""
        ctx, task = self._ctx, tasks.get(self._ctx.db, self._task.id)
        if task.blocked_issue:
            return False
        whole = changesets.find(ctx.db, task.issue_id)
        if self.failures or (task.parent_task_id and whole and whole.files and whole.verdict is not CheckResult.PASSED):
            return True
        try:
            return not self._tracker or await self._tracker.sees_changes()
        except (Problem, OSError):
            return True

    async def run_check(self) -> Result:
        assert self.check
        await anyio.lowlevel.checkpoint_if_cancelled()
        result = await self._commands.run("check", self.check, self._limits.check_timeout)
        self._is_checked = True
        self._recorder.add(
            reviewing.save_check, self._task, CheckResult.PASSED if result.passed else CheckResult.FAILED
        )
        if not result.passed:
            self.failures += 1
            self.failed_check = (result.command, result.output)
        return result

    async def end(self) -> None:
        """However the run ended. Nothing that goes wrong here changes its outcome."""
        try:
            if self._tracker:
                with within_limit(self._ctx):
                    await self._tracker.end(self._is_checked)
        except (Problem, OSError) as problem:
            self._recorder.remark(f"The changes of this run are in its directory, but could not be recorded. {problem}")
        except Exception:
            log.exception("The diff of %s met a fault in multica-local", self._run_env.task_id)
        if self._task.worktree:  # a filter may have left a process
            await self._run_env.processes.end(self._limits.kill_grace)

    async def _set_up(self, command: Command) -> None:
        result = await self._commands.run("setup", command, limit=0)
        if not result.passed:
            fix = "Mend the project's `setup`, and retry."
            raise RunFailed(Reason.LOCAL_DIRECTORY_ERROR, f"{fix}\n$ {result.command}\n{result.output}")
