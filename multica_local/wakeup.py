"""An event that can be cleared and waited for again, which anyio's cannot."""

import asyncio
from typing import Literal

import anyio.lowlevel


class Wakeup(asyncio.Event):
    async def wait(self) -> Literal[True]:
        """Always gives way to other tasks, as anyio's waits do, so that a loop around it can be cancelled."""
        if self.is_set():
            await anyio.lowlevel.checkpoint()
            return True
        return await super().wait()
