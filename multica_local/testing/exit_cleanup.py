"""Clears up after a test or a demo that was killed, and so could not do it itself."""

from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

import anyio

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.model.errors import Problem
from multica_local.process import exit_cleanup, helper_marks
from multica_local.process.tree import ProcessTree
from multica_local.runtime.run.launch_files import remove_scratch
from multica_local.store import run_locks, spares
from multica_local.store.database import Database

PREFIX = "multica-scripted-"
HOME = "home"
GRACE = 1.0


def cleaned_up_afterwards(root: Path) -> AbstractContextManager[object]:
    """Ends what the home in `root` has started, and removes `root`, if it outlasts the block or this process."""
    return exit_cleanup.swept_afterwards(str(root), "_sweep", str(root))


def clean_up(root: str) -> None:
    if Path(root).name.startswith(PREFIX):
        anyio.run(_clean_up, Path(root))


async def _clean_up(root: Path) -> None:
    with suppress(Problem), closing(Database(Home(root / HOME).database, snapshot=True)) as db:
        held = run_locks.current(db)
        for mark in (*helper_marks.marks(db.path), *(hold.mark for hold in held)):
            await ProcessTree(mark, Clock()).end(GRACE)
        for scratch in (*spares.current(db), *(hold.scratch for hold in held)):
            await remove_scratch(scratch)
    await remove_scratch(str(root))
