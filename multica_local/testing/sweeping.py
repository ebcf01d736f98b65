"""Clears up after a test or a demo that was killed, and so could not do it itself."""

import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import anyio

from multica_local.clock import Clock
from multica_local.config.home import Home, own_command
from multica_local.model.errors import Problem
from multica_local.runtime.processes import Processes
from multica_local.runtime.workspace import remove_scratch
from multica_local.store import errands, holds
from multica_local.store.database import Database

PREFIX = "multica-scripted-"
HOME = "home"
GRACE = 1.0
# However we end, the system closes the pipe. Until then the sweeper costs only a shell.
WAIT_AND_SWEEP = 'read _; [ -d "$0" ] && exec "$@" _sweep "$0"'


@contextmanager
def swept_afterwards(root: Path) -> Iterator[None]:
    """If `root` outlasts the block or this process, what its home has started is ended, and it is removed."""
    argv = ["/bin/sh", "-c", WAIT_AND_SWEEP, str(root), *own_command()]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        yield


def sweep(root: str) -> None:
    if Path(root).name.startswith(PREFIX):
        anyio.run(_sweep, Path(root))


async def _sweep(root: Path) -> None:
    with suppress(Problem), closing(Database(Home(root / HOME).database, snapshot=True)) as db:
        held = holds.current(db)
        for mark in (*errands.marks(db), *(hold.mark for hold in held)):
            await Processes(mark, Clock()).end(GRACE)
        for hold in held:
            await remove_scratch(hold.scratch)
    await remove_scratch(str(root))
