"""A task group whose caller can catch its errors by their own classes."""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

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


async def side_by_side(*steps: Callable[[], Coroutine[Any, Any, object]]) -> None:
    """Runs these steps at once. The first error cancels the others, and is raised."""
    async with raising_first_error() as group:
        for step in steps:
            group.start_soon(step)
