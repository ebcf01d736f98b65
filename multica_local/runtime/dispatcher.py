"""Starts a run for each claim, and keeps the one timer. Both sleep until a commit concerns them."""

import asyncio
import logging
from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from multica_local.model.enums import TaskStatus
from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Task
from multica_local.runtime.pipeline import Run
from multica_local.runtime.run.launch_files import remove_spares
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.runtime.takeover import release_ended_takeovers
from multica_local.store.database import Change
from multica_local.work import claiming, config_edits, heartbeat, outcomes
from multica_local.work.claiming import Claim
from multica_local.work.context import BUSY_TIMEOUT, Context

CANCELLED = Outcome(Reason.CANCELLED, outcomes.CANCELLED_BY_A_PERSON)
STOPPED = Outcome(Reason.RUNTIME_OFFLINE, "The server was stopped during this run.")
FREEING = ("task", "task_updated", "lease", "limit", "runtime", "config")
log = logging.getLogger(__name__)


def _beat(ctx: Context) -> None:
    heartbeat.beat(ctx)
    remove_spares(ctx)


class Dispatcher:
    def __init__(self, ctx: Context, server_env: ServerEnv) -> None:
        self.server_env = server_env
        self.runs: dict[int, Run] = {}
        self._ctx = ctx
        self._claimable = asyncio.Event()
        self._deadline_moved = asyncio.Event()
        self.stop_asked = asyncio.Event()
        self._idle = asyncio.Event()
        self._forced = asyncio.Event()
        self._group: TaskGroup  # while it serves
        self._claims: dict[int, Claim] = {}  # until they are committed
        self._passed_over: Sequence[Change] = ()  # those of the last transaction that had a claim pass
        ctx.listeners.append(self._on_commit)

    async def serve(self) -> None:
        """Returns once `stop` has taken effect."""
        ctx = self._ctx
        async with anyio.create_task_group() as group:
            self._group, ctx.before_commit = group, self._claim_along
            group.start_soon(self._dispatch)
            group.start_soon(self._keep_time)
            group.start_soon(release_ended_takeovers, ctx)
            group.start_soon(self._limit_stop, group.cancel_scope)
            await self.stop_asked.wait()
            while self.runs:
                self._idle.clear()
                await self._idle.wait()
            with ctx.clock.move_on_after(BUSY_TIMEOUT):
                await ctx.record(_beat)
            group.cancel_scope.cancel()

    def stop(self, drain: bool = False) -> None:
        self._ctx.draining = True
        self.stop_asked.set()
        if not drain:
            self._forced.set()
            for run in self.runs.values():
                run.interrupt(STOPPED)

    async def cancel(self, task_id: int) -> Task:
        """The tool is told first, so that this works even while the database is locked."""
        if run := self.runs.get(task_id):
            run.interrupt(CANCELLED)
        return await self._ctx.commit(outcomes.cancel, task_id)

    def _on_commit(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.kind in ("runtime", "config", "limit") or change.status == TaskStatus.DEFERRED:
                self._deadline_moved.set()
            elif change.status == TaskStatus.DISPATCHED and change.kind == "task":
                claim = self._claims.pop(change.task_id or 0)
                run = self.runs[claim.task.id] = Run(self._ctx, self.server_env, claim)
                self._group.start_soon(self._perform, run)
            elif change.status == TaskStatus.CANCELLED and change.task_id in self.runs:
                self.runs[change.task_id].interrupt(CANCELLED)
        if self._calls_for_a_pass(changes):
            self._claimable.set()

    def _calls_for_a_pass(self, changes: Sequence[Change]) -> bool:
        return changes is not self._passed_over and any(
            change.kind in FREEING and change.status not in (TaskStatus.DISPATCHED, TaskStatus.RUNNING)
            for change in changes
        )

    def _claim_along(self, changes: Sequence[Change]) -> None:
        """Not with an edit of the configuration, which has written its file and so cannot be tried again."""
        if self._calls_for_a_pass(changes) and all(change.kind != "config" for change in changes):
            config_edits.refresh(self._ctx)
            self._claim(self._ctx)

    def _claim(self, ctx: Context) -> None:
        self._claims = {claim.task.id: claim for claim in claiming.claim(ctx)}
        self._passed_over = ctx.db.changes

    async def _dispatch(self) -> None:
        """For what no commit has claimed: at the start, after a reload, and as time passes."""
        while True:
            self._claimable.clear()
            try:
                config_edits.refresh(self._ctx)
                if claiming.is_worth_a_pass(self._ctx):
                    await self._ctx.record(self._claim)
            except Exception:
                log.exception("A claim failed")
            await self._claimable.wait()

    async def _perform(self, run: Run) -> None:
        try:
            await run.perform()
        except Exception:
            log.exception("The end of %s was not recorded; the next start settles it", TASK.show(run.task.id))
        finally:
            del self.runs[run.task.id]
            self._idle.set()

    async def _keep_time(self) -> None:
        ctx = self._ctx
        while True:
            self._deadline_moved.clear()
            try:
                with ctx.clock.move_on_after(heartbeat.seconds_to_next_beat(ctx)) as wait:
                    await self._deadline_moved.wait()
                if wait.cancel_called:
                    ctx.clock.awake_for()
                    config_edits.refresh(ctx)
                    await ctx.record(_beat)
                    self._claimable.set()  # a new day renews budgets
            except Exception:
                log.exception("A heartbeat failed")
                await ctx.clock.sleep(ctx.limits.heartbeat)

    async def _limit_stop(self, scope: anyio.CancelScope) -> None:
        """A locked database or an unkillable process must not keep us up. The holds stay for the next start."""
        await self._forced.wait()
        await self._ctx.clock.sleep(self._ctx.limits.kill_grace + BUSY_TIMEOUT)
        scope.cancel()
