"""Runs a project's `setup` and `check`: the user's own commands, shown in a transcript as tool calls."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import anyio

from multica_local.config.autopilots import CommandLine, argv_of, as_typed
from multica_local.config.environment import secrets_in
from multica_local.model.enums import MessageType
from multica_local.model.records import Message
from multica_local.model.redaction import Redactor
from multica_local.model.workspaces import Workspace
from multica_local.process.ports import free_port
from multica_local.process.spawn import Command
from multica_local.process.time_limit import Ending, run_timed
from multica_local.process.tree import ProcessTree
from multica_local.store import issues
from multica_local.work.context import Context
from multica_local.work.directories import depth_in, project_of
from multica_local.workspaces.confined_commands import Confinement, confinement_of

HEAD, TAIL = 4000, 12_000


class CommandResult(NamedTuple):
    command: str
    passed: bool
    output: str  # its start, its end, and how it ended

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.output}"


class ProjectCommands(NamedTuple):
    ctx: Context
    directory: str
    environ: Mapping[str, str]
    processes: ProcessTree
    redactor: Redactor
    show: Callable[[Message], None]
    flush: Callable[[], Awaitable[None]]  # stores what has been shown
    work: Sequence[Workspace]  # whose changes the directory holds. If a confined run made any, the command is confined

    async def run(self, name: str, line: CommandLine, limit: float) -> CommandResult:
        """Runs the command, and ends all that it leaves running."""
        async with confinement_of(self.ctx, self.work, self.directory, self.environ, self.processes) as confinement:
            return await self.run_in(confinement, name, line, limit)

    async def run_in(self, confinement: Confinement, name: str, line: CommandLine, limit: float) -> CommandResult:
        ctx = self.ctx
        self.redactor.learn(secrets_in(ctx.environ))
        typed = as_typed(line)
        command = command_for(line, self.directory, self.environ, free_port())
        call_id, output, ending = f"{name}-{secrets.token_hex(4)}", Output(self.redactor), Ending(None, "was stopped")
        self.show(Message(MessageType.TOOL_USE, tool=name, call_id=call_id, input={"command": typed}))
        await self.flush()
        try:
            ending = await run_timed(self.processes, command, confinement.policy, "", output.add, ctx.clock, limit)
        finally:
            with anyio.CancelScope(shield=True):
                await self.processes.end(ctx.limits.kill_grace)
            text = f"{output}[{name} {ending.in_words}]"
            text += confinement.advice(text, self.environ) if ending.code else ""
            self.show(
                Message(MessageType.TOOL_RESULT, tool=name, call_id=call_id, output=text, failed=ending.code != 0)
            )
        return CommandResult(typed, ending.code == 0, text)


def command_for(line: CommandLine, directory: str, environ: Mapping[str, str], port: int) -> Command:
    return Command(argv_of(line), directory, {**environ, "PWD": directory, "PORT": str(port)})


def project_folder(ctx: Context, workspace: Workspace, directory: str) -> str:
    """The folder of the issue's project, given the issue's own directory or its counterpart in a worktree."""
    issue = issues.find(ctx.db, workspace.issue_id) if ctx.config.projects and workspace.directory else None
    project = issue and project_of(ctx.config, issue.project, workspace.directory)
    depth = depth_in(project, workspace.directory or "") if project else None
    return str(Path(directory).parents[depth - 1]) if depth else directory


class Output:
    """The start and the end of what a command prints."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._head = self._tail = ""
        self._length = 0

    def add(self, lines: list[str]) -> None:
        text = self._redactor.text("\n".join(lines)) + "\n"
        room = HEAD - len(self._head)
        self._head, self._tail = self._head + text[:room], (self._tail + text[room:])[-TAIL:]
        self._length += len(text)

    def __str__(self) -> str:
        clipped = self._length - len(self._head) - len(self._tail)
        return self._head + (f"\n[clipped {clipped:,} characters]\n" if clipped else "") + self._tail
