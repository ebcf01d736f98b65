"""Claims tasks and starts a run for each, and keeps the one timer. Both sleep until a commit concerns them."""

import logging

import anyio
from anyio.abc import TaskGroup

from multica_local.model.enums import TaskStatus
from multica_local.model.events import (
    CommentAdded,
    ConfigChanged,
    CooldownChanged,
    LeaseChanged,
    RuntimeChanged,
    TaskMoved,
    TaskUpdated,
)
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Task
from multica_local.runtime import pipeline
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.runtime.run.state import Run
from multica_local.runtime.takeover import release_ended_takeovers
from multica_local.wakeup import Wakeup
from multica_local.work import claiming, config_edits, heartbeat, transactions, waiting_work
from multica_local.work.context import Context
from multica_local.work.lifecycle import CANCELLED_BY_A_PERSON
from multica_local.work.transactions import BUSY_TIMEOUT

CANCELLED = Outcome(Reason.CANCELLED, CANCELLED_BY_A_PERSON)
STOPPED = Outcome(Reason.RUNTIME_OFFLINE, "The server was stopped during this run.")

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, ctx: Context, server_env: ServerEnv) -> None:
        self.server_env = server_env
        self.runs: dict[int, Run] = {}
        self.stop_asked = anyio.Event()
        self._ctx = ctx
        self._forced = anyio.Event()
        self._claimable, self._deadline_moved, self._run_ended = Wakeup(), Wakeup(), Wakeup()
        ctx.events.subscribe(TaskMoved, self._on_task)
        ctx.events.subscribe(TaskUpdated, self._on_task)
        ctx.events.subscribe(CommentAdded, self._on_comment)
        for kind in (RuntimeChanged, ConfigChanged, CooldownChanged, LeaseChanged):
            ctx.events.subscribe(kind, lambda _: self._claimable.set())
        for kind in (RuntimeChanged, ConfigChanged, CooldownChanged):
            ctx.events.subscribe(kind, lambda _: self._deadline_moved.set())

    async def serve(self) -> None:
        """Runs tasks, and returns once `stop` has taken effect."""
        ctx = self._ctx
        async with anyio.create_task_group() as group:
            group.start_soon(self._claim_tasks, group)
            group.start_soon(self._keep_time)
            group.start_soon(release_ended_takeovers, ctx)
            group.start_soon(self._limit_stop, group.cancel_scope)
            await self.stop_asked.wait()
            while self.runs:
                self._run_ended.clear()
                await self._run_ended.wait()
            with ctx.clock.move_on_after(BUSY_TIMEOUT):
                await transactions.record(ctx, heartbeat.beat)
            group.cancel_scope.cancel()

    def stop(self, drain: bool = False) -> None:
        self._ctx.runtime.draining = True
        self.stop_asked.set()
        if not drain:
            self._forced.set()
            for run in self.runs.values():
                run.interrupt(STOPPED)

    async def cancel(self, task_id: int) -> Task:
        """Cancels a task for a person. Its run is told first, so that this works even while the database is locked."""
        if run := self.runs.get(task_id):
            run.interrupt(CANCELLED)
        return await transactions.commit(self._ctx, waiting_work.cancel_task, task_id)

    async def _claim_tasks(self, group: TaskGroup) -> None:
        """Makes a claim pass whenever a task may have become able to start, and starts a run for each claim."""
        ctx = self._ctx
        while True:
            try:
                config_edits.refresh(ctx)
                for claim in await transactions.record(ctx, claiming.claim) if claiming.is_worth_a_pass(ctx) else ():
                    run = self.runs[claim.task.id] = Run(ctx, self.server_env, claim)
                    group.start_soon(self._perform, run)
            except Exception:
                log.exception("A claim failed")
            self._claimable.clear()  # the pass saw every commit so far, and its own frees nothing
            await self._claimable.wait()

    async def _perform(self, run: Run) -> None:
        try:
            await pipeline.perform(run)
        except Exception:
            log.exception("The end of %s was not recorded; the next start settles it", run.env.task_id)
        finally:
            del self.runs[run.task.id]
            self._run_ended.set()

    def _on_task(self, event: TaskMoved | TaskUpdated) -> None:
        if event.status is TaskStatus.CANCELLED and isinstance(event, TaskMoved) and event.task_id in self.runs:
            self.runs[event.task_id].interrupt(CANCELLED)
        elif event.status not in (TaskStatus.DISPATCHED, TaskStatus.RUNNING):
            self._claimable.set()
            if event.status is TaskStatus.DEFERRED:
                self._deadline_moved.set()

    def _on_comment(self, event: CommentAdded) -> None:
        if event.task_id is None:
            for run in self.runs.values():
                if run.task.issue_id == event.issue_id:
                    run.steering.wake()

    async def _keep_time(self) -> None:
        ctx = self._ctx
        while True:
            self._deadline_moved.clear()
            try:
                with ctx.clock.move_on_after(heartbeat.seconds_to_next_beat(ctx)) as wait:
                    await self._deadline_moved.wait()
                if wait.cancel_called:
                    ctx.clock.awake_for()  # it notices a sleep only when it is asked
                    config_edits.refresh(ctx)
                    await transactions.record(ctx, heartbeat.beat)
                    self._claimable.set()  # a new day renews budgets
            except Exception:
                log.exception("A heartbeat failed")
                await ctx.clock.sleep(ctx.limits.heartbeat)

    async def _limit_stop(self, scope: anyio.CancelScope) -> None:
        """Gives up on a stop that a locked database or an unkillable process holds up. The next start settles it."""
        await self._forced.wait()
        await self._ctx.clock.sleep(self._ctx.limits.kill_grace + BUSY_TIMEOUT)
        scope.cancel()
