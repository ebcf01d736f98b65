"""Clears up after a test or a demo that was killed, and so could not do it itself."""

from contextlib import closing, suppress
from pathlib import Path

import anyio

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.model.errors import Problem
from multica_local.process import helpers
from multica_local.process.temporary import remove_folder
from multica_local.store import run_locks
from multica_local.store.database import Database

PREFIX = "multica-scripted-"
HOME = "home"


def clean_up(root: str) -> None:
    """Ends what the home in `root` has started, and removes `root`."""
    if Path(root).name.startswith(PREFIX):
        anyio.run(_clean_up, Path(root))


async def _clean_up(root: Path) -> None:
    with suppress(Problem), closing(Database(Home(root / HOME).database, snapshot=True)) as db:
        held = run_locks.current(db)
        await helpers.end_interrupted(db.path, Clock(), helpers.GRACE, also=[run_lock.mark for run_lock in held])
        for run_lock in held:
            await remove_folder(run_lock.temp_dir)
    await remove_folder(str(root))
