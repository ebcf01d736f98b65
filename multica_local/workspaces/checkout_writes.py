"""Sees each write to a checkout through to its end: finished or rolled back, at once or at the next start.

After a crash, one outside fact decides which: the branch's ref for a merge, and the task's row for an undo.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import count
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from multica_local.config.atomic_files import advice_for
from multica_local.git import fast_forward
from multica_local.git.checkout_write import CheckoutWrite, Places
from multica_local.git.command import shown
from multica_local.git.layout import Layout, layout_at
from multica_local.git.repository import Repository
from multica_local.git.write_journal import FastForward, Purpose, Undo
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few
from multica_local.store import changesets as stored
from multica_local.work import changesets, transactions
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading

log = logging.getLogger(__name__)


async def advance(ctx: Context, repository: Repository, checkout: Layout, move: FastForward) -> None:
    """Moves a checked-out branch forward, with its index and files. If this raises, none of them has changed.

    It refuses to touch a file that has changes of the user's. The caller holds the checkout's lease, and must not
    shield this from cancellation: a stop rolls back a slow one, and a filter can take any time.
    """
    moved = False

    async def settle(write: CheckoutWrite, completed: bool) -> None:
        nonlocal moved
        moved = await _settle_merge(ctx, repository, checkout, write, move, completed)

    try:
        async with _writing(ctx, checkout.top, move, "merge", settle) as write:
            await fast_forward.carry_out(repository, checkout, write, move)
    except Conflict:
        if not moved:  # git can fail after it has moved the branch
            raise


def undoing(ctx: Context, top: Path, undo: Undo) -> AbstractAsyncContextManager[CheckoutWrite]:
    """Gives the write for an undo or a redo. It is rolled back unless the block records the undo."""

    async def settle(write: CheckoutWrite, completed: bool) -> None:
        await _settle_undo(ctx, write, undo)

    return _writing(ctx, top, undo, "undo" if undo.undo else "redo", settle)


@asynccontextmanager
async def _writing(
    ctx: Context,
    top: Path,
    purpose: Purpose,
    name: str,
    settle: Callable[[CheckoutWrite, bool], Awaitable[None]],
) -> AsyncIterator[CheckoutWrite]:
    """Begins a write, and settles it however the block ends. `settle` is told whether the block ran to its end."""
    folders = (ctx.home.kept / f"{purpose.issue_id}-{name}-{number}" for number in count(1))
    kept = next(folder for folder in folders if not folder.exists())
    write, completed = CheckoutWrite.of(top, Places(ctx.home.writes, kept), purpose), False
    try:
        await run_sync(write.begin)
        yield write
        completed = True
    except OSError as error:
        cause = f"Nothing was changed, because {error.filename or top} cannot be written: {error.strerror}."
        raise Conflict(cause, hint=advice_for(error)) from None
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await settle(write, completed)
            except (OSError, Conflict) as problem:
                cause = f"The {name} in {top} could not be {'cleared up' if completed else 'rolled back'}"
                log.warning("%s, which the next start tries again: %s", cause, problem)
                if not completed:
                    fix = "Mend that, and restart the server, which then does it."
                    raise Conflict(f"{cause} ({problem}).", hint=fix) from None


def interrupted(ctx: Context) -> list[Path]:
    """Lists the journals that the last server left."""
    return sorted(ctx.home.writes.glob("*.json"))


async def settle_interrupted(ctx: Context, journal: Path) -> Undo | None:
    """Finishes or rolls back a write that a crash cut short. Gives an undo that was rolled back, to be done again."""
    write = CheckoutWrite.interrupted(journal)
    purpose, checkout = write.journal.purpose, layout_at(write.top)
    if isinstance(purpose, Undo) and write.top.is_dir():
        return None if await _settle_undo(ctx, write, purpose) else purpose
    if isinstance(purpose, Undo) or checkout is None:  # it may be on a disk that is not mounted yet
        raise Conflict(f"{write.top} is gone.", hint=f"Put it back, or delete {journal}.")
    async with reading(ctx) as git:
        await _settle_merge(ctx, await Repository.open(git, checkout), checkout, write, purpose, completed=False)
    return None


async def _settle_undo(ctx: Context, write: CheckoutWrite, undo: Undo) -> bool:
    changeset = stored.of_task(ctx.db, undo.task_id)
    recorded = changeset is not None and changeset.undo_state != undo.state_before
    await _close(ctx, write, recorded, [] if recorded else await run_sync(write.roll_back))
    return recorded


async def _settle_merge(
    ctx: Context, repository: Repository, checkout: Layout, write: CheckoutWrite, move: FastForward, completed: bool
) -> bool:
    moved = completed or (bool(write.journal.steps) and await repository.has_landed(move.branch, move.new))
    await _close(ctx, write, moved, await fast_forward.settle(repository, checkout, write, move, moved))
    return moved


async def _close(ctx: Context, write: CheckoutWrite, succeeded: bool, stranded: list[str]) -> None:
    if stranded:
        message = (
            f"A write to {write.top} was cut short, and has been rolled back. These files had been changed again, so "
            f"they stay as they are: {first_few([*map(shown, stranded)])}. What they held before is in {write.kept}."
        )
        await transactions.record(ctx, changesets.add_comment, write.journal.purpose.issue_id, message)
    await run_sync(write.close, succeeded)
