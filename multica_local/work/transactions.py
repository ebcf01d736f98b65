"""Runs an operation as one transaction, and then publishes its events.

A request uses `commit`. The runtime, which has nobody to refuse, uses `record`.
"""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Concatenate, ParamSpec, TypeVar

from multica_local.store.database_file import may_pass, trouble
from multica_local.work.context import Context

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate[Context, P], T]

BUSY_TIMEOUT = 5.0

log = logging.getLogger(__name__)


async def commit(ctx: Context, operation: "Operation[P, T]", /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs the operation, and waits until it is on the disk. If this raises, nothing has changed.

    So a flush that fails does not refuse the request whose work is already under way. It refuses the later ones.
    """
    if ctx.db.flusher.fault:
        await _flush_again(ctx)
    result = await _transact(ctx, lambda: operation(ctx, *args, **kwargs), BUSY_TIMEOUT)
    await ctx.db.flusher.flush()
    return result


async def record(ctx: Context, operation: "Operation[P, T]", /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs the operation, and waits out a locked database or a full disk, however long. It does not flush.

    Only a server that is starting gives up, so that `up` says why it cannot start.
    """
    patience = BUSY_TIMEOUT if ctx.runtime.recovering else inf
    return await _transact(ctx, lambda: operation(ctx, *args, **kwargs), patience)


async def dry_run(ctx: Context, operation: "Operation[P, T]", /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Gives what the operation would give, and undoes all that it wrote."""

    def undone() -> T:
        ctx.db.execute("SAVEPOINT dry_run")
        result = operation(ctx, *args, **kwargs)
        ctx.db.execute("ROLLBACK TO dry_run")
        ctx.db.events.clear()
        return result

    return await _transact(ctx, undone, BUSY_TIMEOUT)


async def _transact(ctx: Context, body: Callable[[], T], patience: float) -> T:
    deadline, pause = ctx.clock.monotonic() + patience, 0.005
    while True:
        try:
            with ctx.db.transaction(ctx.clock.now()):
                result = body()
            break
        except sqlite3.OperationalError as error:
            if not may_pass(error):
                raise
            if ctx.clock.monotonic() >= deadline:
                raise trouble("write", ctx.home.database, error) from None
            if pause == 0.16:
                log.warning("Cannot write the database (%s). Waiting for it.", error)
        await ctx.clock.sleep(pause)
        pause = min(pause * 2, 0.25)
    if ctx.db.events:
        ctx.events.publish(ctx.db.events)
    return result


async def _flush_again(ctx: Context) -> None:
    """Raises unless the disk works again. The system drops what it failed to flush, so the log is written anew."""
    flusher = ctx.db.flusher
    with suppress(sqlite3.OperationalError):
        if ctx.db.empty_log():
            flusher.fault = None
            await flusher.flush()
    if flusher.fault:
        raise trouble("flush", ctx.home.database, flusher.fault)
