"""For the commands that work while no server runs: the server's own routes, in this process.

Starting a real server for them could start the tasks that wait in its queue.
"""

import io
import json
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import anyio

from multica_local import app
from multica_local.cli.client import Client, Json
from multica_local.config.home import Home
from multica_local.model.errors import Problem


class OfflineClient(Client):
    def __init__(self, home: Home, stored: bool = False) -> None:
        """Serves the routes in this process. Unless `stored` is true, they get an empty database and take no lock."""
        super().__init__("", "")
        self._home, self._stored = home, stored

    def stream(self, *path: str, body: Json, on_event: Callable[[Json], None]) -> None:
        """A stop signal cancels the route, as a client's leaving would. KeyboardInterrupt follows its clean-up."""
        target, payload = "/".join(("/api", *path)), json.dumps(body, ensure_ascii=False).encode(errors="replace")

        def take(part: bytes) -> None:
            for event in self._events_in(io.BytesIO(part)):
                on_event(event)

        async def answer() -> tuple[int, bytes] | Problem | None:
            with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
                async with anyio.create_task_group() as group:

                    async def stop_at_signal() -> None:
                        await anext(signals)
                        group.cancel_scope.cancel()

                    group.start_soon(stop_at_signal)
                    try:
                        return await app.answer_offline(
                            self._home, os.environ, "POST", target, payload, self._stored, take
                        )
                    except Problem as problem:  # raised from here, it would be wrapped in a group
                        return problem
                    finally:
                        group.cancel_scope.cancel()
            return None

        answered = anyio.run(answer)
        if not isinstance(answered, tuple):
            raise answered or KeyboardInterrupt
        self._accepted(answered[0], io.BytesIO(answered[1]))

    @contextmanager
    def _exchange(self, method: str, target: str, payload: bytes | None) -> Iterator[tuple[int, IO[bytes]]]:
        status, answer = anyio.run(
            app.answer_offline, self._home, os.environ, method, target, payload or b"", self._stored
        )
        yield status, io.BytesIO(answer)
