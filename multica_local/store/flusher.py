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
    """An executor's futures would cost as much as the flush."""

    def __init__(self, flush: Callable[[], None]) -> None:
        self._flush = flush
        self._waiters: SimpleQueue[asyncio.Future[OSError | None] | None] = SimpleQueue()
        self._thread: Thread | None = None
        self._due: asyncio.TimerHandle | None = None

    def flush(self) -> asyncio.Future[OSError | None]:
        """Done once every commit so far is on the disk, or else with the reason."""
        if self._due:
            self._due.cancel()
            self._due = None
        if not self._thread:
            self._thread = Thread(target=self._serve, daemon=True)
            self._thread.start()
        self._waiters.put(waiter := asyncio.get_running_loop().create_future())
        return waiter

    def flush_soon(self) -> None:
        """For what nobody waits on. A request that comes meanwhile does it for us."""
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
                trouble = None
                try:
                    self._flush()
                except OSError as error:
                    trouble = error
                    log.warning("Cannot flush the database: %s", error)  # the system says so once, and nobody may wait
                with suppress(RuntimeError):  # the loop has closed
                    waiters[0].get_loop().call_soon_threadsafe(_tell, waiters, trouble)
            if None in asked:
                return


def _tell(waiters: list[asyncio.Future[OSError | None]], trouble: OSError | None) -> None:
    for waiter in waiters:
        if not waiter.cancelled():
            waiter.set_result(trouble)
