"""Routes for pull requests, and for what has come from GitHub."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from multica_local.model.github import LONGEST_BODY, ChecksState, ItemKind, ItemState, PullState
from multica_local.model.times import as_datetime
from multica_local.model.validation import Schema, about
from multica_local.server.api.issues import get_issue
from multica_local.server.api.tasks import get_task
from multica_local.server.routing import Call, Routes
from multica_local.server.views.issues import IssueView
from multica_local.server.views.tasks import TaskView
from multica_local.store import changesets, github, issues, workspaces
from multica_local.work import github_items, transactions
from multica_local.work.context import Context
from multica_local.work.requests import DiffId, OfWorkspace, RowId
from multica_local.work.workspaces import chosen
from multica_local.workspaces import pull_request_polls, pull_requests

route = Routes()
WHY_HELD = {ItemKind.CHECK: "The agent has had its tries.", ItemKind.COMMENT: "Its pull request is no longer open."}


class Push(OfWorkspace, frozen=True):
    include_unpushed: Annotated[bool, about("Also publish your commits that the remote lacks.")] = False
    diff: DiffId = None
    title: Annotated[str, Meta(min_length=1, max_length=256), about("An open one is changed.")] | None = None
    body: Annotated[str, Meta(max_length=LONGEST_BODY), about("An open one is changed.")] | None = None
    draft: Annotated[bool, about("Opens it as a draft.")] = False


class PullRequestText(Struct):
    title: str
    body: str
    url: str | None  # of the open pull request, to which a push would go with no change of text


class ChosenItems(Schema, frozen=True):
    items: Annotated[list[RowId], Meta(min_length=1, max_length=1000), about("By default, all.")] | None = None


class PullRequestView(Struct, kw_only=True):
    url: str
    state: PullState
    checks: ChecksState | None
    tries: int  # follow-ups on failed checks since they last passed
    unpushed: bool
    problem: str | None
    problem_code: str | None
    next_poll_at: datetime | None  # None if it is not followed


class UnsentItem(Struct, kw_only=True):
    id: int
    kind: ItemKind
    author: str  # or the check's name
    place: str | None
    code: str | None
    text: str
    url: str | None
    held_because: str | None  # None if it goes with the next follow-up
    created_at: datetime


class GitHubView(Struct):
    imported_from: str | None
    pull_request: PullRequestView | None
    unsent: list[UnsentItem]


@route("GET", "/api/issues/{issue_id}/pr")
async def propose_pull_request(call: Call, issue_id: str, query: OfWorkspace) -> PullRequestText:
    """Show the title and the body that a pull request would get. Nothing is sent to GitHub."""
    workspace = chosen(call.ctx, issue_id, query.task)
    return PullRequestText(*await pull_requests.preview(call.ctx, issues.get(call.ctx.db, issue_id), workspace))


@route("POST", "/api/issues/{issue_id}/pr")
async def open_pull_request(call: Call, issue_id: str, body: Push) -> IssueView:
    """Push an issue's branch, and open a pull request with `gh`. Unlisted commits are a 409 `unpushed_commits`."""
    ctx, options = call.ctx, pull_requests.Options(body.include_unpushed, body.diff, body.title, body.body, body.draft)
    await pull_requests.pull_request(ctx, issues.get(ctx.db, issue_id), chosen(ctx, issue_id, body.task), options)
    return await get_issue(call, issue_id)


@route("GET", "/api/issues/{issue_id}/github")
async def get_github(call: Call, issue_id: str, query: OfWorkspace) -> GitHubView:
    """Show how an issue's pull request stands, and the comments and failed checks that no agent has been sent."""
    return github_view(call.ctx, issue_id, chosen(call.ctx, issue_id, query.task).id)


@route("POST", "/api/issues/{issue_id}/github/refresh")
async def refresh_github(call: Call, issue_id: str, body: OfWorkspace) -> GitHubView:
    """Look at an issue's pull request now, and do what follows from that. Any trouble is in its `problem`."""
    workspace = chosen(call.ctx, issue_id, body.task)
    await pull_request_polls.refresh(call.ctx, workspace)
    return github_view(call.ctx, issue_id, workspace.id)


@route("POST", "/api/issues/{issue_id}/github/send", 202)
async def send_github_items(call: Call, issue_id: str, body: ChosenItems) -> TaskView:
    """Send comments and failed checks from GitHub to the agent, as one follow-up."""
    task = await transactions.commit(call.ctx, github_items.send_chosen, issue_id, body.items)
    return await get_task(call, task.id)


def github_view(ctx: Context, issue_id: str, workspace_id: int) -> GitHubView:
    unsent = [
        UnsentItem(
            id=row.id,
            kind=each.kind,
            author=each.author,
            place=each.place,
            code=each.code,
            text=each.text,
            url=each.url,
            held_because=(each.held_because or WHY_HELD[each.kind]) if row.state is ItemState.HELD else None,
            created_at=as_datetime(row.created_at),
        )
        for row, each in github.unsent(ctx.db, issue_id)
    ]
    source = github.source_of(ctx.db, issue_id)
    return GitHubView(source.url if source else None, _pull_request_view(ctx, workspace_id), unsent)


def _pull_request_view(ctx: Context, workspace_id: int) -> PullRequestView | None:
    row = github.pull_request(ctx.db, workspace_id)
    worktree = workspaces.worktree(ctx.db, workspace_id) if row else None
    if not (row and worktree and worktree.pull_request):
        return None
    changeset, is_followed = changesets.of_workspace(ctx.db, workspace_id), github.if_followed(ctx.db, workspace_id)
    return PullRequestView(
        url=worktree.pull_request,
        state=row.state,
        checks=row.checks,
        tries=row.failed_tries,
        unpushed=bool(is_followed and changeset and changeset.measured_tree != row.shared_tree),
        problem=row.problem if is_followed else None,
        problem_code=row.problem_code if is_followed else None,
        next_poll_at=as_datetime(row.poll_at) if is_followed else None,
    )
