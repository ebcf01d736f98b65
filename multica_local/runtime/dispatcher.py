"""Starts a run for each claim, and keeps the one timer. Both sleep until a commit concerns them."""

import asyncio
import logging
from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from multica_local.model.ids import TASK
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Task
from multica_local.model.words import Status
from multica_local.runtime.jobs import Site
from multica_local.runtime.review.takeover import keep_takeovers
from multica_local.runtime.runner import Run
from multica_local.store.database import Change
from multica_local.work import claiming, configuring, finishing, presence
from multica_local.work.context import BUSY_TIMEOUT, Context

CANCELLED = Outcome(Reason.CANCELLED, finishing.CANCELLED_BY_A_PERSON)
STOPPED = Outcome(Reason.RUNTIME_OFFLINE, "The server was stopped during this run.")
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, ctx: Context, site: Site) -> None:
        self.site = site
        self.runs: dict[int, Run] = {}
        self._ctx = ctx
        self._claimable = asyncio.Event()
        self._deadline_moved = asyncio.Event()
        self.stop_asked = asyncio.Event()
        self._idle = asyncio.Event()
        self._forced = asyncio.Event()
        ctx.listeners.append(self._on_commit)

    async def serve(self) -> None:
        """Returns once `stop` has taken effect."""
        ctx = self._ctx
        async with anyio.create_task_group() as group:
            group.start_soon(self._dispatch, group)
            group.start_soon(self._keep_time)
            group.start_soon(keep_takeovers, ctx)
            group.start_soon(self._limit_stop, group.cancel_scope)
            await self.stop_asked.wait()
            while self.runs:
                self._idle.clear()
                await self._idle.wait()
            with ctx.clock.move_on_after(BUSY_TIMEOUT):
                await ctx.record(presence.beat)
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
        return await self._ctx.commit(finishing.cancel, task_id)

    def _on_commit(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.kind in ("runtime", "config", "limit") or change.status == Status.DEFERRED:
                self._deadline_moved.set()
                self._claimable.set()
            elif change.kind == "lease":
                self._claimable.set()
            elif change.kind in ("task", "task_updated") and change.status not in (
                Status.DISPATCHED,
                Status.RUNNING,
            ):
                self._claimable.set()
                if change.status == Status.CANCELLED and change.task_id in self.runs:
                    self.runs[change.task_id].interrupt(CANCELLED)

    async def _dispatch(self, group: TaskGroup) -> None:
        while True:
            self._claimable.clear()
            try:
                configuring.refresh(self._ctx)
                claims = await self._ctx.record(claiming.claim) if claiming.is_worth_a_pass(self._ctx) else []
                for claim in claims:
                    run = self.runs[claim.task.id] = Run(self._ctx, self.site, claim)
                    group.start_soon(self._perform, run)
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
                with ctx.clock.move_on_after(presence.seconds_to_next_beat(ctx)) as wait:
                    await self._deadline_moved.wait()
                if wait.cancel_called:
                    ctx.clock.awake_for()
                    configuring.refresh(ctx)
                    await ctx.record(presence.beat)
                    self._claimable.set()  # a new day renews budgets
            except Exception:
                log.exception("A heartbeat failed")
                await ctx.clock.sleep(ctx.limits.heartbeat)

    async def _limit_stop(self, scope: anyio.CancelScope) -> None:
        """A locked database or an unkillable process must not keep us up. The holds stay for the next start."""
        await self._forced.wait()
        await self._ctx.clock.sleep(self._ctx.limits.kill_grace + BUSY_TIMEOUT)
        scope.cancel()
