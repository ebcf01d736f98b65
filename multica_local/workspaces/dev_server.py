"""One start of a project's `dev` command in a workspace: its process, its port, its output and its end."""

from math import inf

import anyio
from anyio.to_thread import run_sync

from multica_local.config.autopilots import CommandLine, argv_of
from multica_local.config.environment import secrets_in
from multica_local.git.dev_output import with_marking_umask
from multica_local.model.durations import show_duration
from multica_local.model.enums import DevStatus
from multica_local.model.errors import Problem
from multica_local.model.events import DevServerChanged
from multica_local.model.redaction import Redactor
from multica_local.model.text import how_it_ended
from multica_local.model.workspaces import Workspace
from multica_local.process import helpers, ports
from multica_local.process.child import Child
from multica_local.process.exit_cleanup import cleaned_up_afterwards
from multica_local.process.marks import new_mark
from multica_local.process.temporary import make_temporary_folder
from multica_local.process.tree import ProcessTree
from multica_local.store import workspaces
from multica_local.wakeup import Wakeup
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces.confined_commands import confinement_of
from multica_local.workspaces.environment import environment_for
from multica_local.workspaces.project_commands import Output, command_for

START_TIME = 120.0  # for which it is watched for its port. After that, only its output makes us look
OUTPUT_PAUSE = 1.0  # between two events for its output
LOOK_PAUSE = 30.0  # between two looks for a client. Linux remembers a closed connection for twice as long


class DevServer:
    def __init__(self, ctx: Context, workspace: Workspace, directory: str, line: CommandLine) -> None:
        self._ctx, self.workspace, self.directory, self._line = ctx, workspace, directory, line
        self.status, self.mark = DevStatus.STARTING, new_mark()
        self.is_confined: bool | None = None  # until that is decided
        self.port = self.given_port = ports.free_port()
        self.output = Output(Redactor(secrets_in(ctx.environ)))
        self.ending: str | None = None  # why it has ended, or is ending
        self.used_at = ctx.clock.monotonic()
        self.settled, self.ended = anyio.Event(), anyio.Event()  # it has settled once it listens or has ended
        self._scope, self._activity = anyio.CancelScope(), Wakeup()

    def end(self, why: str) -> None:
        self.ending = self.ending or why
        self._scope.cancel()

    async def serve(self) -> None:
        """Runs the command until it exits, goes unused or is ended. Nothing of it is left afterwards."""
        status = DevStatus.STOPPED
        try:
            with self._scope:
                await self._announce(self.status)
                if await self._run():
                    status = DevStatus.FAILED
        except (Problem, OSError) as problem:
            status, self.ending = DevStatus.FAILED, f"It could not start. {problem}"
        finally:
            self.status = status
            self.settled.set()
            self.ended.set()
        await self._announce(status)

    async def _run(self) -> int | None:
        """Gives its exit code, if it ended by itself."""
        ctx, environ = self._ctx, environment_for(self._ctx, self.workspace)
        argv = argv_of(self._line)
        if worktree := workspaces.worktree(ctx.db, self.workspace.id):
            await transactions.record(ctx, worktree_records.update, worktree, had_dev_server=True)
            argv = with_marking_umask(argv)
        folder, command = helpers.temporary_folder_of(self.mark), command_for(argv, self.directory, environ, self.port)
        # If we are killed, a shell ends it at once. It would otherwise go on serving until our next start.
        with cleaned_up_afterwards(folder, "_end_helper", str(self.mark)):
            async with helpers.marked(ctx.db.path, ctx.clock, self.mark) as processes:
                make_temporary_folder(folder)
                async with confinement_of(
                    ctx, [self.workspace], self.directory, environ, processes, f"{folder}/t"
                ) as confinement:
                    self.is_confined = confinement.sandbox is not None
                    # Its input stays open, since watchers such as esbuild's exit when that ends.
                    child = processes.spawn(command, confinement.policy, self._print, self._print, self._activity.set)
                    try:
                        await self._follow(child, processes)
                        code = child.code
                    finally:
                        with anyio.CancelScope(shield=True):
                            await processes.end(ctx.limits.kill_grace)
                    if code is not None:
                        advice = confinement.advice(str(self.output), environ) if code else ""
                        self.ending = f"It {how_it_ended(code)}.{advice}"
                    return code

    async def _follow(self, child: Child, processes: ProcessTree) -> None:
        """Returns when it has exited or gone unused. Once it listens, only output or that deadline wakes this."""
        clock = self._ctx.clock
        began = looked_at = clock.monotonic()
        while child.code is None:
            limit, now = self._ctx.limits.dev_idle_timeout or inf, clock.monotonic()
            is_starting = self.status is DevStatus.STARTING or self.port != self.given_port
            if is_starting or now >= min(looked_at + LOOK_PAUSE, self.used_at + limit):
                looked_at = now
                await self._look(processes)
            if (rest := self.used_at + limit - now) <= 0:
                self.ending = f"Nobody used it for {show_duration(limit)}."
                return
            # No event tells that a process has begun to listen.
            is_watched = is_starting and now - began < START_TIME
            with clock.move_on_after(min(rest, 0.05 + (now - began) / 10) if is_watched else rest) as waiting:
                await self._activity.wait()
            if not waiting.cancelled_caught:
                self._activity.clear()
                await self._announce(None)
                if self.status is DevStatus.RUNNING or not is_watched:
                    with clock.move_on_after(OUTPUT_PAUSE):
                        await child.exited.wait()
                else:
                    await clock.sleep(0.1)

    async def _look(self, processes: ProcessTree) -> None:
        """Notes the port on which it listens, which is another if it ignores `$PORT`, and whether it has a client."""
        sockets = await run_sync(ports.sockets_of, processes.find())
        port = self.given_port if self.given_port in sockets.listening else next(iter(sockets.ours), None)
        if port and (port, DevStatus.RUNNING) != (self.port, self.status):
            self.port, self.status = port, DevStatus.RUNNING
            await self._announce(self.status)
            self.settled.set()
        if self.port in sockets.connected:
            self.used_at = self._ctx.clock.monotonic()

    def _print(self, lines: list[str]) -> None:
        self.output.add(lines)
        self._activity.set()

    async def _announce(self, status: DevStatus | None) -> None:
        event = DevServerChanged(self.workspace.issue_id, self.workspace.id, status)
        await transactions.record(self._ctx, lambda ctx: ctx.db.announce(event))
