"""Discards a worktree, and removes its folder. What was written there, and is in no commit, moves to `kept/`."""

import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.config.home import Home
from multica_local.git.checkout import Checkout
from multica_local.git.command import Git, shown
from multica_local.git.layout import layout_at
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.text import first_few
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.process.temporary import remove_folder
from multica_local.store import workspaces
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.workspaces import chosen
from multica_local.workspaces.git_access import leased
from multica_local.workspaces.saving import extras_of, save
from multica_local.workspaces.worktrees import checkout_of


async def discard(ctx: Context, issue_id: str, only: Workspace | None) -> list[str]:
    """Discards one worktree of an issue, or all, even if the issue is deleted. Says what became of each."""
    worktree_records.refuse_if_active(ctx, issue_id, only.id if only else None)
    every = workspaces.worktrees_of_issue(ctx.db, issue_id)
    left = [
        each for each in every if worktree_records.is_left(ctx, each) and (not only or each.workspace_id == only.id)
    ]
    news = []
    for listed in left or [worktree_records.to_review(ctx, only or chosen(ctx, issue_id, None))]:  # which says why not
        async with leased(ctx, LeasePurpose.DISCARD, issue_id, own_lock(ctx.home, listed.folder)) as git:
            worktree = workspaces.worktree(ctx.db, listed.workspace_id)  # it may have waited for a merge
            if worktree and worktree_records.is_left(ctx, worktree):
                news.append(await _discard(ctx, git, worktree))
    return news


async def _discard(ctx: Context, git: Git, worktree: Worktree) -> str:
    """Removes the folder. The branch stays, unless it holds nothing."""
    news = f"Discarded the worktree {worktree.folder}."
    if layout_at(worktree.checkout) is None:
        news += await keep_whole(ctx.home, worktree)
        await transactions.commit(ctx, worktree_records.discarded, worktree, news)
        return news
    checkout = await checkout_of(ctx, git, worktree)
    if checkout.layout() or not checkout.folder.exists():
        worktree = await save(ctx, checkout, worktree)
    empty = worktree.head == worktree.base
    news += "" if empty else f" Its work stays on `{worktree.branch}`, which `git branch -D` deletes."
    news += await keep_leftovers(ctx, checkout, worktree)
    await transactions.commit(ctx, worktree_records.discarded, worktree, news)
    await remove(checkout)
    if empty:
        await checkout.repository.delete_branch(worktree.branch, worktree.head)
    return news


async def finish_discard(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Finishes a removal that a crash cut short. A merged folder that is still whole may hold work, and stays."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.state is WorktreeState.DISCARDED or (worktree.state is WorktreeState.MERGED and not checkout.layout()):
        await remove(checkout)


async def keep_leftovers(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    """Moves the files that no commit holds to `kept/`, and says so. The worktree must be saved."""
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
    """Moves the whole folder to `kept/`, since without git there is no telling which files are the only copy."""
    folder = home.work / worktree.folder
    if not folder.exists():
        return ""
    place = _free_place(home, worktree)
    await run_sync(shutil.move, folder, place)
    return f" Git no longer knows its folder, so that was moved whole to {place}."


async def remove(checkout: Checkout) -> None:
    """Deletes git's data and then the folder, so that one which is half gone cannot pass for a worktree."""
    for folder in (*checkout.repository.layout.data_of(checkout.folder), checkout.folder):
        await remove_folder(str(folder))


def _free_place(home: Home, worktree: Worktree) -> Path:
    places = (home.kept / (f"{worktree.folder}-{number}" if number > 1 else worktree.folder) for number in count(1))
    return next(place for place in places if not place.exists())


def _move(paths: Sequence[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, target / path)
