"""Gives the `git` layer its processes. Each is marked, so a crash leaves none running."""

import asyncio
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial

import anyio

from multica_local.config.atomic_files import FREE_SPACE
from multica_local.git.command import Finished, Git
from multica_local.model.errors import Unavailable
from multica_local.process.marks import marks_for
from multica_local.work.context import Context

GRACE = 1.0  # for git to take its lock files away
_waiters = ThreadPoolExecutor(256, "git")  # of their own, so that a slow git holds up no other work


def git_for(ctx: Context, mark: int) -> Git:
    return Git.of(partial(_spawn, mark), ctx.environ)


def within_limit(ctx: Context) -> AbstractContextManager[None]:
    words = "Git did not finish within {}. Try again, or raise `dispatch_timeout`."
    return ctx.clock.within(ctx.limits.dispatch_timeout, lambda limit: Unavailable(words.format(limit)))


async def _spawn(
    mark: int, argv: Sequence[str], directory: str, environment: Mapping[str, str], stdin: bytes, limit: int
) -> Finished:
    """Only its output is a pipe. So it never waits for us, and can finish a step that our crash falls into."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        process = marks_for(mark).spawn(
            argv, directory, environment, stdin=given, stdout=subprocess.PIPE, stderr=errors
        )
        reading = asyncio.get_running_loop().run_in_executor(_waiters, _read, process, limit)
        try:
            output = await asyncio.shield(reading)
        finally:
            with anyio.CancelScope(shield=True):
                for number in (signal.SIGTERM, signal.SIGKILL):
                    if not reading.done():
                        _signal(process, number)
                        await asyncio.wait([reading], timeout=GRACE)
        errors.seek(0)
        said = errors.read(1 << 20).decode(errors="replace")
        if process.returncode and not said and not os.fstatvfs(errors.fileno()).f_bavail:
            said = FREE_SPACE  # git had no room even to say so
        return Finished(process.returncode, output, said)


def _read(process: "subprocess.Popen[bytes]", limit: int) -> bytes:
    assert process.stdout
    output = bytearray()
    with process:  # closes the pipe, which ends a process that has more to say, and waits
        while len(output) < limit and (chunk := os.read(process.stdout.fileno(), 1 << 16)):
            output += chunk
    return bytes(output)


def _signal(process: "subprocess.Popen[bytes]", number: int) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
