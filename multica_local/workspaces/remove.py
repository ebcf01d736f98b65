"""Removes the worktrees that are merged or discarded. What was written in one, and is in no commit, moves to `kept/`.

A removal follows the record that closes its worktree, and can be cut short and done again.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from anyio.to_thread import run_sync

from multica_local.git.checkout import Checkout
from multica_local.git.command import Git
from multica_local.git.layout import layout_at
from multica_local.model.enums import LeasePurpose, Removal, WorktreeState
from multica_local.model.errors import Problem
from multica_local.model.events import LeaseChanged
from multica_local.model.workspaces import Workspace, Worktree
from multica_local.process.temporary import open_folders
from multica_local.store import workspaces
from multica_local.work import leases, transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.work.workspaces import chosen
from multica_local.workspaces import dev_servers, own_folder
from multica_local.workspaces.git_access import holding, leased, limited
from multica_local.workspaces.kept_files import comment, keep_leftovers, keep_whole
from multica_local.workspaces.saving import save
from multica_local.workspaces.worktrees import checkout_of, left_out, present_tree


async def discard(ctx: Context, issue_id: str, only: Workspace | None) -> list[str]:
    """Discards one worktree of an issue, or all, even if the issue is deleted. Says what became of each."""
    worktree_records.refuse_if_active(ctx, issue_id, only.id if only else None)
    every = workspaces.worktrees_of_issue(ctx.db, issue_id)
    left = [
        each for each in every if worktree_records.is_left(ctx, each) and (not only or each.workspace_id == only.id)
    ]
    news = []
    # With none left, `idle_open_worktree` says why.
    for listed in left or [worktree_records.idle_open_worktree(ctx, only or chosen(ctx, issue_id, None))]:
        async with leased(ctx, LeasePurpose.DISCARD, issue_id, own_lock(ctx.home, listed.folder)) as git:
            worktree = workspaces.worktree(ctx.db, listed.workspace_id)  # it may have waited for a merge
            if worktree and worktree_records.is_left(ctx, worktree):
                news.append(await _discard(ctx, git, worktree))
    return news


async def remove_when_due(ctx: Context) -> None:
    """Removes each worktree that is closed, once whatever closed it has let go of it."""
    with ctx.events.listening(LeaseChanged) as changed:
        while not ctx.events.closed:
            changed.clear()
            await remove_closed(ctx, Removal.DUE)
            await changed.wait()


async def remove_closed(ctx: Context, *stages: Removal) -> None:
    """Removes the closed worktrees at these stages that nothing holds. A failure is told on the issue, once."""
    for listed in workspaces.worktrees_to_remove(ctx.db):
        if listed.removal in stages and not leases.is_held(ctx, lock := own_lock(ctx.home, listed.folder)):
            with suppress(Problem):  # the lease was not to be had, so it stays due
                async with holding(ctx, LeasePurpose.DISCARD, listed.issue_id, lock) as git:
                    if (worktree := workspaces.worktree(ctx.db, listed.workspace_id)) and worktree.removal:
                        await try_removal(ctx, git, worktree)


async def has_unsaved_work(ctx: Context, checkout: Checkout, worktree: Worktree) -> bool:
    """Whether its branch or its files differ from the commit that we last saved."""
    repository = checkout.repository
    if await repository.tip(worktree.branch) not in (None, worktree.head):
        return True
    return await present_tree(ctx, checkout, worktree) != await repository.tree_of(worktree.head)


async def _discard(ctx: Context, git: Git, worktree: Worktree) -> str:
    """Closes the worktree, and removes its folder. The branch stays if it holds work that was not merged."""
    news, folder, merged_head = f"Discarded the worktree {worktree.folder}.", ctx.home.work / worktree.folder, None
    if worktree.state in (WorktreeState.MERGED, WorktreeState.REVERTED):
        merged_head = worktree.head
    checkout = await _checkout_if_ours(ctx, git, worktree)
    if checkout and (checkout.layout() or not folder.exists()):
        worktree = await save(ctx, checkout, worktree)
    is_spent = worktree.head in (worktree.base, merged_head)
    if not is_spent and layout_at(worktree.checkout):
        news += f" Its work stays on `{worktree.branch}`, which `git branch -D` deletes."
    kept = await _keep(ctx, checkout, worktree)
    await transactions.commit(ctx, worktree_records.discarded, worktree, news)
    with _failure_told(worktree) as failure:
        await _delete(ctx, checkout, worktree, with_branch=is_spent)
    await transactions.record(ctx, worktree_records.removal_ended, worktree, failure.news)
    return " ".join(filter(None, [news, kept, failure.news]))


async def try_removal(ctx: Context, git: Git, worktree: Worktree) -> None:
    """Removes a closed worktree, and records how that went. The caller holds its lock."""
    with _failure_told(worktree) as failure, limited(ctx):
        checkout, is_merged = await _checkout_if_ours(ctx, git, worktree), worktree.state is not WorktreeState.DISCARDED
        stays = await _why_it_stays(ctx, checkout, worktree) if checkout and is_merged else ""
        if stays:
            await comment(ctx, worktree, stays)
        else:
            await _keep(ctx, checkout, worktree)
            await _delete(ctx, checkout, worktree, with_branch=is_merged or worktree.head == worktree.base)
    await transactions.record(ctx, worktree_records.removal_ended, worktree, failure.news)


async def _checkout_if_ours(ctx: Context, git: Git, worktree: Worktree) -> Checkout | None:
    """Prepares a worktree for removal. None if its repository is gone, or something else has its folder's place."""
    await dev_servers.stop(ctx, worktree.workspace_id, "Its worktree was removed.")
    folder = ctx.home.work / worktree.folder
    if own_folder.is_replaced(folder):
        return None
    await run_sync(open_folders, str(folder))  # or git, and we, would pass over the files in an unreadable one
    return await checkout_of(ctx, git, worktree) if layout_at(worktree.checkout) else None


async def _why_it_stays(ctx: Context, checkout: Checkout, worktree: Worktree) -> str:
    """Says what a merged worktree holds that its merge did not bring, if anything."""
    cause = await left_out(checkout)
    if not cause and checkout.layout() and await has_unsaved_work(ctx, checkout, worktree):
        cause = f"{checkout.folder} has changed since it was merged."
    return cause and f"{cause} So the worktree stays until you discard it."


async def _keep(ctx: Context, checkout: Checkout | None, worktree: Worktree) -> str:
    """Puts whatever must outlive the folder out of harm's way. Gives the comment that says so."""
    if own_folder.is_replaced(folder := ctx.home.work / worktree.folder):
        return await comment(ctx, worktree, own_folder.forget_replaced(folder))
    return await (keep_leftovers(ctx, checkout, worktree) if checkout else keep_whole(ctx, worktree))


async def _delete(ctx: Context, checkout: Checkout | None, worktree: Worktree, with_branch: bool) -> None:
    if checkout:
        await own_folder.delete(ctx.home.work / worktree.folder, checkout.repository.layout)
        if with_branch:
            await checkout.repository.delete_branch(worktree.branch, worktree.head)


class _Failure:
    news = ""


@contextmanager
def _failure_told(worktree: Worktree) -> Iterator[_Failure]:
    """Turns a removal's failure into news. The worktree is closed by then, so it is no refusal."""
    failure = _Failure()
    try:
        yield failure
    except (Problem, OSError) as problem:
        failure.news = f"The worktree {worktree.folder} is not removed yet. {problem} `multica-local gc` tries again."
