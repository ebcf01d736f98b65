"""Tells the files that a dev server made in a worktree from those of a person or a run, who work there meanwhile.

The server's umask gives the group nothing, and lets others read. No usual umask does, so its files can be known by
their mode, even after a crash. One whose mode it sets itself is taken for work. Others gain nothing in a worktree,
since the home is closed to them, nor in a folder that the server makes, unless the user's own umask lets them enter.
"""

import stat

from anyio.to_thread import run_sync

from multica_local.git import index
from multica_local.git.checkout import Checkout
from multica_local.git.scratch_repository import lstat_inside


def with_marking_umask(argv: tuple[str, ...]) -> tuple[str, ...]:
    return ("/bin/sh", "-c", 'umask g=,o+r && exec "$@"', "sh", *argv)


async def files_in(checkout: Checkout) -> list[str]:
    """Lists the dev servers' files that git neither ignores nor has been given with `git add`."""
    if checkout.layout() is None:
        return []
    paths = await index.untracked(await checkout.git())

    def is_marked(path: str) -> bool:
        found = lstat_inside(str(checkout.folder), path)
        mode = found.st_mode if found else 0
        return stat.S_ISREG(mode) and mode & (stat.S_IRWXG | stat.S_IROTH) == stat.S_IROTH

    return await run_sync(lambda: [*filter(is_marked, paths)])
