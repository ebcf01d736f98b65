"""Alarms on the real clock."""

import asyncio
import time

import anyio

from multica_local.app import LOOP
from multica_local.clock import Clock


def test_an_alarm_does_not_count_time_that_only_the_loop_saw():
    class Sleepy(Clock):
        asleep = 0.0

        def monotonic(self):
            return time.monotonic() - self.asleep

    async def rung_after_a_sleep():
        clock, rung = Sleepy(), []
        clock.call_later(0.01, lambda: rung.append("ours"))
        clock.asleep = 3600
        await asyncio.sleep(0.02)  # the loop's later timer has now gone off
        return rung

    assert anyio.run(rung_after_a_sleep, backend_options=LOOP) == []
