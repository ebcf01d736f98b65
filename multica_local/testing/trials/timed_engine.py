"""A trial's engine and its clock: time passes, the server stops and starts, and each step is noted."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from multica_local.app import Engine
from multica_local.model.durations import Duration, show_duration
from multica_local.model.enums import ACTIVE, TaskStatus
from multica_local.model.errors import Invalid
from multica_local.model.events import TaskMoved
from multica_local.model.ids import TASK
from multica_local.model.validation import convert
from multica_local.store import events, tasks
from multica_local.testing.trials.harness import Harness
from multica_local.testing.trials.idle import IdleWaiter
from multica_local.testing.trials.timeline import timeline

# Hours can pass in one jump only if no heartbeat falls between. `crash` records the one that matters.
NO_HEARTBEAT = "3650d"


class TimedEngine:
    """Runs the harness's server on a clock that a test moves, and keeps the timeline of what was done to it."""

    def __init__(self, harness: Harness) -> None:
        self.server = harness.server
        self._harness = harness
        self._actions: dict[int, list[tuple[float, str]]] = {}  # by the id of the last event before them
        self._latest_event = 0
        self.server.on_start = self._follow

    def advance(self, duration: str | float) -> None:
        """Lets a duration pass, such as "2h", or seconds. All that falls due happens, in order and each at its time."""
        seconds = convert(duration, Duration) if isinstance(duration, str) else duration
        if not 0 < seconds < math.inf:
            raise Invalid(f"`advance` cannot let {duration!r} pass.", hint='Give a duration, such as "2h".')
        self._note(f"advance {show_duration(seconds)}")
        if self.server.running:
            self.server.portal.call(self._idle_waiter.advance, seconds)
        else:
            self._harness.clock.advance(seconds)

    def crash(self) -> None:
        """Ends the server without letting it record anything. Time can pass and files change before `restart`."""
        self._note("crash")
        self.server.crash()
        self._harness.driver.end(*self._harness.driver.script_runs)

    def restart(self) -> None:
        """Starts the server, and first stops it if it is running."""
        if self.server.running:
            self._note("stop")
            self.server.down()
        if self._actions:
            self._note("restart")
        self.server.up(heartbeat=NO_HEARTBEAT)
        self.run_until_idle()

    def run_until_idle(self) -> None:
        """Waits until the engine is idle. Use it after a request of your own to `server`."""
        if self.server.running:
            self.server.portal.call(self._idle_waiter.wait_until_idle)

    def timeline(self) -> list[str]:
        if not self.server.running:
            return []
        return self.server.portal.call(timeline, self.server.engine.ctx.db, self._actions)

    @contextmanager
    def _action(self, what: str) -> Iterator[None]:
        """Notes an action in the timeline, and after the block waits until the engine is idle."""
        self._note(what)
        yield
        self.run_until_idle()

    def _note(self, what: str) -> None:
        if self.server.running:
            self._latest_event = self.server.portal.call(events.last_id, self.server.engine.ctx.db)
        self._actions.setdefault(self._latest_event, []).append((self._harness.clock.now(), f"* {what}"))

    def _follow(self, engine: Engine) -> None:
        """Starts and ends each task's script as the engine moves the task."""
        harness = self._harness

        def on_move(event: TaskMoved) -> None:
            task_id = TASK.show(event.task_id)
            if event.status is TaskStatus.DISPATCHED:
                harness.driver.start_run(task_id, tasks.get(engine.ctx.db, event.task_id).agent)
            elif event.status not in ACTIVE:
                harness.driver.end(task_id)

        engine.ctx.events.subscribe(TaskMoved, on_move)
        self._idle_waiter = IdleWaiter(engine, harness.clock, harness.driver, frozenset(harness.models))
