"""Tells when the engine has nothing left to do, and moves the clock from one deadline to the next."""

import asyncio
import time
from collections.abc import Callable, Iterator
from inspect import iscoroutine

import anyio

from multica_local.app import Engine
from multica_local.config.autopilots import USUAL_DEBOUNCE
from multica_local.config.real_paths import real_folder
from multica_local.model.enums import FiringStatus, Trigger
from multica_local.model.errors import Problem
from multica_local.model.events import Event
from multica_local.model.ids import TASK
from multica_local.model.merge_queue import MergeState
from multica_local.process import helpers
from multica_local.store import autopilots, candidates, merge_queue, queue, tasks, watched_files
from multica_local.testing.clock import MovedClock
from multica_local.testing.rest import LOOK_EVERY, wait_for_rest
from multica_local.testing.servers import PATIENCE
from multica_local.testing.trials.script_driver import ROUNDING, ScriptDriver
from multica_local.triggers.watch import scanning, watches
from multica_local.workspaces import dev_servers

TOOL_LAG = 0.4  # a real tool prints what it was sent, and saves its session, a moment later
OVERSHOOT = 0.001
MOST_RUNS = 100


class IdleWaiter:
    """Waits for the engine to be idle, and advances the clock. Its methods run on the engine's event loop."""

    def __init__(self, engine: Engine, clock: MovedClock, driver: ScriptDriver, real: frozenset[str]) -> None:
        self._engine, self._ctx, self._clock, self._driver, self._real = engine, engine.ctx, clock, driver, real
        self._last_commit = time.monotonic()
        self._runs_at_rest = len(driver.script_runs)
        self._waited_for: set[tuple[str, int, int]] = set()
        engine.ctx.events.subscribe(Event, self._on_commit)

    async def wait_until_idle(self) -> None:
        """Returns once the engine is idle.

        It skips the engine's own short waits: a watch's debounce, and a retry's delay.
        """
        self._last_commit = time.monotonic()
        while True:
            if len(self._driver.script_runs) - self._runs_at_rest > MOST_RUNS:
                raise Problem(f"The agents have started each other {MOST_RUNS} times, and do not come to rest.")
            if time.monotonic() - self._last_commit > PATIENCE:
                raise Problem(
                    f"Nothing has happened for {PATIENCE} s.", hint="For a slow command, use a step's `takes`."
                )
            if not await self._stays_idle():
                await anyio.sleep(LOOK_EVERY)
            elif debounce := max(self._pending_watch_delays(), default=0):
                await self._pass_debounce(debounce)
            elif self._awaits_retry():
                self._skip(self._to_next_deadline())
            else:
                self._runs_at_rest = len(self._driver.script_runs)
                return

    async def advance(self, seconds: float) -> None:
        until = self._clock.skipped + seconds
        while (rest := until - self._clock.skipped) > ROUNDING:
            self._skip(min(rest, self._to_next_deadline()))
            await self.wait_until_idle()

    def _on_commit(self, _: Event) -> None:
        self._last_commit = time.monotonic()

    def _skip(self, seconds: float) -> None:
        self._clock.advance(seconds)
        self._driver.wake()

    def _to_next_deadline(self) -> float:
        now = self._clock.monotonic()
        alarms = (max(alarm.deadline - now, 0) + OVERSHOOT for alarm in self._clock.alarms)
        return min((*alarms, *filter(None, map(self._driver.rest_of_pause, self._driver.script_runs.values()))))

    async def _stays_idle(self) -> bool:
        since = self._last_commit
        if self._has_busy_run() or self._is_discarding() or self._is_merging():
            return False
        await wait_for_rest(self._clock, PATIENCE)
        if self._has_busy_run() or self._last_commit != since:
            return False
        script_runs = (self._driver.script_runs[TASK.show(task_id)] for task_id in self._engine.dispatcher.runs)
        steps = {(it.task_id, it.number, it.played) for it in script_runs if it.agent in self._real}
        if fresh := steps - self._waited_for:
            await anyio.sleep(TOOL_LAG)
            self._waited_for |= fresh
        serving = {each.mark for each in dev_servers.live(self._ctx) if not each.ending}
        return not fresh and set(helpers.marks(self._ctx.db.path)) <= serving

    def _has_busy_run(self) -> bool:
        driver, runs = self._driver, self._engine.dispatcher.runs
        playing = ((run, driver.script_runs[TASK.show(key)]) for key, run in runs.items())
        return any(
            run.over
            or not driver.rest_of_pause(script_run)
            or (script_run.steered and run.steering.interrupts)
            or (script_run.steps[script_run.played - 1].run and run.steering.awaits_receipt)
            for run, script_run in playing
        )

    def _is_discarding(self) -> bool:
        """Whether a closed issue's candidates are being discarded, which no request waits for."""
        db = self._ctx.db
        return any(not tasks.active_of_issue(db, each.issue_id) for each in candidates.left_on_closed_issues(db))

    def _is_merging(self) -> bool:
        """Whether a lane of the merge queue is at work. In one that has to wait, an entry's `news` says why."""
        entries = merge_queue.active(self._ctx.db)
        held = {entry.lane for entry in entries if entry.state is MergeState.WAITING and entry.news}
        return any(entry.lane not in held for entry in entries)

    def _awaits_retry(self) -> bool:
        soon = queue.due(self._ctx.db, self._clock.now() + self._ctx.limits.retry_delay)
        return any(task.trigger is Trigger.AUTO_RETRY for task in soon)

    def _pending_watch_delays(self) -> Iterator[float]:
        """Yields the longest wait of each watch whose record differs from its files."""
        ctx = self._ctx
        for name, autopilot in ctx.config.autopilots.items():
            if (globs := autopilot.globs()) and not autopilots.first(ctx.db, name, FiringStatus.RUNNING):
                root = real_folder(ctx.config.projects[autopilot.project or ""].path)
                tree = scanning.scan(root, globs, str(ctx.home.root))
                known = {path: seen.stamp for path, seen in watched_files.files(ctx.db, name).items()}
                if not tree.stamps.items() <= known.items() or (known != tree.stamps and not tree.problem):
                    yield (autopilot.debounce or USUAL_DEBOUNCE) + watches.MAX_DEBOUNCE_EXTENSION

    async def _pass_debounce(self, longest: float) -> None:
        soon = self._clock.monotonic() + longest
        if any(alarm.deadline <= soon and _is_inside(watches.Watch.keep, alarm.owner) for alarm in self._clock.alarms):
            self._skip(self._to_next_deadline())
        else:  # the system has yet to tell it of the change
            await anyio.sleep(10 * LOOK_EVERY)


def _is_inside(function: Callable[..., object], task: asyncio.Task[object] | None) -> bool:
    awaited: object = task and task.get_coro()
    while iscoroutine(awaited):
        if awaited.cr_code is function.__code__:
            return True
        awaited = awaited.cr_await
    return False
