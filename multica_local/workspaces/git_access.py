"""Work with git that a person asks for, outside any run."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio

from multica_local.git.command import Git
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict, Unavailable
from multica_local.model.workspaces import Lease
from multica_local.process.helpers import marked
from multica_local.process.tree import ProcessTree
from multica_local.runtime.review.git import GRACE, git_for, within_limit
from multica_local.work import leases
from multica_local.work.claiming import new_mark
from multica_local.work.context import Context


async def _acquire(ctx: Context, lease: Lease) -> None:
    with ctx.listening("lease") as news:
        while not await ctx.commit(leases.take, lease):
            await news.wait()
            news.clear()
            if ctx.closed:
                raise Unavailable("The server is stopping. Start it, and try again.")


@asynccontextmanager
async def leased(
    ctx: Context, purpose: LeasePurpose, issue_id: int, lock: str, task_id: int | None = None
) -> AsyncIterator[Git]:
    """No run starts in the directory meanwhile. After a crash, the lease tells the next start what to finish."""
    lease = Lease(new_mark(), purpose, issue_id, task_id, lock)
    try:
        await _acquire(ctx, lease)
        with _git(ctx, lease.mark) as git:
            yield git
    finally:
        with anyio.CancelScope(shield=True):
            await ProcessTree(lease.mark, ctx.clock).end(GRACE)
            await ctx.record(leases.release, lease)


@asynccontextmanager
async def reading(ctx: Context) -> AsyncIterator[Git]:
    """It holds no directory."""
    async with marked(ctx, mark := new_mark()):
        with _git(ctx, mark) as git:
            yield git


@contextmanager
def _git(ctx: Context, mark: int) -> Iterator[Git]:
    try:
        with within_limit(ctx):
            yield git_for(ctx, mark)
    except OSError as error:
        raise Conflict(f"{error.filename}: {error.strerror or error}. Mend that, and try again.") from None
