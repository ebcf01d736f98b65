"""Brings a source onto this computer."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import anyio.from_thread
import anyio.to_thread

from multica_local.config.skill_sources import Source
from multica_local.git.shallow_fetch import Fetch
from multica_local.model.errors import Invalid
from multica_local.process.spawn import Execute
from multica_local.skills.source_files import MAX_FILES, SizeLimit

LONGEST_SILENCE = 60.0  # of a download, in seconds


class Fetched(NamedTuple):
    source: Source
    path: Path  # of a folder or a zip
    commit: str | None = None


class Fetcher(NamedTuple):
    execute: Execute
    temp_dir: str  # its owner ends what `execute` started, and then removes it

    @asynccontextmanager
    async def fetch(self, source: Source) -> AsyncIterator[Fetched]:
        """Gives the source's files for the block. A local one is read where it is."""
        if source.kind == "path":
            yield Fetched(source, Path(source.location))
            return
        folder = Path(tempfile.mkdtemp(prefix="skill-", dir=self.temp_dir))
        if source.kind == "git":
            yield await self._check_out(source, folder)
        else:
            await anyio.to_thread.run_sync(_download, source.location, folder / "zip", abandon_on_cancel=True)
            yield Fetched(source, folder / "zip")
        await anyio.to_thread.run_sync(partial(rmtree, folder, ignore_errors=True))

    async def _check_out(self, source: Source, folder: Path) -> Fetched:
        fetch = Fetch(self.execute, source.location, folder / "git")
        commit = await fetch.commit(source.ref)
        sizes = await fetch.sizes(commit, source.folder, MAX_FILES + 1)
        SizeLimit(str(source)).count(sum(sizes), files=len(sizes))
        await fetch.check_out(commit, source.folder, folder / "files")
        return Fetched(source, folder / "files", commit)


def _download(url: str, target: Path) -> None:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    size_limit = SizeLimit(url)
    try:
        with urlopen(url, timeout=LONGEST_SILENCE) as response, target.open("wb") as file:
            while chunk := response.read1(1 << 16):
                anyio.from_thread.check_cancelled()
                size_limit.count(len(chunk), files=0)
                file.write(chunk)
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError):
            error.close()
        raise Invalid(
            f"Cannot download {url} ({error}).", hint="Check the URL, or download it and name the file."
        ) from None
