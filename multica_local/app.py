"""Puts the parts together: one process for one home.

The code uses anyio, on uvloop. Only a child's pipes, alarms, the flush and uvicorn use asyncio directly, where a task
or a pool of threads would cost as much as the work.
"""

import json
import logging
import os
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import anyio

from multica_local.clock import Clock
from multica_local.config.atomic_files import replace_file
from multica_local.config.environment import user_environment
from multica_local.config.home import Home
from multica_local.model.errors import Invalid
from multica_local.runtime.dispatcher import Dispatcher
from multica_local.runtime.evals.clean_up import remove_ended_cases
from multica_local.runtime.merge_queue import run_merge_queue
from multica_local.runtime.notifier import notify
from multica_local.runtime.pending_firings import start_pending_firings
from multica_local.runtime.pull_requests import follow_pull_requests
from multica_local.runtime.recovery import recover
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.server import http
from multica_local.server.application import application
from multica_local.server.version_check import same_version
from multica_local.store.database import Database
from multica_local.triggers.cron import fire_schedules
from multica_local.triggers.watch.watches import run_watches
from multica_local.upkeep.home_lock import locked_home, refuse_emptied_database, refuse_second_server
from multica_local.upkeep.restore_swap import finish_interrupted_restore
from multica_local.upkeep.sleep_inhibitor import keep_awake
from multica_local.work.context import Context
from multica_local.work.settings import Settings
from multica_local.workspaces.dev_servers import serve_dev_servers
from multica_local.workspaces.listed_checks import refresh_for_lists
from multica_local.workspaces.remove import remove_when_due
from multica_local.workspaces.standings import compare_when_asked
from multica_local.workspaces.unpicked import discard_unpicked

LOOP = {"use_uvloop": True}  # anyio's options for the loop that an engine runs on
log = logging.getLogger(__name__)
logging.raiseExceptions = False  # or on a full disk, each line of the log would print a traceback


class Options(NamedTuple):
    home: Home
    environ: Mapping[str, str]
    config: Path | None = None
    port: int | None = None
    limits: Mapping[str, str] = {}
    banner: str | None = None  # a line that every page shows


class Engine(NamedTuple):
    ctx: Context
    dispatcher: Dispatcher
    lock: int

    async def serve(self) -> None:
        """Fires triggers and runs tasks, until the dispatcher is told to stop."""
        async with anyio.create_task_group() as group:
            group.start_soon(self._supervise, notify)
            group.start_soon(self._supervise, keep_awake)
            group.start_soon(self._supervise, run_merge_queue)
            group.start_soon(self._supervise, remove_when_due)
            group.start_soon(self._supervise, discard_unpicked)
            group.start_soon(self._supervise, remove_ended_cases)
            group.start_soon(self._supervise, refresh_for_lists)
            group.start_soon(self._supervise, compare_when_asked)
            group.start_soon(self._supervise, serve_dev_servers)
            group.start_soon(self._fire_until_stop)
            await self.dispatcher.serve()
            group.cancel_scope.cancel()

    async def _fire_until_stop(self) -> None:
        async with anyio.create_task_group() as group:
            for trigger in (fire_schedules, run_watches, start_pending_firings, follow_pull_requests):
                group.start_soon(self._supervise, trigger)
            await self.dispatcher.stop_asked.wait()
            group.cancel_scope.cancel()

    async def _supervise(self, duty: Callable[[Context], Awaitable[None]]) -> None:
        """Runs a duty, and starts it again after a fault, which must not take the runs down with it."""
        while True:
            try:
                await duty(self.ctx)
            except Exception:
                log.exception("%s failed, and starts again", duty.__name__)
            await self.ctx.clock.sleep(self.ctx.limits.heartbeat)


@asynccontextmanager
async def engine(options: Options, clock: Clock) -> AsyncIterator[Engine]:
    """Gives an engine that has recovered and answers requests. Tasks start once the caller awaits `serve()`."""
    home = options.home
    with ExitStack() as stack:
        refuse_second_server(home)
        finish_interrupted_restore(home)
        if options.config and not options.config.exists():
            raise Invalid(f"{options.config} does not exist.", hint="Create it, or leave out --config.")
        settings = Settings(options.config or home.config, options.environ, options.limits)
        listener = stack.enter_context(http.listen(options.port))
        lock = stack.enter_context(locked_home(home, options.config))
        refuse_emptied_database(home)
        db = stack.enter_context(closing(Database(home.database)))
        ctx = Context(home, db, settings, clock, user_environment(options.environ))
        url = ctx.runtime.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        dispatcher = Dispatcher(ctx, ServerEnv(home, settings.path, ctx.environ, url))
        await recover(ctx)
        async with http.serving(same_version(application(ctx, dispatcher, _token(home), options.banner)), listener):
            replace_file(home.last_config, str(options.config or ""))
            replace_file(home.server, json.dumps({"url": url, "pid": os.getpid()}))
            try:
                yield Engine(ctx, dispatcher, lock)
            finally:
                home.server.unlink(missing_ok=True)
                ctx.events.close()


async def answer_offline(
    home: Home,
    environ: Mapping[str, str],
    method: str,
    target: str,
    body: bytes,
    stored: bool,
    on_part: Callable[[bytes], None] | None = None,
) -> tuple[int, bytes]:
    """Answers one request, with the home's `stored` work or none. Nothing listens, and nothing is dispatched."""
    if method != "GET":
        home.check_ours()
    finish_interrupted_restore(home)
    with ExitStack() as stack:
        if stored:
            stack.enter_context(locked_home(home))
            refuse_emptied_database(home)
        path = home.database if stored else Path(stack.enter_context(tempfile.TemporaryDirectory()), "empty.db")
        ctx = stack.enter_context(offline_context(home, environ, Database(path), needs_config=not stored))
        dispatcher = Dispatcher(ctx, ServerEnv(home, home.config, ctx.environ, f"http://127.0.0.1:{http.USUAL_PORT}"))
        return await http.call_directly(
            application(ctx, dispatcher, "offline"), "offline", method, target, body, on_part
        )


@contextmanager
def offline_context(home: Home, environ: Mapping[str, str], db: Database, needs_config: bool) -> Iterator[Context]:
    """Gives a context for work that needs no server, and closes the database afterwards."""
    with closing(db):
        try:
            settings = Settings(home.config, environ, {})
        except Invalid:
            if needs_config:
                raise
            settings = Settings(Path(os.devnull), environ, {})  # a typing error must not lock the user's data in
        yield Context(home, db, settings, Clock(), user_environment(environ))


def _token(home: Home) -> str:
    token = home.token.read_text(errors="replace").strip() if home.token.exists() else ""
    if not token:
        token = "ml_" + secrets.token_urlsafe(32)
        replace_file(home.token, token)
    return token
