"""Tells without git that none of a folder's files has changed, come or gone."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from anyio.to_thread import run_sync

from multica_local.git.command import Git
from multica_local.git.layout import layout_at
from multica_local.git.stamps import FileStamp, folders_of, stamp_of
from multica_local.git.untracked_files import is_cache, loose_files

MOST_PATHS = 10_000  # each costs a list one `lstat`


class FolderStamps(NamedTuple):
    top: str
    paths: dict[str, FileStamp | None]  # empty if there were too many

    @classmethod
    async def take(cls, git: Git, top: Path, hidden: Path) -> "FolderStamps":
        """Stamps the files that git does not ignore, and the folders, whose stamps change when a file is added."""
        # The folders come first, so that a file which is added meanwhile is either listed or changes one of them.
        paths = await run_sync(_stamps, str(top), _folders_in(top, hidden))
        files: Iterable[str] = loose_files(top, ())
        if layout := layout_at(top):
            git = git.at(top).with_variables(GIT_DIR=layout.own, GIT_COMMON_DIR=layout.common, GIT_WORK_TREE=top)
            listed = await git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            files = {*listed, *folders_of(listed)} - paths.keys()
        paths |= await run_sync(_stamps, str(top), files)
        return cls(str(top), paths if len(paths) <= MOST_PATHS else {})

    def still_hold(self) -> bool:
        return all(_stamp(self.top, path) == stamp for path, stamp in self.paths.items())


def _folders_in(top: Path, hidden: Path) -> Iterator[str]:
    """Lists the top and the folders in it, with their slashes, less the caches, git's data and `hidden`."""
    yield ""
    for folder, inner, _ in os.walk(top):
        found = [path for name in inner if name != ".git" and (path := Path(folder, name)) != hidden]
        inner[:] = [path.name for path in found if not is_cache(path)]
        yield from (f"{Path(folder, name).relative_to(top)}/" for name in inner)


def _stamps(top: str, paths: Iterable[str]) -> dict[str, FileStamp | None]:
    return {path: _stamp(top, path) for path in islice(paths, MOST_PATHS + 1)}


def _stamp(top: str, path: str) -> FileStamp | None:
    try:
        return stamp_of(os.lstat(f"{top}/{path}"))
    except OSError:
        return None
