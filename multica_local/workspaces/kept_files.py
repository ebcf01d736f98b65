"""Moves the files of a worktree that would otherwise be lost to the home's `kept/`, and says so on the issue."""

import shutil
import stat
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.config.home import Home
from multica_local.git import leftovers
from multica_local.git.checkout import Checkout
from multica_local.git.command import shown
from multica_local.git.scratch_repository import lstat_inside
from multica_local.model.text import first_few
from multica_local.model.workspaces import Worktree
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.workspaces.saving import extras_of


async def keep_leftovers(ctx: Context, checkout: Checkout, worktree: Worktree, only: list[str] | None = None) -> str:
    """Moves the files that no commit holds to `kept/`, and gives the comment that says so. The worktree must be saved.

    The comment comes first, or after a crash nobody would know where the files went.
    """
    if (layout := checkout.layout()) is None:
        return await keep_whole(ctx, worktree)
    paths = await leftovers.only_copies(checkout, await extras_of(ctx, checkout, worktree)) if only is None else only
    if not paths:
        return ""
    place = _free_place(ctx.home, worktree)
    message = f"Files that no commit holds are moved to {place}: {first_few([*map(shown, paths)])}."
    folders = {folder for path in paths for folder in Path(path).parents[:-1]}
    if layout.has_submodules() and any((checkout.folder / folder / ".git").is_file() for folder in folders):
        await run_sync(layout.copy_submodules, place / "submodules.git")
        message += " The commits of its submodules are in submodules.git there."
    await comment(ctx, worktree, message)
    await run_sync(_move, paths, checkout.folder, place)
    return message


async def keep_copies(ctx: Context, worktree: Worktree, paths: Sequence[str]) -> Path | None:
    """Copies those of the worktree's files that are there to `kept/`, and gives the place."""
    folder, place = ctx.home.work / worktree.folder, _free_place(ctx.home, worktree)

    def copy() -> None:
        for path in paths:
            if (found := lstat_inside(str(folder), path)) and not stat.S_ISDIR(found.st_mode):
                (place / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / path, place / path, follow_symlinks=False)

    await run_sync(copy)
    return place if place.exists() else None


async def keep_whole(ctx: Context, worktree: Worktree) -> str:
    """Moves the whole folder to `kept/`, since without git there is no telling which files are the only copy."""
    folder = ctx.home.work / worktree.folder
    if not folder.exists():
        return ""
    place = _free_place(ctx.home, worktree)
    message = await comment(
        ctx, worktree, f"Git no longer knows the worktree's folder, so that is moved whole to {place}."
    )
    await run_sync(shutil.move, folder, place)
    return message


async def comment(ctx: Context, worktree: Worktree, message: str) -> str:
    await transactions.record(ctx, worktree_records.note, worktree, message)
    return message


def _free_place(home: Home, worktree: Worktree) -> Path:
    places = (home.kept / (f"{worktree.folder}-{number}" if number > 1 else worktree.folder) for number in count(1))
    return next(place for place in places if not place.exists())


def _move(paths: Sequence[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, target / path)
