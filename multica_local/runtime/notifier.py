"""Gives each new inbox item to the user's `notify` command."""

import logging

import anyio
import msgspec
from msgspec.structs import replace

from multica_local.model.events import (
    InboxItemAdded,
)
from multica_local.model.local_times import with_local_times
from multica_local.model.records import InboxItem
from multica_local.runtime.user_commands import run_user_command
from multica_local.store import inbox
from multica_local.work import transactions
from multica_local.work.context import Context
from multica_local.work.inbox import item_view

AT_ONCE = 4
STALE = 3600.0
"""An older item was written while there was no command, or long before a restart."""

log = logging.getLogger(__name__)


async def notify(ctx: Context) -> None:
    slots = anyio.Semaphore(AT_ONCE)

    async def deliver(item: InboxItem) -> None:
        try:
            text = msgspec.json.encode(item_view(ctx, replace(item, body=with_local_times(item.body)))).decode() + "\n"
            command = ctx.config.inbox.notify
            if command and (fault := await run_user_command(ctx, command, None, {}, text)):
                log.warning("The `notify` command %s", fault.text)
        finally:
            slots.release()

    with ctx.events.listening(InboxItemAdded) as wakeup:
        async with anyio.create_task_group() as group:
            since = ctx.clock.now() - STALE
            while True:
                wakeup.clear()
                if not ctx.config.inbox.notify:
                    since = ctx.clock.now()
                for item in inbox.unnotified(ctx.db, since) if ctx.config.inbox.notify else ():
                    await slots.acquire()
                    await transactions.record(ctx, lambda ctx, item_id: inbox.set_notified(ctx.db, item_id), item.id)
                    group.start_soon(deliver, item)
                await wakeup.wait()
