"""Tells a list which results of checks still hold, without making it wait, and reads the other folders afterwards."""

from collections.abc import Container
from weakref import WeakKeyDictionary

import anyio
from anyio.to_thread import run_sync

from multica_local.git.folder_stamps import MOST_PATHS, FolderStamps
from multica_local.store import check_results
from multica_local.wakeup import Wakeup
from multica_local.work import transactions
from multica_local.work.check_results import announce
from multica_local.work.context import Context
from multica_local.workspaces.checked_folders import CheckedFolder, folder_at

PAUSE = 1  # seconds between rounds of reading, since a folder may never come to rest


class _Backlog:
    """The folders that are to be read."""

    def __init__(self) -> None:
        self.folders: dict[str, CheckedFolder] = {}
        self.grown = Wakeup()


_backlogs = WeakKeyDictionary[Context, _Backlog]()


async def unchanged_folders(ctx: Context, but: Container[str]) -> set[str]:
    """Finds the folders with a current result whose stamps still hold. It runs no git, and waits for no reading.

    The newest come first, until `MOST_PATHS` are used up. One that may have changed is left to `refresh_for_lists`.
    """
    stamped, room = dict[CheckedFolder, FolderStamps](), MOST_PATHS
    for folder in _with_current_results(ctx):
        if folder.stamps is None or check_results.wrongly_marked(ctx.db, folder.path, folder.tree):
            _refresh_later(ctx, folder)
        elif folder.path not in but and 0 < len(folder.stamps.paths) <= room:
            stamped[folder], room = folder.stamps, room - len(folder.stamps.paths)
    same = await run_sync(lambda: {each for each in stamped if stamped[each].still_hold()}) if stamped else set()
    for folder in stamped.keys() - same:
        _refresh_later(ctx, folder)
    return {folder.path for folder in same}


async def refresh_for_lists(ctx: Context) -> None:
    """Reads each folder with a current result at the start, and later those that a list found changed."""
    for folder in _with_current_results(ctx):
        _refresh_later(ctx, folder)
    backlog = _backlogs.setdefault(ctx, _Backlog())
    while True:
        await backlog.grown.wait()
        backlog.grown.clear()
        for path in list(backlog.folders):
            await backlog.folders.pop(path).refresh(ctx)
            await transactions.record(ctx, announce, path)
        await anyio.sleep(PAUSE)


def _with_current_results(ctx: Context) -> list[CheckedFolder]:
    return [folder_at(ctx, *place) for place in check_results.folders_with_current_results(ctx.db).items()]


def _refresh_later(ctx: Context, folder: CheckedFolder) -> None:
    backlog = _backlogs.setdefault(ctx, _Backlog())
    backlog.folders[folder.path] = folder
    backlog.grown.set()
