"""Waits for the system's news of changed files."""

import threading
from collections.abc import Collection
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

if TYPE_CHECKING:
    from watchfiles._rust_notify import RustNotify

STEP_MS = 200


def open_watcher(folders: Collection[str], with_descendants: bool = False) -> "RustNotify":
    """Starts watching the folders, through a private class of watchfiles.

    `watchfiles.awatch` would add the watches on the event loop, and never says when they are in place.
    """
    from watchfiles._rust_notify import RustNotify

    # The last flag would hide every failure to add a watch, and not only the denied ones that it is named for.
    return RustNotify(list(folders), False, False, 0, with_descendants, False)


async def next_events(watcher: "RustNotify", stop: threading.Event) -> object:
    """Gives a set of changes, or something else once `stop` is set."""
    own = anyio.CapacityLimiter(1)  # it waits for as long as it lives, and is no work of the shared pool
    return await anyio.to_thread.run_sync(watcher.watch, 1, STEP_MS, 0, stop, abandon_on_cancel=True, limiter=own)
