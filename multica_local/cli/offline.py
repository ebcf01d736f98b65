"""For the commands that work while no server runs: the server's own routes, in this process.

Starting a real server for them could start the tasks that wait in its queue.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import anyio

from multica_local import app
from multica_local.cli.client import Client
from multica_local.config.home import Home


class OfflineClient(Client):
    def __init__(self, home: Home, stored: bool = False) -> None:
        """Serves the routes in this process. Unless `stored` is true, they get an empty database and take no lock."""
        super().__init__("", "")
        self._home, self._stored = home, stored

    @contextmanager
    def _exchange(self, method: str, target: str, payload: bytes | None) -> Iterator[tuple[int, IO[bytes]]]:
        status, answer = anyio.run(
            app.answer_offline, self._home, os.environ, method, target, payload or b"", self._stored
        )
        yield status, io.BytesIO(answer)
