"""Routes that put work on its target or take it out, show the merge queue, and bring a worktree up to date."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from multica_local.model.ids import ISSUE, TASK
from multica_local.model.merge_queue import MergeOptions, MergeState
from multica_local.model.validation import Schema, about
from multica_local.server.api.issues import get_issue
from multica_local.server.api.tasks import get_task
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView
from multica_local.server.views.merge_queue import MergeEntryView, entry_views, whole_queue
from multica_local.server.views.tasks import TaskView
from multica_local.store import issues
from multica_local.work import merge_queue, transactions
from multica_local.work.requests import MOST_CHANGED_AT_ONCE, DiffId, Name, OfWorkspace
from multica_local.work.workspaces import chosen
from multica_local.workspaces import merge_requests, revert, sync

route = Routes()

NoCheck = Annotated[bool, about("Goes ahead without the project's check, and says so.")]
Wait = Annotated[bool, about("With false it answers once the work is queued, and a failure goes back to the agent.")]


class Revert(OfWorkspace, frozen=True):
    no_check: NoCheck = False


class Merge(Revert, frozen=True):
    squash: bool = False
    diff: DiffId = None
    wait: Wait = True


class MergeSeveral(Schema, frozen=True):
    ids: Annotated[list[Name], Meta(min_length=1, max_length=MOST_CHANGED_AT_ONCE)]
    squash: bool = False
    no_check: NoCheck = False
    wait: Annotated[bool, about("With false it answers once they are queued.")] = True


class Merged(IssueView, kw_only=True):
    news: str  # where the target is now and how it was checked, or else its place in the queue


class Synced(IssueView, kw_only=True):
    news: str
    task_id: str | None  # the task that is to resolve a conflict


@route("POST", "/api/issues/merge", checks=False)
async def merge_issues(call: Call, body: MergeSeveral) -> list[MergeEntryView]:
    """Queue several issues for their targets, in this order. One that conflicts or fails goes back to its agent."""
    ctx, ids = call.ctx, dict.fromkeys(map(ISSUE.canonical, body.ids))
    work = [chosen(ctx, issue_id, None) for issue_id in ids]
    entries = await merge_requests.queue(ctx, work, MergeOptions(body.squash, body.no_check))
    if body.wait:
        entries = [await merge_requests.outcome_of(ctx, entry) for entry in entries]
    return entry_views(ctx, entries)


@route("POST", "/api/issues/{issue_id}/merge", checks=False)
async def merge_issue(call: Call, issue_id: str, body: Merge) -> Merged:
    """Check and merge a worktree, and mark its issue done. It may be a 409 `merge_conflict` or `check_failed`."""
    ctx, options = call.ctx, MergeOptions(body.squash, body.no_check, attended=body.wait)
    workspace = chosen(ctx, issues.get(ctx.db, issue_id).id, body.task)
    (entry,) = await merge_requests.queue(ctx, [workspace], options, body.diff)
    if body.wait:
        entry = await merge_requests.outcome_of(ctx, entry)
        if entry.state is not MergeState.MERGED:
            raise entry.refusal
    return Merged(**asdict(await get_issue(call, issue_id)), news=entry_views(ctx, [entry])[0].news)


@route("DELETE", "/api/issues/{issue_id}/merge")
async def cancel_merge(call: Call, issue_id: str) -> list[MergeEntryView]:
    """Take an issue out of the merge queue."""
    ctx = call.ctx
    return entry_views(ctx, await transactions.commit(ctx, merge_queue.cancel, issues.get(ctx.db, issue_id).id))


@route("GET", "/api/merge-queue")
async def get_merge_queue(call: Call) -> list[MergeEntryView]:
    """List what is in the merge queue, in its order, and then what has left it in the last day, newest first."""
    return whole_queue(call.ctx)


@route("POST", "/api/issues/{issue_id}/revert", checks=False)
async def revert_issue(call: Call, issue_id: str, body: Revert) -> Merged:
    """Take an issue's merge back out by a new commit, checked as a merge is, and reopen the issue."""
    only = None if body.task is None else chosen(call.ctx, issue_id, body.task)
    news = await revert.revert(call.ctx, issues.get(call.ctx.db, issue_id), only, body.no_check)
    return Merged(**asdict(await get_issue(call, issue_id)), news=news)


@route("POST", "/api/issues/{issue_id}/sync")
async def sync_issue(call: Call, issue_id: str, body: OfWorkspace) -> Synced:
    """Merge its pull request's commits and its target into an issue's worktree. A conflict goes to the assignee."""
    news, task = await sync.sync(call.ctx, chosen(call.ctx, issue_id, body.task))
    return Synced(**asdict(await get_issue(call, issue_id)), news=news, task_id=TASK.show(task.id) if task else None)


@route("POST", "/api/issues/{issue_id}/resolve", 202)
async def resolve_issue(call: Call, issue_id: str, body: OfWorkspace) -> TaskView:
    """Start the conflicting merge in the issue's worktree, and ask its assignee to resolve it."""
    task = await sync.resolve(call.ctx, chosen(call.ctx, issue_id, body.task))
    return await get_task(call, task.id)
