"""Waits until the event loop has done all that it can without news from outside, or more time."""

import asyncio

import anyio
import anyio.lowlevel
import anyio.to_thread

from multica_local.model.errors import Problem
from multica_local.testing.clock import MovedClock

LOOK_EVERY = 0.001


async def wait_for_rest(clock: MovedClock, patience: float) -> None:
    """Returns once no alarm is due, no other task can run, and no worker thread is busy."""
    with anyio.move_on_after(patience):
        was_at_rest = False
        while True:
            await anyio.lowlevel.checkpoint()
            if _a_task_can_run():
                was_at_rest = False
            elif clock.has_due_alarm() or anyio.to_thread.current_default_thread_limiter().borrowed_tokens:
                was_at_rest = False
                await anyio.sleep(LOOK_EVERY)
            elif was_at_rest:
                return
            else:  # a task that has just ended wakes its parent by a callback, which comes in the next turn
                was_at_rest = True
    raise Problem(
        f"The engine has not come to rest in {patience} s.", hint="Look for a task or thread that never ends."
    )


async def wait_for_limited_steps(clock: MovedClock, patience: float) -> None:
    """Returns once the loop is at rest, and no step with a time limit is under way, such as a run's preparation.

    Such a step waits for real processes, so a jump of the clock would time it out or not, by chance.
    """
    with anyio.move_on_after(patience):
        while True:
            await wait_for_rest(clock, patience)
            if not clock.open_limits:
                return
            await anyio.sleep(LOOK_EVERY)
    raise Problem(
        f"A step of the engine has not ended in {patience} s.", hint="If it is meant to hang, say `stalled=True`."
    )


def _a_task_can_run() -> bool:
    """`anyio.wait_all_tasks_blocked` reads the same private attribute, but sleeps for 0.1 s between its looks."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    awaited = (task._fut_waiter for task in others)  # type: ignore[attr-defined]
    return any(future is None or future.done() for future in awaited)
