"""A launched tool: its process, wired to its provider's reader."""

import errno
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from multica_local.clock import Clock
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.model.redaction import Redactor
from multica_local.process.spawn import (
    UNCONFINED,
    Command,
)
from multica_local.process.tree import ProcessTree
from multica_local.providers.base import Launch, LaunchRequest, Reader, Steer
from multica_local.runtime.run.transcript import ROW_OVERHEAD
from multica_local.wakeup import Wakeup

MOST_BACKLOG = 1 << 20
MOST_OUTPUT = 1_000_000_000  # output is activity, so no watchdog would end a tool that prints without end
PAUSE = 0.25  # after which half a streamed message is shown


class ToolProcess:
    def __init__(
        self, processes: ProcessTree, request: LaunchRequest, launch: Launch, reader: Reader, redactor: Redactor
    ) -> None:
        self.reader = reader
        self._redactor = redactor
        self._backlog = self._printed = 0
        self.activity = Wakeup()  # set by output, and by its exit
        self._overstayed = False
        environment = {**request.environment, **launch.env}
        output = partial(self._feed, reader.read)
        # The reader cuts error output short, which could split a secret. So that is redacted first.
        errors = partial(self._feed, lambda line: reader.read_error(redactor.text(line)))
        for path, server in launch.outside.items():
            processes.offer(path, server.command, partial(self._tell_of_server, server.name))
        try:
            self._child = processes.spawn(
                Command(launch.argv, request.directory, environment),
                launch.sandbox or UNCONFINED,
                output,
                errors,
                self.activity.set,
            )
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

    @property
    def is_done(self) -> bool:
        """Whether there is nothing more to wait for, though it may still have to be ended."""
        return self.has_exited or self._overstayed or bool(self.reader.refused and self.reader.resume)

    def stop_waiting(self) -> None:
        """Gives up on the exit of a tool that has given its result."""
        self._overstayed = True
        self.activity.set()

    def read_on(self) -> None:
        """Reads on, now that the reader's messages are taken. Until they are, a tool that prints without end waits."""
        if self._backlog > MOST_BACKLOG:
            self._child.set_reading(True)
        self._printed, self._backlog = self._printed + self._backlog, 0
        if self._printed > MOST_OUTPUT and not self.reader.concluded:
            cause = f"The tool's output passed the limit of {MOST_OUTPUT:,} characters, so it was ended."
            raise RunFailed(Reason.PROCESS_FAILURE, f"{cause} Have it write long output to a file.")

    async def next_activity(self, clock: Clock) -> None:
        """Waits for more output. If the tool pauses in the middle of a message, shows what there is of it."""
        with clock.move_on_after(PAUSE) if any(stream.held for stream in self.reader.streams) else nullcontext():
            await self.activity.wait()
            return
        showable = [
            stream
            for stream in self.reader.streams
            if stream.held and not self._redactor.may_end_in_secret(stream.held)
        ]
        for stream in showable:
            stream.release()
        if not showable:
            await self.activity.wait()

    def own_ending(self) -> int | None:
        """The tool's exit code; 0 if it gave its result and lingers; None if it is still at work."""
        return self._child.code if self._child.code is not None else 0 if self.reader.concluded else None

    def send(self, steer: Steer) -> bool:
        sent = self.reader.send(steer)
        self._reply()
        return sent

    def ask_to_stop(self) -> bool:
        asked = not self.has_exited and self.reader.ask_to_stop()
        self._reply()
        return asked

    def _tell_of_server(self, name: str, fault: str) -> None:
        if not self.reader.concluded:  # many a server fails when its input is closed
            fix = 'If it needs the project\'s files, give it `cwd = "."`, and it starts there, in the sandbox.'
            self.reader.notice(f"The MCP server {name} {fault}. Try its command in an empty folder. {fix}")
            self.activity.set()

    def _feed(self, read: Callable[[str], None], lines: list[str]) -> None:
        self.activity.set()
        for line in lines:
            read(line)
        self._backlog += sum(map(len, lines)) + ROW_OVERHEAD * len(lines)
        if self._backlog > MOST_BACKLOG:
            self._child.set_reading(False)
        self._reply()

    def _reply(self) -> None:
        self._child.send("".join(self.reader.outgoing), more_to_come=self.reader.in_dialogue)
        self.reader.outgoing.clear()
