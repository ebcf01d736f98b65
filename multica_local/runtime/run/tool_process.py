"""A launched tool: its process, wired to its provider's reader."""

import asyncio
import errno
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from multica_local.clock import Clock
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.tree import ProcessTree
from multica_local.providers.base import Launch, LaunchRequest, Reader
from multica_local.runtime.run.transcript import ROW_OVERHEAD, Redactor

MOST_BACKLOG = 1 << 20
MOST_OUTPUT = 1_000_000_000  # output is activity, so no watchdog would end a tool that prints without end
PAUSE = 0.25  # after which half a streamed message is shown


class ToolProcess:
    def __init__(
        self, processes: ProcessTree, request: LaunchRequest, launch: Launch, reader: Reader, scrub: Redactor
    ) -> None:
        self.reader = reader
        self._scrub = scrub
        self._backlog = self._printed = 0
        self.stirred = asyncio.Event()  # by output, or by its exit
        environment = {**request.environment, **launch.env}
        output = partial(self._feed, reader.read)
        errors = partial(self._feed, lambda line: reader.read_error(scrub.text(line)))  # before any cut splits a secret
        try:
            self._child = processes.spawn(launch.argv, request.directory, environment, output, errors, self.stirred.set)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOEXEC):
                raise
            fix = "Check the interpreter on its #! line."
            raise RunFailed(Reason.RUNTIME_MISSING_EXECUTABLE, f"{request.program}: {error.strerror}. {fix}") from None
        reader.outgoing.insert(0, launch.stdin)
        self._reply()

    @property
    def has_exited(self) -> bool:
        return self._child.exited.is_set()

    def read_on(self) -> None:
        """The reader's messages have been taken. Until they are, a tool that prints without end is made to wait."""
        if self._backlog > MOST_BACKLOG:
            self._child.set_reading(True)
        self._printed, self._backlog = self._printed + self._backlog, 0
        if self._printed > MOST_OUTPUT and not self.reader.concluded:
            cause = f"The tool's output passed the limit of {MOST_OUTPUT:,} characters, so it was ended."
            raise RunFailed(Reason.PROCESS_FAILURE, f"{cause} Have it write long output to a file.")

    async def next_news(self, clock: Clock) -> None:
        with clock.move_on_after(PAUSE) if any(stream.held for stream in self.reader.streams) else nullcontext():
            await self.stirred.wait()
            return
        showable = [
            stream for stream in self.reader.streams if stream.held and not self._scrub.may_end_in_secret(stream.held)
        ]
        for stream in showable:
            stream.release()
        if not showable:
            await self.stirred.wait()

    def own_ending(self) -> int | None:
        """Its exit code; 0 if it gave its result and lingers; None if it is still at work."""
        return self._child.code if self._child.code is not None else 0 if self.reader.concluded else None

    def ask_to_stop(self) -> bool:
        asked = not self.has_exited and self.reader.ask_to_stop()
        self._reply()
        return asked

    def _feed(self, read: Callable[[str], None], lines: list[str]) -> None:
        self.stirred.set()
        for line in lines:
            read(line)
        self._backlog += sum(map(len, lines)) + ROW_OVERHEAD * len(lines)
        if self._backlog > MOST_BACKLOG:
            self._child.set_reading(False)
        self._reply()

    def _reply(self) -> None:
        self._child.send("".join(self.reader.outgoing), more_to_come=self.reader.in_dialogue)
        self.reader.outgoing.clear()
