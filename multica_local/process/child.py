"""One child process: its input, its output as lines, and its exit.

It uses asyncio's own callbacks, and not anyio: a task per pipe and a thread per child cost as much as the spawn.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import anyio

from multica_local.process.spawn import (
    Process,
)

CHUNK = 1 << 15
LONGEST_LINE = 64 << 20
OnLines = Callable[[list[str]], None]


class WatchedProcess:
    """A process whose exit can be awaited, and whose group can be signalled until then."""

    def __init__(self, process: Process, on_exit: Callable[[], None] = lambda: None) -> None:
        self._process, self._on_exit = process, on_exit
        self.pid = process.pid
        self.exited = anyio.Event()
        self._loop = asyncio.get_running_loop()
        self._pidfd = self._watch_exit()

    @property
    def code(self) -> int | None:
        return self._process.returncode

    def signal_group(self, signal: int) -> None:
        """Signals its process group, unless it has been reaped, after which the id could be anyone's."""
        if self.code is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal)

    def close(self) -> None:
        self._close_pidfd()

    def _watch_exit(self) -> int | None:
        try:
            pidfd = os.pidfd_open(self.pid)
        except (AttributeError, OSError):
            threading.Thread(target=self._wait_in_thread, daemon=True).start()
            return None
        self._loop.add_reader(pidfd, self._reap)
        return pidfd

    def _wait_in_thread(self) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._reap)

    def _reap(self) -> None:
        self._close_pidfd()
        self._process.wait()
        self.exited.set()
        self._on_exit()

    def _close_pidfd(self) -> None:
        if self._pidfd is not None:
            self._loop.remove_reader(self._pidfd)
            os.close(self._pidfd)
            self._pidfd = None


class Child(WatchedProcess):
    """A process with pipes: it is sent text, and its output comes back as lines."""

    def __init__(self, process: Process, on_output: OnLines, on_error: OnLines, on_exit: Callable[[], None]) -> None:
        super().__init__(process, on_exit)
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._unsent, self._more_to_come = process.stdin, bytearray(), True
        self._awaits_room = False
        self._outputs = [_Lines(process.stdout, on_output), _Lines(process.stderr, on_error)]
        os.set_blocking(self._stdin.fileno(), False)

    def send(self, text: str, more_to_come: bool) -> None:
        if not self._stdin.closed:
            self._unsent += text.encode(errors="replace")
            self._more_to_come = more_to_come
            self._write()

    def set_reading(self, reading: bool) -> None:
        for output in self._outputs:
            output.set_reading(reading)

    def close(self) -> None:
        """Delivers what is left in the pipes, without waiting for whoever else may hold them open."""
        self._await_room(False)
        self._stdin.close()
        super().close()
        for output in self._outputs:
            output.drain()

    def _write(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()
            self._more_to_come = False
        self._await_room(bool(self._unsent))
        if not (self._unsent or self._more_to_come):
            self._stdin.close()

    def _await_room(self, wanted: bool) -> None:
        if wanted and not self._awaits_room:
            self._loop.add_writer(self._stdin.fileno(), self._write)
        elif self._awaits_room and not wanted:
            self._loop.remove_writer(self._stdin.fileno())
        self._awaits_room = wanted


class _Lines:
    def __init__(self, pipe: IO[bytes], deliver: OnLines) -> None:
        self._pipe = pipe
        self._deliver = deliver
        self._partial = bytearray()
        self._loop = asyncio.get_running_loop()
        os.set_blocking(pipe.fileno(), False)
        self.set_reading(True)

    def set_reading(self, reading: bool) -> None:
        if reading and not self._pipe.closed:
            self._loop.add_reader(self._pipe.fileno(), self._read)
        elif not self._pipe.closed:
            self._loop.remove_reader(self._pipe.fileno())

    def drain(self) -> None:
        for _ in range((1 << 20) // CHUNK):  # the most that a pipe can be made to hold
            if self._pipe.closed or not self._read():
                break
        self._end()

    def _read(self) -> bool:
        try:
            chunk = os.read(self._pipe.fileno(), CHUNK)
        except BlockingIOError:
            return False
        if not chunk:
            self._end()
            return False
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._partial += whole
            self._flush()
        self._partial += rest
        if len(self._partial) >= LONGEST_LINE:  # in pieces, so that an endless line counts toward the output's limit
            self._flush()
        return True

    def _flush(self) -> None:
        text, self._partial = self._partial.decode(errors="replace"), bytearray()
        self._deliver([line.removesuffix("\r") for line in text.split("\n")])

    def _end(self) -> None:
        if not self._pipe.closed:
            self.set_reading(False)
            self._pipe.close()
            if self._partial:
                self._flush()
