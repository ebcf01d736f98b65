"""A command that we start outside a sandbox, and the process that stands in for it inside."""

import subprocess
import sys

import anyio
import pytest

from multica_local.config.executable import own_command
from multica_local.process.outside import OutsideCommand

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux wraps a tool.")


def played(tmp_path, argv, act):
    """Gives what `act` made of the stand-in, and the faults that were told."""
    (folder := tmp_path / ("long" * 30)).mkdir()
    faults, started = [], []

    def start(**streams):
        started.append(subprocess.Popen(argv, start_new_session=True, **streams))
        return started[-1]

    def stand_in():
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*own_command(), "_outside", f"{folder}/s"], text=True, **pipes) as process:
            return act(process)

    async def serve():
        offer = OutsideCommand(f"{folder}/s", start, faults.append)
        try:
            return await anyio.to_thread.run_sync(stand_in)
        finally:
            offer.close()
            for process in started:  # its output closes a moment before it can be reaped
                process.wait()

    return anyio.run(serve), faults


@pytest.mark.parametrize(
    ("argv", "output", "fault"),
    [
        (["cat"], "Hello", None),
        (["sh", "-c", "cat; exit 3"], "Hello", "exited with code 3"),
        (["no-such-program"], "", "did not start: [Errno 2] No such file or directory: 'no-such-program'"),
    ],
)
def test_the_stand_in_ends_as_its_command_does(tmp_path, argv, output, fault):
    result, faults = played(tmp_path, argv, lambda process: (*process.communicate("Hello"), process.returncode))
    assert (result, faults) == (((output, f"The server {fault}\n", 1), [fault]) if fault else ((output, "", 0), []))


def test_a_command_that_outlives_its_input_ends_with_the_stand_in(tmp_path):
    def stop(process):
        process.stdout.readline()
        process.kill()
        return process.stdout.read()  # until the command has let go of it too

    assert played(tmp_path, ["sh", "-c", "echo; sleep 60; echo Still here"], stop) == ("", [])
