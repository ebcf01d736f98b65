"""A clock that runs like the real one, and can also be pushed ahead."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import time_machine

from multica_local.clock import Alarm, Clock


class MovedClock(Clock):
    """A clock that a test can push ahead. Move it from the event loop's thread."""

    def __init__(self, move_wall_time: Callable[[float], None]) -> None:
        self._move_wall_time = move_wall_time
        self.skipped = 0.0
        self.alarms: set[MovedAlarm] = set()
        self.open_limits = 0  # blocks that are `within` a limit now
        super().__init__()

    def monotonic(self) -> float:
        return time.monotonic() + self.skipped

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Alarm:
        return MovedAlarm(self, seconds, callback)

    @contextmanager
    def within(self, limit: float, overdue: Callable[[str], Exception]) -> Iterator[None]:
        self.open_limits += 1
        try:
            with super().within(limit, overdue):
                yield
        finally:
            self.open_limits -= 1

    def has_due_alarm(self) -> bool:
        return any(alarm.deadline <= self.monotonic() for alarm in self.alarms)

    def advance(self, seconds: float) -> None:
        """Lets time pass with the computer awake. Each alarm that falls due rings once."""
        self._move_wall_time(seconds)
        self.skipped += seconds
        for alarm in self.alarms:
            alarm.set_again()

    def suspend(self, seconds: float) -> None:
        """Lets the computer sleep: only the wall time moves."""
        self._move_wall_time(seconds)


class MovedAlarm(Alarm):
    def __init__(self, clock: MovedClock, seconds: float, callback: Callable[[], object]) -> None:
        super().__init__(clock, seconds, callback)
        self.owner, self._alarms = asyncio.current_task(), clock.alarms
        self._alarms.add(self)

    def cancel(self) -> None:
        self._alarms.discard(self)
        super().cancel()


@contextmanager
def moved_clock(start: datetime | None = None) -> Iterator[MovedClock]:
    with time_machine.travel(start or time.time(), tick=True) as traveller:
        yield MovedClock(traveller.shift)
