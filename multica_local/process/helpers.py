"""Processes outside any run, such as `when`, `notify` or a fetch. A stored mark lets the next start end them."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import anyio

from multica_local.clock import Clock
from multica_local.config.atomic_files import advice_for
from multica_local.model.errors import Unavailable
from multica_local.process import helper_marks
from multica_local.process.exit_cleanup import swept_afterwards
from multica_local.process.tree import ProcessTree
from multica_local.runtime.run.launch_files import remove_scratch
from multica_local.runtime.run.launch_request import RunEnv
from multica_local.work.claiming import new_mark, new_scratch
from multica_local.work.context import Context

GRACE = 1.0


class Errand(NamedTuple):
    processes: ProcessTree
    scratch: str

    def run_env(self, directory: str | None = None) -> RunEnv:
        """For trying a tool: of no task, and with no token."""
        own = tempfile.mkdtemp(prefix="", dir=self.scratch)
        return RunEnv("T-0", "", directory or own, own, self.processes)


@asynccontextmanager
async def for_request(ctx: Context, what: str) -> AsyncIterator[Errand]:
    """With its folder made. It lasts until the block ends or the server stops."""

    def on_change(_: object) -> None:
        if ctx.closed:
            scope.cancel()

    scratch = _scratch_of(mark := new_mark())
    # With no server running, the mark is beside a database that no later start looks at.
    with swept_afterwards(scratch, "_sweep_errand", str(mark)):
        async with marked(ctx, mark, grace=0) as processes:
            try:
                os.mkdir(scratch, 0o700)
            except OSError as error:
                raise Unavailable(f"Cannot make {scratch}: {error.strerror}. {advice_for(error)}") from None
            with anyio.CancelScope() as scope:
                ctx.listeners.append(on_change)
                try:
                    yield Errand(processes, scratch)
                    return
                finally:
                    ctx.listeners.remove(on_change)
    raise Unavailable(f"The server stopped before it had {what}. Start it, and try again.")


@asynccontextmanager
async def marked(ctx: Context, mark: int, grace: float = GRACE) -> AsyncIterator[ProcessTree]:
    """Whatever carries this mark is ended after the block, or after a crash by the next start."""
    processes = ProcessTree(mark, ctx.clock)
    with helper_marks.noted(ctx.db.path, mark):
        try:
            yield processes
        finally:
            with anyio.CancelScope(shield=True):
                await _clear(processes, mark, grace)


async def end_interrupted_errands(ctx: Context) -> None:
    async def end(mark: int) -> None:
        await _clear(ProcessTree(mark, ctx.clock), mark, ctx.limits.kill_grace)
        helper_marks.delete(ctx.db.path, mark)

    async with anyio.create_task_group() as group:
        for mark in helper_marks.marks(ctx.db.path):
            group.start_soon(end, mark)


def sweep_errand(mark: str) -> None:
    anyio.run(_clear, ProcessTree(int(mark), Clock()), int(mark), 0)


async def _clear(processes: ProcessTree, mark: int, grace: float) -> None:
    await processes.end(grace)
    await remove_scratch(_scratch_of(mark))


def _scratch_of(mark: int) -> str:
    return f"{os.path.dirname(new_scratch())}/multica-{mark:x}"
