"""What every operation works with, and the one way that they commit."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import Concatenate, ParamSpec, TypeVar

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.config.schema import Config, Limits
from multica_local.store.database import Change, Database
from multica_local.store.disk import Meter
from multica_local.store.files import trouble
from multica_local.work.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate["Context", P], T]

BUSY_TIMEOUT = 5.0
FLUSH_WITHIN = 0.01
log = logging.getLogger(__name__)


class Context:
    def __init__(self, home: Home, db: Database, settings: Settings, clock: Clock, environ: Mapping[str, str]) -> None:
        self.home = home
        self.db = db
        self.settings = settings
        self.clock = clock
        self.environ = environ
        self.disk = Meter(home)
        self.listeners: list[Callable[[Sequence[Change]], None]] = []
        self.banner: str | None = None  # a line that every page shows
        self.draining = False
        self.closed = False
        self._syncing = asyncio.Lock()
        self._sync_is_due = False
        self._commits = self._synced = 0
        self.last_beat = clock.monotonic()

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def limits(self) -> Limits:
        return self.settings.config.runtime

    async def commit(self, operation: "Operation[P, T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """For a request: it is on the disk before it is acknowledged, or else it is refused."""
        result = await self.attempt(operation, *args, **kwargs)
        await self.sync()
        return result

    async def attempt(self, operation: "Operation[P, T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """For one step of a long request. The `commit` that ends it puts them all on the disk."""
        return await self._transact(lambda: operation(self, *args, **kwargs), BUSY_TIMEOUT)

    async def rehearse(self, operation: "Operation[P, T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """What an operation would give. All that it wrote is undone."""

        def undone() -> T:
            self.db.execute("SAVEPOINT rehearsal")
            result = operation(self, *args, **kwargs)
            self.db.execute("ROLLBACK TO rehearsal")
            self.db.changes.clear()
            return result

        return await self._transact(undone, BUSY_TIMEOUT)

    async def record(self, operation: "Operation[P, T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """For the runtime: it waits out a locked database or a full disk, however long."""
        return await self._transact(lambda: operation(self, *args, **kwargs), inf)

    async def sync(self) -> None:
        """Waits for the disk without halting the event loop. Those who wait together share one flush."""
        wanted = self._commits
        async with self._syncing:
            if self._synced < wanted:
                commits = self._commits
                try:
                    await asyncio.get_running_loop().run_in_executor(None, self.db.sync)
                except OSError as error:
                    raise trouble("flush", self.home.database, error) from None
                self._synced = commits

    async def sync_soon(self) -> None:
        """For what nobody waits on. It shares the flush of any request that comes meanwhile."""
        if not self._sync_is_due:
            self._sync_is_due = True
            try:
                await self.clock.sleep(FLUSH_WITHIN)
            finally:
                self._sync_is_due = False
            await self.sync()

    @contextmanager
    def listening(self, concerns: Callable[[Change], bool]) -> Iterator[asyncio.Event]:
        """An event that is set by each commit with such a change, and when the server closes."""
        heard = asyncio.Event()

        def listen(changes: Sequence[Change]) -> None:
            if self.closed or any(map(concerns, changes)):
                heard.set()

        self.listeners.append(listen)
        try:
            yield heard
        finally:
            self.listeners.remove(listen)

    def notify(self, changes: Sequence[Change]) -> None:
        for listener in self.listeners:
            listener(changes)

    def close(self) -> None:
        self.closed = True
        self.notify([])

    async def _transact(self, body: Callable[[], T], patience: float) -> T:
        deadline = self.clock.monotonic() + patience
        pause = 0.005
        while True:
            try:
                with self.db.transaction(self.clock.now()):
                    result = body()
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                    raise  # a fault in our SQL, which no wait will mend
                if self.clock.monotonic() >= deadline:
                    raise trouble("write", self.home.database, error) from None
                if pause == 0.16:
                    log.warning("Cannot write the database (%s). Waiting for it.", error)
            await self.clock.sleep(pause)
            pause = min(pause * 2, 0.25)
        self._commits += 1
        if self.db.changes:
            self.notify(self.db.changes)
        return result
