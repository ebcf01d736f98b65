"""A worktree's work is pushed, and offered as a pull request."""

from multica_local.git import pull_requests
from multica_local.model.enums import LeasePurpose, TaskStatus
from multica_local.model.errors import Conflict
from multica_local.model.ids import ISSUE
from multica_local.model.records import Issue
from multica_local.model.text import clip
from multica_local.store import tasks
from multica_local.work import worktrees
from multica_local.work.context import Context
from multica_local.workspaces.merge import refuse_markers
from multica_local.workspaces.save import held_and_saved, left_out


async def pull_request(ctx: Context, issue: Issue) -> None:
    """With one open already, it only pushes."""
    async with held_and_saved(ctx, issue, LeasePurpose.PUSH) as (checkout, worktree):
        repository, name = checkout.repository, ISSUE.show(issue.id)
        pull_requests.find_gh(repository)
        if worktree.head == worktree.base:
            raise Conflict(f"{name} changed no file, so there is nothing to ask for. Comment to get it going.")
        await refuse_markers(repository, worktree, "pushed")
        await pull_requests.push(repository, worktree.branch, worktree.target)
        if worktree.pull_request:
            return
        answers = [task.output for task in tasks.of_issue(ctx.db, issue.id) if task.status is TaskStatus.COMPLETED]
        body = clip("\n\n".join(filter(None, [issue.description, *answers[-1:]])), 60_000)
        lacking = await left_out(checkout)
        url = await pull_requests.open_pull_request(repository, worktree.branch, worktree.target, issue.title, body)
        await ctx.commit(worktrees.note, worktree, f"Opened the pull request {url}\n\n{lacking}".strip())
        await ctx.commit(worktrees.update, worktree, pull_request=url)
