"""`up` in the foreground: the engine, with signals, a log and a few lines for the terminal."""

import gc
import logging
import os
import resource
import signal
import sys
from collections.abc import AsyncIterator, Mapping
from logging.handlers import RotatingFileHandler
from pathlib import Path

import anyio
import anyio.to_thread
import msgspec

from multica_local import app
from multica_local.cli.browser import open_pages
from multica_local.cli.client import Client
from multica_local.cli.printing.status import print_status
from multica_local.cli.printing.terminal import plain, say, show
from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.model.enums import TaskStatus
from multica_local.model.events import TaskMoved
from multica_local.model.ids import TASK
from multica_local.server.api.runtime import status_view
from multica_local.store.disk_use import DiskMeter

YOUNG_OBJECTS = 5000  # between searches for garbage; at the usual 700, most are still in use
LEAST_DESCRIPTORS = 1024  # macOS starts us with 256. Runs inherit the limit, and `select` fails above this one
log = logging.getLogger("multica_local")


def serve(
    home: Home, config: str | None, port: int | None, limits: Mapping[str, str], detached: bool, browse: bool
) -> None:
    options = app.Options(home, dict(os.environ), Path(config) if config else None, port, limits)
    _raise_descriptor_limit()
    anyio.run(_serve, options, detached, browse, backend_options=app.LOOP)


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < LEAST_DESCRIPTORS:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < LEAST_DESCRIPTORS else LEAST_DESCRIPTORS, hard))


async def _serve(options: app.Options, detached: bool, browse: bool) -> None:
    terminal = logging.StreamHandler()
    terminal.setFormatter(_PlainFormatter("%(asctime)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[terminal])
    _log_to_file(options.home)
    with anyio.open_signal_receiver(*_stop_signals()) as signals:
        async with app.engine(options, Clock()) as engine, anyio.create_task_group() as group:
            os.dup(engine.lock)  # held to our last moment, so that `down` returns only when we are gone
            if detached:
                os.dup2(os.open(options.home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), sys.stderr.fileno())
                logging.root.removeHandler(terminal)
            else:
                _print_startup(engine)
                client = Client(engine.ctx.runtime.url, options.home.token.read_text().strip())
                await anyio.to_thread.run_sync(open_pages, client, browse)
            if detached or sys.stderr.isatty():  # a pipe that nobody reads would fill up, and halt the server
                log.setLevel(logging.INFO)
                engine.ctx.events.subscribe(TaskMoved, _log_move)
            gc.freeze()  # what start-up made lives for ever, and need not be searched for garbage
            gc.set_threshold(YOUNG_OBJECTS)
            group.start_soon(_stop_on, signals, engine)
            await engine.serve()
            group.cancel_scope.cancel()


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


async def _stop_on(signals: AsyncIterator[signal.Signals], engine: app.Engine) -> None:
    async for _ in signals:
        engine.dispatcher.stop()


def _log_to_file(home: Home) -> None:
    file = RotatingFileHandler(home.log, maxBytes=5 << 20, backupCount=2, encoding="utf-8", delay=True)
    file.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(file)


def _print_startup(engine: app.Engine) -> None:
    show(msgspec.to_builtins(status_view(engine.ctx, DiskMeter(engine.ctx.home))), print_status)
    if sys.stderr.isatty():
        say('\nIn another terminal, try: multica-local run "..."    Ctrl-C stops the server.', dim=True, err=True)


def _log_move(event: TaskMoved) -> None:
    if event.status is not TaskStatus.DISPATCHED:
        log.info("%s %s %s", event.issue_id, TASK.show(event.task_id), event.status)


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))
