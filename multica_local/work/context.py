"""What every operation works with, and the one way that they commit."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import Concatenate, ParamSpec, TypeVar

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.config.schema import Config, Limits
from multica_local.model.errors import Problem
from multica_local.store.database import Change, Database
from multica_local.store.database_file import is_locked_out, may_pass, trouble
from multica_local.store.disk_use import DiskMeter
from multica_local.work.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate["Context", P], T]
Outbox = list[Callable[[], object]]

BUSY_TIMEOUT = 5.0
log = logging.getLogger(__name__)


class Context:
    def __init__(self, home: Home, db: Database, settings: Settings, clock: Clock, environ: Mapping[str, str]) -> None:
        self.home = home
        self.db = db
        self.settings = settings
        self.clock = clock
        self.environ = environ
        self.disk = DiskMeter(home)
        self.listeners: list[Callable[[Sequence[Change]], None]] = []
        # A commit costs more than most writes. So each also carries what runs have yet to record, and a claim pass.
        self.outboxes: list[Outbox] = []
        self.before_commit: Callable[[Sequence[Change]], None] | None = None
        self.banner: str | None = None  # a line that every page shows
        self.draining = False
        self.closed = False
        self.last_beat = clock.monotonic()
        self._waiters: dict[asyncio.Event, tuple[Sequence[str], Callable[[Change], bool] | None]] = {}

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
            earlier = len(self.db.changes)
            result = operation(self, *args, **kwargs)
            self.db.execute("ROLLBACK TO rehearsal")
            del self.db.changes[earlier:]
            return result

        return await self._transact(undone, BUSY_TIMEOUT)

    async def record(self, operation: "Operation[P, T]", *args: P.args, **kwargs: P.kwargs) -> T:
        """For the runtime: it waits out a locked database or a full disk, however long."""
        return await self._transact(lambda: operation(self, *args, **kwargs), inf)

    async def deliver(self, outbox: Outbox) -> None:
        """As `record`, for writes that another commit may carry first. It empties one of `outboxes`."""
        await self._transact(lambda: None, inf, [outbox])

    async def sync(self) -> None:
        """Waits until every commit so far is on the disk."""
        if error := await self.db.flusher.flush():
            raise trouble("flush", self.home.database, error)

    @contextmanager
    def listening(self, *kinds: str, only: Callable[[Change], bool] | None = None) -> Iterator[asyncio.Event]:
        """An event that is set by each commit with such a change (any, if no kind is named), and when we close."""
        heard = asyncio.Event()
        self._waiters[heard] = kinds, only
        try:
            yield heard
        finally:
            del self._waiters[heard]

    def notify(self, changes: Sequence[Change]) -> None:
        for listener in self.listeners:
            listener(changes)
        news = {change.kind for change in changes}
        for heard, (kinds, only) in self._waiters.items():
            if self.closed or not kinds or (not news.isdisjoint(kinds) and (not only or any(map(only, changes)))):
                heard.set()

    def close(self) -> None:
        self.closed = True
        self.notify([])

    async def _transact(self, body: Callable[[], T], patience: float, own: Sequence[Outbox] = ()) -> T:
        deadline = self.clock.monotonic() + patience
        pause, alone = 0.005, False
        while True:
            try:
                result = self._write(body, own, None) if alone else self._write(body, self.outboxes, self.before_commit)
                break
            except Exception as error:
                is_own = alone or (isinstance(error, Problem) and not any(self.outboxes))
                if not (is_own or is_locked_out(error)):
                    alone = True  # what it carried may be at fault, or too large for the disk
                    continue
                if not may_pass(error):
                    raise
                if self.clock.monotonic() >= deadline:
                    raise trouble("write", self.home.database, error) from None
                if pause == 0.16:
                    log.warning("Cannot write the database (%s). Waiting for it.", error)
            await self.clock.sleep(pause)
            pause = min(pause * 2, 0.25)
        if self.db.changes:
            self.notify(self.db.changes)
        return result

    def _write(
        self, body: Callable[[], T], outboxes: Sequence[Outbox], last: Callable[[Sequence[Change]], None] | None
    ) -> T:
        with self.db.transaction(self.clock.now()):
            for outbox in outboxes:
                for write in outbox:
                    write()
            result = body()
            if last:
                last(self.db.changes)
        for outbox in outboxes:
            outbox.clear()
        return result
