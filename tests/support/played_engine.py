"""The real operations, transactions and dispatcher on a clock that stands still, with runs that a test plays."""

import logging
import tempfile
from contextlib import ExitStack
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest.mock import patch

import anyio
import tomlkit
import uvloop

from multica_local.config.home import Home
from multica_local.runtime import pipeline, recovery
from multica_local.runtime.dispatcher import Dispatcher
from multica_local.runtime.pending_firings import start_pending_firings
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.store import run_locks
from multica_local.store.database import Database
from multica_local.testing.clock import MovedClock
from multica_local.testing.rest import wait_for_rest
from multica_local.testing.servers import PATIENCE
from multica_local.work import run_records, transactions
from multica_local.work.context import Context
from multica_local.work.settings import Settings

ENVIRON = {"HOME": "/nobody"}


class StillClock(MovedClock):
    def __init__(self):
        super().__init__(lambda seconds: None)

    def monotonic(self):
        return self.skipped

    def now(self):
        return 1e9 + self.skipped


class PlayedEngine:
    """Its loop turns only inside a call, which returns once the engine is at rest."""

    def __init__(self):
        self._stack = ExitStack()
        self.root = Path(self._stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.home, self.clock, self._loop = Home(self.root / "home"), StillClock(), uvloop.new_event_loop()
        self.home.root.mkdir()
        self.db = Database(self.home.database)
        self._stack.callback(self._loop.close)
        self._stack.callback(self.db.close)
        self._stack.enter_context(patch.object(pipeline, "perform", self._wait_to_be_ended))
        self._errors = BufferingHandler(1000)
        self._errors.setLevel(logging.ERROR)
        logging.root.addHandler(self._errors)
        self._stack.callback(logging.root.removeHandler, self._errors)
        self._ended = {}

    def up(self, config, on_commit):
        """Starts a server, which first settles what the last one left."""
        self.home.config.write_text(tomlkit.dumps(config))
        self.ctx = Context(self.home, self.db, Settings(self.home.config, ENVIRON, {}), self.clock, ENVIRON)
        publish = self.ctx.events.publish
        self.ctx.events.publish = lambda events: (on_commit(events), publish(events))
        self.commit(recovery.settle, run_locks.current(self.db))
        self._serving = self._loop.create_task(self._serve())
        self.advance(0)

    def crash(self):
        async def crash():
            self._group.cancel_scope.cancel()
            await self._serving

        self._loop.run_until_complete(crash())

    def close(self):
        with self._stack:
            self.crash()

    def commit(self, operation, *args):
        return self._run(transactions.commit(self.ctx, operation, *args))

    def record(self, operation, *args):
        return self._run(transactions.record(self.ctx, operation, *args))

    def cancel(self, task_id):
        return self._run(self.dispatcher.cancel(task_id))

    def end(self, task_id, outcome, report=None):
        async def end():
            task = await transactions.record(self.ctx, run_records.end, task_id, outcome, report)
            self._ended.pop(task_id).set()
            return task

        return self._run(end())

    def advance(self, seconds):
        async def advance():
            self.clock.advance(seconds)

        self._run(advance())

    def _run(self, step):
        async def run():
            try:
                return await step
            finally:
                await wait_for_rest(self.clock, PATIENCE)

        result = self._loop.run_until_complete(run())
        assert not [logging.Formatter().format(record) for record in self._errors.buffer]
        return result

    async def _serve(self):
        self.dispatcher = Dispatcher(self.ctx, ServerEnv(self.home, self.home.config, ENVIRON, ""))
        async with anyio.create_task_group() as self._group:
            self._group.start_soon(self.dispatcher.serve)
            self._group.start_soon(start_pending_firings, self.ctx)

    async def _wait_to_be_ended(self, run):
        self._ended[run.task.id] = anyio.Event()
        await self._ended[run.task.id].wait()
