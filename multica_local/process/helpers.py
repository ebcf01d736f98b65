"""Helper processes: those outside any run, such as `when`, `notify` or a fetch.

Each has a mark, kept as an empty file so that it needs no write to a database that may be locked. After a crash, the
next start ends whatever still carries one.
"""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from multica_local.clock import Clock
from multica_local.config.home import HELPER_MARKS
from multica_local.process.leaders import recorded_marks
from multica_local.process.temporary import new_temporary_path, remove_folder
from multica_local.process.tree import ProcessTree

GRACE = 1.0
MARK = "[23]" + "[0-9a-f]" * 15  # nothing else, since a process that carries one is ended


def folder_of_marks(database: Path) -> Path:
    """The folder of the helpers' marks, and of every leader's record."""
    return database.parent / HELPER_MARKS


def marks(database: Path) -> list[int]:
    """The marks that are stored beside this database."""
    return [int(path.name, 16) for path in folder_of_marks(database).glob(MARK)]


def store_mark(database: Path, mark: int) -> None:
    _file(database, mark).parent.mkdir(exist_ok=True)
    _file(database, mark).touch()


def temporary_folder_of(mark: int) -> str:
    return new_temporary_path(f"{mark:x}")


@asynccontextmanager
async def marked(database: Path, clock: Clock, mark: int, grace: float = GRACE) -> AsyncIterator[ProcessTree]:
    """Ends whatever carries this mark after the block, or else lets the next start do so."""
    processes = ProcessTree(mark, clock, folder_of_marks(database))
    with suppress(OSError):  # a full disk must not refuse a diff, or `doctor`
        store_mark(database, mark)
    try:
        yield processes
    finally:
        with anyio.CancelScope(shield=True):
            await _clear(processes, mark, grace)
        _forget_mark(database, mark)


async def end_interrupted(
    database: Path, clock: Clock, grace: float, spared: Collection[int] = (), also: Collection[int] = ()
) -> None:
    """Ends what a crashed server left under the marks on record and those in `also`, but not under the `spared`."""

    async def end(mark: int) -> None:
        await _clear(ProcessTree(mark, clock, folder).after_crash(), mark, grace)
        _forget_mark(database, mark)

    folder = folder_of_marks(database)
    async with anyio.create_task_group() as group:
        for mark in {*marks(database), *recorded_marks(folder), *also}.difference(spared):
            group.start_soon(end, mark)


def end_after_exit(mark: str) -> None:
    """Ends one helper, as the exit clean-up of a command that had no server."""
    anyio.run(_clear, ProcessTree(int(mark), Clock()), int(mark), 0)


async def _clear(processes: ProcessTree, mark: int, grace: float) -> None:
    await processes.end(grace)
    await remove_folder(temporary_folder_of(mark))


def _forget_mark(database: Path, mark: int) -> None:
    with suppress(OSError):
        _file(database, mark).unlink()


def _file(database: Path, mark: int) -> Path:
    return folder_of_marks(database) / f"{mark:x}"
