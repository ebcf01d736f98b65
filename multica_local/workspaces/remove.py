"""Removes a worktree's folder. What was written there, and is in no commit, moves to the home's `kept/`."""

import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.config.home import Home
from multica_local.git.checkout import Checkout
from multica_local.git.command import shown
from multica_local.model.text import first_few
from multica_local.model.workspaces import Worktree
from multica_local.runtime.run.launch_files import remove_scratch
from multica_local.work.context import Context
from multica_local.workspaces.save import extras_of


async def keep_leftovers(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    """Gives the news of it. The worktree must be saved."""
    if (layout := checkout.layout()) is None:
        return await keep_whole(ctx.home, worktree)
    paths = await checkout.leftovers(await extras_of(ctx, checkout, worktree))
    if not paths:
        return ""
    place = _free_place(ctx.home, worktree)
    news = f" Files that no commit holds were moved to {place}: {first_few([*map(shown, paths)])}."
    folders = {folder for path in paths for folder in Path(path).parents[:-1]}
    if layout.has_submodules() and any((checkout.folder / folder / ".git").is_file() for folder in folders):
        await run_sync(layout.copy_submodules, place / "submodules.git")
        news += " The commits of its submodules are in submodules.git there."
    await run_sync(_move, paths, checkout.folder, place)
    return news


async def keep_whole(home: Home, worktree: Worktree) -> str:
    """Without git, there is no telling which of its files are the only copy."""
    folder = home.work / worktree.name
    if not folder.exists():
        return ""
    place = _free_place(home, worktree)
    await run_sync(shutil.move, folder, place)
    return f" Git no longer knows its folder, so that was moved whole to {place}."


async def remove(checkout: Checkout) -> None:
    """Git's data goes first, so that a folder which is half gone cannot pass for a worktree with deletions."""
    for folder in (*checkout.repository.layout.data_of(checkout.folder), checkout.folder):
        await remove_scratch(str(folder))


def _free_place(home: Home, worktree: Worktree) -> Path:
    places = (home.kept / (f"{worktree.name}-{number}" if number > 1 else worktree.name) for number in count(1))
    return next(place for place in places if not place.exists())


def _move(paths: Sequence[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, target / path)
