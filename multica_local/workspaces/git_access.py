"""Gives a workspace's operations their git: marked, limited in time, under a lease, and with folders to work in."""

import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio

from multica_local.config.atomic_files import advice_for
from multica_local.config.home import Home
from multica_local.git.command import Git
from multica_local.git.scratch_repository import ScratchRepository
from multica_local.model.enums import LeasePurpose
from multica_local.model.errors import Conflict, Unavailable
from multica_local.model.events import LeaseChanged
from multica_local.model.workspaces import Lease
from multica_local.process.capture import GRACE
from multica_local.process.helpers import folder_of_marks, marked
from multica_local.process.marks import new_mark
from multica_local.process.temporary import remove_folder
from multica_local.process.tree import ProcessTree
from multica_local.work import leases, transactions
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context

_registering = WeakKeyDictionary[Context, anyio.Lock]()


def registering(ctx: Context) -> anyio.Lock:
    """The lock around `git worktree add`, which fails if it meets another's half-written entry."""
    return _registering.setdefault(ctx, anyio.Lock())


def git_for(ctx: Context, mark: int) -> Git:
    """Gives a git that no run can have replaced through PATH."""
    return Git.of(mark, outside_environment(ctx), folder_of_marks(ctx.db.path))


def within_limit(ctx: Context) -> AbstractContextManager[None]:
    def overdue(limit: str) -> Unavailable:
        return Unavailable(f"Git did not finish within {limit}.", hint="Try again, or raise `dispatch_timeout`.")

    return ctx.clock.within(ctx.limits.dispatch_timeout, overdue)


@asynccontextmanager
async def leased(
    ctx: Context, purpose: LeasePurpose, issue_id: str, lock: str, task_id: int | None = None
) -> AsyncIterator[Git]:
    """Holds a directory for a block that runs git, and that must end within the limit."""
    async with holding(ctx, purpose, issue_id, lock, task_id) as git:
        with limited(ctx):
            yield git


@asynccontextmanager
async def holding(
    ctx: Context, purpose: LeasePurpose, issue_id: str, lock: str, task_id: int | None = None
) -> AsyncIterator[Git]:
    """Holds a directory, so that no run starts in it. After a crash, the lease tells the next start what to finish."""
    lease = Lease(new_mark(), purpose, issue_id, task_id, lock)
    try:
        await _acquire(ctx, lease)
        yield git_for(ctx, lease.mark)
    finally:
        with anyio.CancelScope(shield=True):
            await ProcessTree(lease.mark, ctx.clock).end(GRACE)
            await transactions.record(ctx, leases.release, lease)


@asynccontextmanager
async def reading(ctx: Context) -> AsyncIterator[Git]:
    """Gives git to a caller that only reads, and so holds no directory."""
    async with marked(ctx.db.path, ctx.clock, mark := new_mark()):
        with limited(ctx):
            yield git_for(ctx, mark)


@asynccontextmanager
async def scratch_folder(home: Home) -> AsyncIterator[Path]:
    home.snapshots.mkdir(exist_ok=True)
    folder = tempfile.mkdtemp(dir=home.snapshots)
    try:
        yield Path(folder)
    finally:
        with anyio.CancelScope(shield=True):
            await remove_folder(folder)


@asynccontextmanager
async def scratch_repository(
    home: Home, git: Git, an_id: str, stores: Iterable[Path]
) -> AsyncIterator[ScratchRepository]:
    """A repository that reads these object folders, and whose ids are as long as `an_id`."""
    async with scratch_folder(home) as folder:
        yield ScratchRepository(git, folder, len(an_id), stores).lay_out()


async def _acquire(ctx: Context, lease: Lease) -> None:
    with ctx.events.listening(LeaseChanged) as changed:
        while not await transactions.commit(ctx, leases.take, lease):
            await changed.wait()
            changed.clear()
            if ctx.events.closed:
                raise Unavailable("The server is stopping.", hint="Start it, and try again.")


@contextmanager
def limited(ctx: Context) -> Iterator[None]:
    """Limits the time of a block that runs git, and reports a file's fault as a `Conflict`."""
    try:
        with within_limit(ctx):
            yield
    except OSError as error:
        place = error.filename or ctx.home.root  # a failed write names no file
        raise Conflict(f"{place}: {error.strerror or error}.", hint=advice_for(error)) from None
