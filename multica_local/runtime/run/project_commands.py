"""A project's `setup` and `check`: the user's own commands, run as the user, and shown in the transcript."""

import secrets
import shlex
from typing import NamedTuple

import anyio

from multica_local.config.autopilots import Command
from multica_local.config.environment import secrets_in
from multica_local.model.enums import MessageType
from multica_local.model.records import Message
from multica_local.runtime.run.launch_request import RunEnv
from multica_local.runtime.run.recorder import Recorder
from multica_local.runtime.run.transcript import Redactor
from multica_local.runtime.user_commands import run_command
from multica_local.work.context import Context

HEAD, TAIL = 4000, 12_000


class Result(NamedTuple):
    command: str
    passed: bool
    output: str  # its start, its end, and how it ended


class _Output:
    def __init__(self, scrub: Redactor) -> None:
        self._scrub = scrub
        self._head = self._tail = ""
        self._length = 0

    def add(self, lines: list[str]) -> None:
        text = self._scrub.text("\n".join(lines)) + "\n"
        room = HEAD - len(self._head)
        self._head, self._tail = self._head + text[:room], (self._tail + text[room:])[-TAIL:]
        self._length += len(text)

    def __str__(self) -> str:
        clipped = self._length - len(self._head) - len(self._tail)
        return self._head + (f"\n[clipped {clipped:,} characters]\n" if clipped else "") + self._tail


class ProjectCommands(NamedTuple):
    ctx: Context
    run_env: RunEnv
    recorder: Recorder
    scrub: Redactor

    async def run(self, name: str, command: Command, limit: float) -> Result:
        ctx, run_env = self.ctx, self.run_env
        self.scrub.learn(secrets_in(ctx.environ))
        line = command if isinstance(command, str) else shlex.join(command)
        call_id, output, ending = f"{name}-{secrets.token_hex(4)}", _Output(self.scrub), "was stopped"
        self.recorder.show(Message(MessageType.TOOL_USE, tool=name, call_id=call_id, input={"command": line}))
        await self.recorder.flush()
        code = None
        try:
            code, ending = await run_command(
                ctx, run_env.processes, command, run_env.directory, {"PWD": run_env.directory}, "", output.add, limit
            )
        finally:
            with anyio.CancelScope(shield=True):
                await run_env.processes.end(ctx.limits.kill_grace)
            text = f"{output}[{name} {ending}]"
            result = Message(MessageType.TOOL_RESULT, tool=name, call_id=call_id, output=text, failed=code != 0)
            self.recorder.show(result)
        return Result(line, code == 0, text)
