"""Puts commits on the disk, in a thread of its own. Those who wait together share one flush."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

FLUSH_WITHIN = 0.01
log = logging.getLogger(__name__)


class Flusher:
    """Flushes on request. It uses asyncio's own futures, since a pool of threads would cost as much as the flush."""

    def __init__(self, flush: Callable[[], None]) -> None:
        self.fault: OSError | None = None  # kept until someone clears it, since the system tells of it only once
        self._flush = flush
        self._waiters: SimpleQueue[asyncio.Future[None] | None] = SimpleQueue()
        self._thread: Thread | None = None
        self._due: asyncio.TimerHandle | None = None

    def flush(self) -> asyncio.Future[None]:
        """A future that is done once every commit so far is on the disk, or `fault` says why not."""
        if self._due:
            self._due.cancel()
            self._due = None
        if not self._thread:
            self._thread = Thread(target=self._serve, daemon=True)
            self._thread.start()
        self._waiters.put(waiter := asyncio.get_running_loop().create_future())
        return waiter

    def flush_soon(self) -> None:
        """Flushes shortly, for a commit that nobody waits on. A request that comes meanwhile does it sooner."""
        self._due = self._due or asyncio.get_running_loop().call_later(FLUSH_WITHIN, self.flush)

    def close(self) -> None:
        if self._due:
            self.flush()
        if self._thread:
            self._waiters.put(None)
            self._thread.join()

    def _serve(self) -> None:
        while True:
            asked = [self._waiters.get(), *(self._waiters.get() for _ in range(self._waiters.qsize()))]
            if waiters := [*filter(None, asked)]:
                try:
                    self._flush()
                except OSError as error:
                    self.fault = error
                    log.warning("Cannot flush the database: %s", error)
                with suppress(RuntimeError):  # the loop has closed
                    waiters[0].get_loop().call_soon_threadsafe(_tell, waiters)
            if None in asked:
                return


def _tell(waiters: list[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.cancelled():
            waiter.set_result(None)
