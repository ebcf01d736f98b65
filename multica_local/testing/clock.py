"""A clock that runs like the real one, and can also be pushed ahead."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import time_machine

from multica_local.clock import Alarm, Clock


class MovedClock(Clock):
    """Move it from the event loop's thread."""

    def __init__(self, move_wall_time: Callable[[float], None]) -> None:
        self._move_wall_time = move_wall_time
        self.skipped = 0.0
        self.alarms: set[MovedAlarm] = set()
        super().__init__()

    def monotonic(self) -> float:
        return time.monotonic() + self.skipped

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Alarm:
        return MovedAlarm(self, self.monotonic() + seconds, callback)

    def advance(self, seconds: float) -> None:
        """Time passes with the computer awake. Each alarm that falls due rings once."""
        self._move_wall_time(seconds)
        self.skipped += seconds
        for alarm in self.alarms:
            alarm.schedule()

    def suspend(self, seconds: float) -> None:
        """The computer sleeps: only the wall time moves."""
        self._move_wall_time(seconds)


class MovedAlarm:
    def __init__(self, clock: MovedClock, deadline: float, callback: Callable[[], object]) -> None:
        self._clock, self.deadline, self._callback = clock, deadline, callback
        self.owner = asyncio.current_task()
        self._timer: asyncio.TimerHandle | None = None
        clock.alarms.add(self)
        self.schedule()

    def schedule(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self.deadline - self._clock.monotonic(), self._ring)

    def cancel(self) -> None:
        self._clock.alarms.discard(self)
        if self._timer:
            self._timer.cancel()

    def _ring(self) -> None:
        self.cancel()
        self._callback()


@contextmanager
def moved_clock(start: datetime | None = None) -> Iterator[MovedClock]:
    with time_machine.travel(start or time.time(), tick=True) as traveller:
        yield MovedClock(traveller.shift)
