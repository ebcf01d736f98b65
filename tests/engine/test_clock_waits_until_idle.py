"""The harness's waits. Moving the test clock returns only once all that follows from it has happened."""

import shutil
import threading
import time

import anyio
import anyio.lowlevel
import anyio.to_thread
import pytest

from multica_local.app import LOOP
from multica_local.model.errors import Problem
from multica_local.testing.clock import moved_clock
from multica_local.testing.rest import wait_for_rest
from tests.support.programs import program


async def turn(clock):
    await anyio.lowlevel.checkpoint()


async def child_task(clock):
    async with anyio.create_task_group() as group:
        group.start_soon(turn, clock)


async def due_alarm(clock):
    await clock.sleep(0)


async def cancellation(clock):
    with clock.move_on_after(0):
        await anyio.sleep_forever()


async def worker_thread(clock):
    await anyio.to_thread.run_sync(time.sleep, 0.001)


@pytest.mark.parametrize("step", [turn, child_task, due_alarm, cancellation, worker_thread])
def test_advancing_waits_for_a_long_chain_of_steps_and_not_for_a_later_alarm(server, step):
    done = []

    async def chain(task_status):
        task_status.started()
        await server.clock.sleep(3600)
        for number in range(300):
            await step(server.clock)
            done.append(number)
        await server.clock.sleep(3600)
        done.append("later")

    server.portal.start_task(chain)
    server.advance(3600)
    seen = list(done)
    server.advance(3600)
    assert (seen, done[300:]) == (list(range(300)), ["later"])


def test_advancing_lets_a_slow_preparation_end_and_does_not_time_it_out(stopped, puppets, repo, tmp_path):
    program(tmp_path / "bin/git", f'sleep 0.05; exec "{shutil.which("git")}" "$@"')
    server = stopped.up(idle_watchdog="0")
    issue = server.create(directory=repo)
    server.advance(10 * 3600)
    puppets.next()
    assert [task["failure_reason"] for task in server.tasks(issue)] == [None]


def test_a_wait_ends_for_a_change_that_sends_no_event(server):
    answers = iter([False, True])
    assert server.until(lambda: next(answers))


def test_a_thread_that_never_ends_is_reported():
    release = threading.Event()

    async def main(clock):
        async with anyio.create_task_group() as group:
            group.start_soon(anyio.to_thread.run_sync, release.wait)
            try:
                with pytest.raises(Problem, match="has not come to rest"):
                    await wait_for_rest(clock, 0.05)
            finally:
                release.set()

    with moved_clock() as clock:
        anyio.run(main, clock, backend_options=LOOP)
