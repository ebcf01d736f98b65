"""One run, from its claim to its outcome: prepare, spawn, follow, end every process, record."""

import logging
import secrets
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import anyio
import anyio.lowlevel

from multica_local.config.load import with_instructions
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Placeholders, RunFailed, Session
from multica_local.process.tree import ProcessTree
from multica_local.providers.base import Launch, LaunchRequest, Reader
from multica_local.providers.registry import provider_of
from multica_local.runtime.run import launch_files, placeholders, prompt
from multica_local.runtime.run.launch_request import RunEnv, ServerEnv, make_launch_request, secrets_of
from multica_local.runtime.run.recorder import LINGER, Recorder, our_fault
from multica_local.runtime.run.tool_process import ToolProcess
from multica_local.runtime.run.transcript import Redactor
from multica_local.runtime.run.watchdog import Watchdog
from multica_local.runtime.skills import with_skills
from multica_local.store import sessions, tasks
from multica_local.work import run_records
from multica_local.work.budgets import over_run_cap
from multica_local.work.claiming import Claim
from multica_local.work.context import Context
from multica_local.workspaces.check import Reviewer

log = logging.getLogger(__name__)


def _not_ready(limit: str) -> RunFailed:
    return RunFailed(Reason.TIMEOUT, f"The run was not ready to start within {limit}.")


class Run:
    def __init__(self, ctx: Context, server_env: ServerEnv, claim: Claim) -> None:
        self.task, hold, self._agent, self._limits = claim
        self.token = "mlt_" + secrets.token_urlsafe(24)
        self.scrub = Redactor([self.token])
        self.over = False
        self._interruption: Outcome | None = None
        self._ctx, self._server_env = ctx, server_env
        self._provider = provider_of(self._agent.provider)
        self._processes = ProcessTree(hold.mark, ctx.clock)
        self._run_env = RunEnv(TASK.show(self.task.id), self.token, self.task.work_dir, hold.scratch, self._processes)
        self._recorder = Recorder(ctx, claim, self._provider, self.scrub)
        self._reviewer = Reviewer(ctx, claim, self._run_env, self._recorder, self.scrub)
        self._scope: anyio.CancelScope | None = None
        self._started = 0.0
        self._litter = Placeholders()

    def interrupt(self, outcome: Outcome | None) -> None:
        """Ends the tool, without needing the database. With no outcome, its own result stands."""
        if self._interruption is None or (outcome and outcome.reason is Reason.CANCELLED):
            self._interruption = outcome
        self.over |= outcome is not None
        if self._scope:
            self._scope.cancel()

    async def perform(self) -> None:
        try:
            outcome = await self._work()
        except RunFailed as failure:
            outcome = failure.outcome
        except OSError as error:
            outcome = Outcome(Reason.PROCESS_FAILURE, f"The run could not be set up: {error}")
        except Exception as error:
            log.exception("%s met a fault in multica-local", self._run_env.task_id)
            outcome = our_fault(error)
        self.over = True
        await self._recorder.close(outcome, await self._clear_up())

    async def _clear_up(self) -> str | None:
        """Gives its temporary folder, if that can serve another run. No fault here may keep the task from ending."""
        try:
            await self._reviewer.end()
            if launch_files.is_as_new(self._run_env.scratch):
                return self._run_env.scratch
            await launch_files.remove_scratch(self._run_env.scratch)
        except Exception:
            log.exception("%s could not be cleared up after", self._run_env.task_id)
        return None

    async def _work(self) -> Outcome:
        if self._interruption:
            return self._interruption
        ctx, task = self._ctx, self.task
        self._agent = with_instructions(self._agent, ctx.home)
        launch_files.ready_scratch(self._run_env.scratch)
        made = not task.worktree and launch_files.ready_directory(ctx, task)
        if task.worktree or not task.managed:
            with self._interruptible(), self._readying():
                made = await self._reviewer.ready()
            if self._interruption:
                return self._interruption
        if made:
            self._recorder.add(run_records.forget_sessions, task)
        outcome = await self._converse(None if made else run_records.session_to_resume(ctx, task, self._agent.provider))
        return await self._checked(outcome) if self._reviewer.check else outcome

    async def _checked(self, outcome: Outcome) -> Outcome:
        """A check that fails goes back to the session, a limited number of times."""
        reviewer = self._reviewer
        while outcome.reason is None and await reviewer.needs_check():
            result = None
            with self._interruptible():
                result = await reviewer.run_check()
            if result and result.passed:
                break
            if self._interruption:
                return self._interruption
            assert result
            if reviewer.failures > self._limits.max_check_repairs:
                return Outcome(Reason.CHECK_FAILED, f"$ {result.command}\n{result.output}", outcome.output)
            await self._recorder.end_turn()
            session = sessions.used_by(self._ctx.db, tasks.get(self._ctx.db, self.task.id))
            outcome = await self._converse(session if session and session.usable else None)
        return outcome

    async def _converse(self, resumed: Session | None) -> Outcome:
        outcome, refused = await self._launch(resumed)
        if not (resumed and refused):
            return outcome
        self._recorder.add(run_records.drop_refused_session, self.task.id)
        if self._interruption:
            return self._interruption
        self._recorder.remark(f"The tool no longer has session {resumed.id}, so this run starts a new one.")
        return (await self._launch(None))[0]

    async def _launch(self, resumed: Session | None) -> tuple[Outcome, bool]:
        """The outcome, and whether the tool refused the session."""
        given = prompt.gather(
            self._ctx.db, self._ctx.config, self.task, self._agent, resumed, self._reviewer.failed_check
        )
        tool = None
        try:
            with self._interruptible():
                request, launch = await self._prepare(given)
                tool = ToolProcess(
                    self._processes, request, launch, self._provider.reader_for(request, launch), self.scrub
                )
                conversation = run_records.Conversation(self._agent.provider, given.digest, resumed)
                self._recorder.launched(request, launch, tool.reader, conversation)
                await self._follow(tool)
            # Settled before it is asked to stop, which can make a tool print a result or exit with any code.
            code = tool.own_ending() if tool else None
        finally:
            await self._processes.end(self._limits.kill_grace, already_asked=bool(tool and tool.ask_to_stop()))
            placeholders.release(self._litter)
            self._litter = Placeholders()
        if tool is None:
            assert self._interruption
            return self._interruption, False
        tool.reader.wrap_up()
        outcome = self._judge(tool.reader, code)
        self._recorder.catch_up()
        return outcome, tool.reader.refused

    async def _prepare(self, given: prompt.PromptInput) -> tuple[LaunchRequest, Launch]:
        with self._readying():
            earlier_runs = given.run_count + max(0, self._reviewer.failures - 1)
            given = await with_skills(given, self._server_env, self._run_env, self._ctx.clock)
            request = make_launch_request(self._server_env, self._run_env, given, earlier_runs)
            self.scrub.learn(secrets_of(request))
            await self._provider.check(request)
            launch = await self._provider.launch(request)
            if launch.placeholders != self._litter:
                self._litter = placeholders.expect(launch.placeholders)
                self._recorder.add(run_records.expect_litter, self.task.id, self._litter)
                await self._recorder.flush()
            launch_files.write_files(launch)
            await anyio.lowlevel.checkpoint_if_cancelled()
        return request, launch

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        with anyio.CancelScope() as self._scope:
            if self._interruption:
                self._scope.cancel()
            yield

    def _readying(self) -> AbstractContextManager[None]:
        return self._ctx.clock.within(self._limits.dispatch_timeout, _not_ready)

    async def _follow(self, tool: ToolProcess) -> None:
        clock, effort, reader = self._ctx.clock, self._processes.effort, tool.reader
        self._started = self._started or clock.monotonic()
        watchdog = Watchdog(clock, self._limits, self._provider, reader, self._started, effort, self.interrupt)
        linger = clock.call_later(LINGER, tool.stirred.set)
        try:
            await tool.stirred.wait()
            while not tool.has_exited and not (reader.refused and reader.resume):
                tool.stirred.clear()
                watchdog.observe()
                if not reader.concluded and (spent := over_run_cap(self._agent, self._recorder.spent(reader))):
                    self.interrupt(spent)
                self._recorder.catch_up()
                tool.read_on()
                await self._recorder.flush()
                await tool.next_news(clock)
        finally:
            linger.cancel()
            watchdog.stop()

    def _judge(self, reader: Reader, code: int | None) -> Outcome:
        """With no code, we ended the tool before it had a result."""
        ours = self._interruption
        if ours and (code is None or ours.reason is Reason.CANCELLED):
            return ours
        theirs = reader.judge(-signal.SIGTERM if code is None else code)
        # When the computer shuts down, the tool may get its signal just before we get ours.
        return ours if ours and theirs.reason is Reason.PROCESS_FAILURE else theirs
