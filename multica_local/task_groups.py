"""A task group whose caller can catch its errors by their own classes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def raising_first_error() -> AsyncIterator[TaskGroup]:
    """Opens a task group that raises its first error as it is, and not in an `ExceptionGroup`."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
