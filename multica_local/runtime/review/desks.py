"""The folders in the home that git works in."""

import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from multica_local.config.home import Home
from multica_local.git.command import Git
from multica_local.git.scratch_repository import ScratchRepository
from multica_local.model.ids import label
from multica_local.runtime.run.launch_files import remove_scratch


def store_of(home: Home, issue_id: int) -> Path:
    """The git objects of an issue's diffs."""
    return home.diffs / label(issue_id)


@asynccontextmanager
async def scratch_in(home: Home) -> AsyncIterator[Path]:
    home.snapshots.mkdir(exist_ok=True)
    folder = tempfile.mkdtemp(dir=home.snapshots)
    try:
        yield Path(folder)
    finally:
        with anyio.CancelScope(shield=True):
            await remove_scratch(folder)


@asynccontextmanager
async def scratch_repository(
    home: Home, git: Git, an_id: str, stores: Iterable[Path]
) -> AsyncIterator[ScratchRepository]:
    async with scratch_in(home) as folder:
        yield ScratchRepository(git, folder, len(an_id), stores).lay_out()
