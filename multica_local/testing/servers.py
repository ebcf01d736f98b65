"""The real engine on a home of its own, driven through its API."""

import json
import os
import selectors
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any, Self, TypeVar

import anyio.from_thread
import tomlkit
from anyio.abc import TaskStatus

from multica_local import app
from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.model.errors import Problem
from multica_local.testing.clock import MovedClock
from multica_local.testing.rest import wait_for_limited_steps, wait_for_rest
from multica_local.work import heartbeat, transactions

T = TypeVar("T")
PATIENCE = int(os.environ.get("MULTICA_TEST_PATIENCE", 240))


class Server:
    """Calls a server's API. A path that does not start with a slash is under `/api`."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.home = Home(root)
        self.environ = environ
        self.running = False

    def configure(self, path: Path | None = None, **tables: object) -> None:
        self.home.root.mkdir(exist_ok=True)
        draft = self.home.root / "draft"
        draft.write_text(tomlkit.dumps(tables), "utf-8")
        draft.replace(path or self.home.config)

    @property
    def url(self) -> str:
        return str(json.loads(self.home.server.read_text())["url"])

    def request(self, *args: Any, **kwargs: Any) -> tuple[int, Any]:
        with self._response(*args, **kwargs) as response:
            return response.status, json.loads(response.read() or "null")

    def call(self, *args: Any, **kwargs: Any) -> Any:
        status, answer = self.request(*args, **kwargs)
        if status >= 300:
            raise Problem.from_json(answer)
        return answer

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def post(self, path: str, **body: object) -> Any:
        return self.call("POST", path, body)

    @contextmanager
    def events(self, path: str = "events", **kwargs: Any) -> Iterator[Iterator[Any]]:
        def frames(response: HTTPResponse) -> Iterator[Any]:
            frame = {}
            for line in response:
                name, _, value = line.decode().rstrip("\n").partition(": ")
                frame[name] = value
                if not name and "data" in frame:
                    yield {"id": int(frame["id"]), **json.loads(frame["data"])}
                    frame = {}

        with self._response("GET", path, **kwargs) as response:
            if response.status != 200:
                raise Problem.from_json(json.load(response))
            yield frames(response)

    def until(self, condition: Callable[[], T]) -> T:
        """Waits until the condition holds. It checks after each commit, and each second, since files send no event."""
        with self._response("GET", "events") as stream, selectors.DefaultSelector() as selector:
            selector.register(stream, selectors.EVENT_READ)
            quiet_seconds = 0
            while not (result := condition()):
                quiet_seconds = 0 if selector.select(1) else quiet_seconds + 1
                if not quiet_seconds and not stream.read1():
                    raise ConnectionError("The server has stopped, and the condition does not hold.")
                if quiet_seconds > PATIENCE:
                    raise TimeoutError(f"Nothing has happened for {PATIENCE} s, and the condition does not hold.")
        return result

    @contextmanager
    def _response(
        self,
        method: str,
        path: str,
        body: object = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[HTTPResponse]:
        sent = {"Authorization": f"Bearer {token or self.home.token.read_text()}", **(headers or {})}
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
            connection.request(method, path if path.startswith("/") else f"/api/{path}", payload, sent)
            with connection.getresponse() as response:
                yield response


class ServerInThread(Server):
    def __init__(self, root: Path, environ: Mapping[str, str], clock: Clock) -> None:
        super().__init__(root, environ)
        self.clock = clock
        self.banner: str | None = None
        self.on_start: Callable[[app.Engine], object] = lambda engine: None

    def up(self, config: Path | None = None, **limits: str) -> Self:
        async def serve(task_status: TaskStatus[app.Engine]) -> None:
            async with app.engine(
                app.Options(self.home, self.environ, config, 0, limits, self.banner), self.clock
            ) as engine:
                self.on_start(engine)
                task_status.started(engine)
                await engine.serve()

        self.engine: app.Engine
        with ExitStack() as stack:
            self.portal = stack.enter_context(anyio.from_thread.start_blocking_portal(backend_options=app.LOOP))
            self._served, self.engine = self.portal.start_task(serve)
            self._stack, self.running = stack.pop_all(), True
        return self

    def down(self) -> None:
        self.portal.call(self.engine.dispatcher.stop)
        self.wait()

    def wait(self) -> None:
        with self._stack:
            self.running = False
            self._served.result(PATIENCE)


class MovedServer(ServerInThread):
    """A server whose clock a test can move."""

    clock: MovedClock

    @property
    def url(self) -> str:
        if not self.running:
            raise Problem("The server is down.", hint="Start it again first.")
        return super().url

    def advance(self, seconds: float, stalled: bool = False) -> None:
        """Moves the clock, and returns once the alarms that fell due have had their effect.

        It first lets the engine finish the steps that it has begun, unless one is `stalled` on purpose.
        """

        async def move() -> None:
            await (wait_for_rest if stalled else wait_for_limited_steps)(self.clock, PATIENCE)
            self.clock.advance(seconds)
            await wait_for_rest(self.clock, PATIENCE)

        self.portal.call(move)

    def suspend(self, seconds: float) -> None:
        """Moves only the wall time. While the server is down, this is how time passes."""
        if self.running:
            self.portal.call(self.clock.suspend, seconds)
        else:
            self.clock.suspend(seconds)

    def crash(self) -> None:
        """Simulates a crash.

        A thread cannot be killed, so it is stopped, and its database put back as it was at this instant.
        """

        async def freeze() -> None:
            await transactions.record(self.engine.ctx, heartbeat.beat)  # a real one is never older than a few seconds
            with closing(sqlite3.connect(self.home.database)) as live:
                live.backup(frozen)
            self.engine.dispatcher.stop()

        with closing(sqlite3.connect(":memory:", check_same_thread=False)) as frozen:
            self.portal.call(freeze)
            self.wait()
            with closing(sqlite3.connect(self.home.database)) as stopped:
                frozen.backup(stopped)
