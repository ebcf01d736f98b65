"""The helper processes of one request, such as `doctor`'s or a skill's fetch, with a temporary folder for them."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import anyio

from multica_local.config.atomic_files import advice_for
from multica_local.model.errors import Unavailable
from multica_local.process import helpers
from multica_local.process.exit_cleanup import cleaned_up_afterwards
from multica_local.process.marks import new_mark
from multica_local.process.temporary import make_temporary_folder
from multica_local.process.tree import ProcessTree
from multica_local.runtime.run.launch_request import RunEnv
from multica_local.store import confined_work
from multica_local.work.context import Context


class Helpers(NamedTuple):
    processes: ProcessTree
    temp_dir: str
    written: list[str]  # the folders that confined work has been able to write

    def run_env(self, directory: str | None = None) -> RunEnv:
        """An environment in which to try a tool: of no task, and with no token."""
        own = tempfile.mkdtemp(prefix="", dir=self.temp_dir)
        return RunEnv(
            task_id="T-0",
            token="",
            directory=directory or own,
            temp_dir=own,
            processes=self.processes,
            tool_homes="MUL-0",
            written=self.written,
        )


@asynccontextmanager
async def for_request(ctx: Context, what: str) -> AsyncIterator[Helpers]:
    """Gives helpers that last until the block ends or the server stops. `what` is what the block has then done."""
    scope, temp_dir = anyio.CancelScope(), helpers.temporary_folder_of(mark := new_mark())

    # With no server running, the mark is beside a database that no later start looks at.
    with cleaned_up_afterwards(temp_dir, "_end_helper", str(mark)):
        async with helpers.marked(ctx.db.path, ctx.clock, mark, grace=0) as processes:
            try:
                make_temporary_folder(temp_dir)
            except OSError as error:
                raise Unavailable(f"Cannot make {temp_dir}: {error.strerror}.", hint=advice_for(error)) from None
            with scope, ctx.events.on_close(scope.cancel):
                yield Helpers(processes, temp_dir, confined_work.folders(ctx.db))
                return
    raise Unavailable(f"The server stopped before it had {what}.", hint="Start it, and try again.")
