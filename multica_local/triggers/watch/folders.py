"""One watcher for all autopilots.

On Linux it watches a pruned list of folders, each without its descendants. On macOS it watches the outermost of them
with all that is under them, since FSEvents takes only a few paths, and any number of folders under each.
"""

import os
import resource
import sys
import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

from multica_local.workspaces.file_events import next_events, open_watcher

if TYPE_CHECKING:
    from watchfiles._rust_notify import RustNotify

DELETED = 3
FLOOD = 1000  # events at once. The system may have dropped others, of which watchfiles says nothing
NO_ROOM = "The system has no room for more file watches. {} Meanwhile changes are noticed more slowly."
TOO_MANY_FOLDERS = NO_ROOM.format("Raise the `fs.inotify.max_user_*` limits, or narrow the globs.")
TOO_MANY_PROJECTS = NO_ROOM.format("Raise `ulimit -n`, or watch fewer projects.")


class WatchedFolders(NamedTuple):
    folders: frozenset[str]
    on_change: Callable[[Collection[str] | None], None]
    """Gets the paths that changed, or None if any may have."""


class Folders:
    def __init__(self, group: TaskGroup) -> None:
        self._group = group
        self._by_autopilot: dict[str, WatchedFolders] = {}
        self._watched: frozenset[str] | None = frozenset()  # None when the watcher cannot be trusted
        self._rebuilding = anyio.Lock()
        self._stop, self._stopped = threading.Event(), anyio.Event()
        self._stopped.set()

    async def follow(self, name: str, watch: WatchedFolders | None) -> str | None:
        """Sets which folders an autopilot watches. Gives the reason if they cannot be watched."""
        earlier = self._by_autopilot[name].folders if name in self._by_autopilot else frozenset()
        self._by_autopilot = {key: value for key, value in (self._by_autopilot | {name: watch}).items() if value}
        async with self._rebuilding:
            named = frozenset[str]().union(*(each.folders for each in self._by_autopilot.values()))
            present = await anyio.to_thread.run_sync(lambda: frozenset(f for f in named if os.access(f, os.R_OK)))
            wanted = await anyio.to_thread.run_sync(_outermost, present) if sys.platform == "darwin" else present
            if watch and not watch.folders <= present:
                watch.on_change(None)  # one went after its scan, and no watcher will tell of that
            elif watch and wanted == self._watched and not watch.folders <= earlier:
                watch.on_change(None)  # events in a new folder were passed over until its scan had ended
            if wanted == self._watched:
                return None
            self._watched = None
            self._stop.set()
            await self._stopped.wait()
            if sys.platform == "darwin" and len(wanted) > _most_fsevents_paths():
                return TOO_MANY_PROJECTS
            try:
                if wanted:
                    watcher = await anyio.to_thread.run_sync(open_watcher, wanted, sys.platform == "darwin")
                    self._stop, self._stopped = threading.Event(), anyio.Event()
                    self._group.start_soon(self._listen, watcher, self._stop, self._stopped)
                self._watched = wanted
            except (FileNotFoundError, PermissionError):
                pass  # one went just now, and the next look leaves it out
            except (OSError, RuntimeError):
                return TOO_MANY_PROJECTS if sys.platform == "darwin" else TOO_MANY_FOLDERS
            self._report_change(None)  # what happened between two watchers was seen by neither
        return None

    async def _listen(self, watcher: "RustNotify", stop: threading.Event, stopped: anyio.Event) -> None:
        try:
            while isinstance(events := await next_events(watcher, stop), set):
                if any(kind == DELETED and path in (self._watched or ()) for kind, path in events):
                    break  # a new folder of the same name would go unwatched
                self._report_change({path for _, path in events} if len(events) < FLOOD else None)
        except (OSError, RuntimeError):
            pass  # the watcher has failed, as it does at a name that is not UTF-8
        finally:
            if not stop.is_set():
                self._watched = None
                self._report_change(None)
            stop.set()
            stopped.set()

    def _report_change(self, paths: Collection[str] | None) -> None:
        for watch in self._by_autopilot.values():
            watch.on_change(paths)


def _outermost(folders: frozenset[str]) -> frozenset[str]:
    """The folders whose events cover all the others'. Those of a volume that is mounted under one are not covered."""
    return frozenset(f for f in folders if os.path.dirname(f) not in folders or os.path.ismount(f))


def _most_fsevents_paths() -> int:
    """How many paths FSEvents can take. Past 4,096 it fails silently.

    Past a tenth of the limit on file descriptors, it closes one of ours.
    """
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 12, 4096)
