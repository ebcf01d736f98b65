"""The one source of time: wall time for schedules, monotonic time for durations."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

import anyio

from multica_local.model.durations import show_duration

SHORTEST_SLEEP = 10.0
"""A smaller jump of the wall clock is a correction, not a closed lid."""
TIMER_SLACK = 0.002  # the loop counts whole milliseconds


class Alarm:
    """Calls back after a time on the monotonic clock. On macOS the loop's timers also count the computer's sleep.

    It uses asyncio's timer, since anyio would need a task for each alarm.
    """

    def __init__(self, clock: "Clock", seconds: float, callback: Callable[[], object]) -> None:
        self._clock, self.deadline, self._callback = clock, clock.monotonic() + seconds, callback
        self._timer = asyncio.get_running_loop().call_later(seconds, self._fire)

    def cancel(self) -> None:
        self._timer.cancel()

    def set_again(self) -> None:
        self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self.deadline - self._clock.monotonic(), self._fire)

    def _fire(self) -> None:
        if self.deadline - self._clock.monotonic() > TIMER_SLACK:
            self.set_again()
        else:
            self.cancel()
            self._callback()


class Clock:
    def __init__(self) -> None:
        self._lead = self.now() - self.monotonic()
        self._woke_at = -inf

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        """Seconds on a clock that stands still while the computer sleeps, on Linux and macOS alike."""
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Alarm:
        return Alarm(self, seconds, callback)

    async def sleep(self, seconds: float) -> None:
        rung = anyio.Event()
        alarm = self.call_later(seconds, rung.set)
        try:
            await rung.wait()
        finally:
            alarm.cancel()

    @contextmanager
    def move_on_after(self, seconds: float) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            alarm = self.call_later(seconds, scope.cancel)
            try:
                yield scope
            finally:
                alarm.cancel()

    @contextmanager
    def within(self, limit: float, overdue: Callable[[str], Exception]) -> Iterator[None]:
        """Raises what `overdue` makes of the limit, in words, if the block outlasts it. A limit of 0 is none."""
        with self.move_on_after(limit or inf):
            yield
            return
        raise overdue(show_duration(limit))

    def awake_for(self) -> float:
        """Seconds since the computer woke, which shows as wall time running ahead of monotonic time."""
        monotonic = self.monotonic()
        lead = self.now() - monotonic
        if lead - self._lead > SHORTEST_SLEEP:
            self._woke_at = monotonic
        self._lead = lead
        return monotonic - self._woke_at
