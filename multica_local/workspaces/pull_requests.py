"""Pushes a worktree's work, and offers it as a pull request."""

from multica_local.git import pull_requests
from multica_local.model.enums import LeasePurpose, TaskStatus
from multica_local.model.errors import Conflict
from multica_local.model.records import Issue
from multica_local.model.text import clip
from multica_local.model.workspaces import Workspace
from multica_local.store import tasks
from multica_local.work import transactions, worktree_records
from multica_local.work.context import Context
from multica_local.work.workspaces import make_current
from multica_local.workspaces.conflicts import refuse_markers
from multica_local.workspaces.worktrees import held_and_saved, left_out


async def pull_request(ctx: Context, issue: Issue, workspace: Workspace) -> None:
    """Pushes the branch, and opens a pull request unless it has one. The workspace becomes the issue's current one."""
    async with held_and_saved(ctx, workspace, LeasePurpose.PUSH) as (checkout, worktree):
        repository = checkout.repository
        pull_requests.find_gh(repository)
        if worktree.head == worktree.base:
            cause = f"{issue.id} changed no file, so there is nothing to ask for."
            raise Conflict(cause, hint="Comment to get it going.")
        await refuse_markers(ctx, repository, worktree, "pushed")
        await pull_requests.push(repository, worktree.branch, worktree.target)
        await transactions.record(ctx, make_current, issue.id, workspace.id)
        if worktree.pull_request:
            return
        own = (task for task in tasks.of_issue(ctx.db, issue.id) if task.workspace_id == workspace.id)
        answers = [task.output for task in own if task.status is TaskStatus.COMPLETED]
        body = clip("\n\n".join(filter(None, [issue.description, *answers[-1:]])), 60_000)
        lacking = await left_out(checkout)
        url = await pull_requests.open_pull_request(repository, worktree.branch, worktree.target, issue.title, body)
        await transactions.record(
            ctx, worktree_records.note, worktree, f"Opened the pull request {url}\n\n{lacking}".strip()
        )
        await transactions.record(ctx, worktree_records.update, worktree, pull_request=url)
        await ctx.db.flusher.flush()
