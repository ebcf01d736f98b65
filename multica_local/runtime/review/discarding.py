"""A worktree's work is given up."""

from multica_local.git.command import Git
from multica_local.git.layout import layout_at
from multica_local.model.enums import LeasePurpose, WorktreeState
from multica_local.model.workspaces import Worktree
from multica_local.store import worktrees as stored
from multica_local.work import reviewing, worktrees
from multica_local.work.context import Context
from multica_local.work.directories import own_lock
from multica_local.workspaces import remove
from multica_local.workspaces.git_access import leased
from multica_local.workspaces.save import checkout_of, save


async def discard(ctx: Context, issue_id: int) -> list[str]:
    """Every worktree that it has had, even if it is deleted. Gives the news of each."""
    news = []
    for name in [worktree.name for worktree in worktrees.to_discard(ctx, issue_id)]:
        async with leased(ctx, LeasePurpose.DISCARD, issue_id, own_lock(ctx.home, name)) as git:
            worktree = stored.find(ctx.db, name)  # it may have waited for a merge
            if worktree and worktrees.is_left(ctx, worktree):
                news.append(await _discard(ctx, git, worktree))
    return news


async def _discard(ctx: Context, git: Git, worktree: Worktree) -> str:
    """Its branch stays, unless that holds nothing."""
    news = f"Discarded the worktree {worktree.name}."
    if layout_at(worktree.checkout) is None:
        news += await remove.keep_whole(ctx.home, worktree)
        await ctx.commit(reviewing.discarded, worktree, news)
        return news
    checkout = await checkout_of(ctx, git, worktree)
    if checkout.layout() or not checkout.folder.exists():
        worktree = await save(ctx, checkout, worktree)
    empty = worktree.head == worktree.base
    news += "" if empty else f" Its work stays on `{worktree.branch}`, which `git branch -D` deletes."
    news += await remove.keep_leftovers(ctx, checkout, worktree)
    await ctx.commit(reviewing.discarded, worktree, news)
    await remove.remove(checkout)
    if empty:
        await checkout.repository.delete_branch(worktree.branch, worktree.head)
    return news


async def finish_discard(ctx: Context, git: Git, worktree: Worktree) -> None:
    """One that is still whole may have been merged before, and not saved since. It can be discarded again."""
    checkout = await checkout_of(ctx, git, worktree)
    if worktree.state is WorktreeState.DISCARDED or (worktree.state is WorktreeState.MERGED and not checkout.layout()):
        await remove.remove(checkout)
