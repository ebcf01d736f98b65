"""Sees each write to a checkout through to its end: finished or rolled back, at once or at the next start."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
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
from multica_local.git.write_journal import FastForward, Purpose
from multica_local.model.errors import Conflict
from multica_local.model.text import first_few
from multica_local.work import changesets, transactions
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading

log = logging.getLogger(__name__)


async def advance(ctx: Context, repository: Repository, checkout: Layout, move: FastForward) -> None:
    """Moves a checked-out branch forward, with its index and files. If this raises, none of them has changed.

    It refuses to touch a file that has changes of the user's. The caller holds the checkout's lease.
    """

    async def settle(write: CheckoutWrite, completed: bool) -> None:
        await _settle_merge(ctx, repository, checkout, write, move, completed)

    async with writing(ctx, checkout, move, "merge", settle) as write:
        await fast_forward.carry_out(repository, checkout, write, move)


@asynccontextmanager
async def writing(
    ctx: Context,
    checkout: Layout,
    purpose: Purpose,
    name: str,
    settle: Callable[[CheckoutWrite, bool], Awaitable[None]],
) -> AsyncIterator[CheckoutWrite]:
    """Begins a write, and settles it however the block ends. `settle` is told whether the block ran to its end."""
    folders = (ctx.home.kept / f"{purpose.issue_id}-{name}-{number}" for number in count(1))
    kept = next(folder for folder in folders if not folder.exists())
    write, completed = CheckoutWrite.of(checkout, Places(ctx.home.writes, kept), purpose), False
    try:
        await run_sync(write.begin)
        yield write
        completed = True
    except OSError as error:
        cause = f"Nothing was changed, because {error.filename or checkout.top} cannot be written: {error.strerror}."
        raise Conflict(cause, hint=advice_for(error)) from None
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await settle(write, completed)
            except (OSError, Conflict) as problem:
                cause = f"The {name} in {checkout.top} could not be {'cleared up' if completed else 'rolled back'}"
                log.warning("%s, which the next start tries again: %s", cause, problem)
                if not completed:
                    fix = "Mend that, and restart the server, which then does it."
                    raise Conflict(f"{cause} ({problem}).", hint=fix) from None


def interrupted(ctx: Context) -> list[Path]:
    """Lists the journals that the last server left."""
    return sorted(ctx.home.writes.glob("*.json"))


async def settle_interrupted(ctx: Context, journal: Path) -> None:
    write = CheckoutWrite.interrupted(journal)
    if (checkout := layout_at(write.top)) is None:  # it may be on a disk that is not mounted yet
        raise Conflict(f"{write.top} is gone.", hint=f"Put it back, or delete {journal}.")
    async with reading(ctx) as git:
        repository = await Repository.open(git, checkout)
        await _settle_merge(ctx, repository, checkout, write, write.journal.purpose, completed=False)


async def _settle_merge(
    ctx: Context, repository: Repository, checkout: Layout, write: CheckoutWrite, move: FastForward, completed: bool
) -> None:
    moved = completed or (bool(write.journal.steps) and await fast_forward.has_moved(repository, move))
    await _close(ctx, write, moved, await fast_forward.settle(repository, checkout, write, move, moved))


async def _close(ctx: Context, write: CheckoutWrite, succeeded: bool, stranded: list[str]) -> None:
    if stranded:
        news = (
            f"A write to {write.top} was cut short, and has been rolled back. These files had been changed again, so "
            f"they stay as they are: {first_few([*map(shown, stranded)])}. What they held before is in {write.kept}."
        )
        await transactions.record(ctx, changesets.tell, write.journal.purpose.issue_id, news)
    await run_sync(write.close, succeeded)
