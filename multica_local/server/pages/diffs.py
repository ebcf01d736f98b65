"""The diff of a run or an issue. Its files load apart from the page, so that a refresh reads no diff."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from zlib import crc32

from anyio.to_thread import run_sync
from starlette.responses import RedirectResponse, Response

from multica_local.git.diffs import LINES_A_FILE, MOST_FILES
from multica_local.model import diff_phrases
from multica_local.model.diffs import Diff, FileDiff
from multica_local.model.enums import WorkspaceKind
from multica_local.model.errors import NotFound
from multica_local.model.workspaces import Workspace
from multica_local.server.api import diffs as api
from multica_local.server.api.issues import get_issue
from multica_local.server.api.undo import Restore, undo_task
from multica_local.server.api.workspaces import list_workspaces
from multica_local.server.pages import diff_parts
from multica_local.server.pages.rendering import page, render
from multica_local.server.pages.tasks import entry_of
from multica_local.server.routing import Call, Routes
from multica_local.store import changesets, issues, reviews, tasks
from multica_local.work.changesets import diff_id_of
from multica_local.work.context import Context
from multica_local.work.person_reviews import recipient
from multica_local.work.pull_request_text import body_for
from multica_local.work.pull_requests import open_url
from multica_local.work.requests import RowId
from multica_local.work.workspaces import can_serve, chosen, open_worktree
from multica_local.workspaces import diff_reading, snapshots, worktrees
from multica_local.workspaces.diff_reading import Wanted

route = Routes()
FIRST_FILES, FIRST_LINES = 8, 300  # these come with the list, and the others as they are scrolled to


class Shown(api.WorkspaceFile, frozen=True):
    """The query of a diff's page. `path` is the file to go to."""

    offset: RowId = 0


class Listing(Shown, frozen=True, kw_only=True):
    split: bool = False
    first: bool = False  # only the first files, as they are stored, to show while the rest is read
    column: bool = False  # only to be read, beside other workspaces' diffs

    def wanted(self) -> Wanted:
        first = FIRST_FILES if self.first else None
        return Wanted(since_review=self.since_review, commit=self.commit, offset=self.offset, lines=False, first=first)


@route("GET", "/issues/{issue_id}/diff")
async def issue_diff_page(call: Call, issue_id: str, query: Shown) -> Response:
    if not query.task and issues.get(call.ctx.db, issue_id).candidates:
        return RedirectResponse(f"/issues/{issue_id}/compare", 303)
    ctx, about = call.ctx, await about_workspace(call, issue_id, query)
    issue, workspace_id = issues.get(ctx.db, issue_id), chosen(ctx, issue_id, query.task).id
    is_new = about["has_gh"] and not open_url(ctx, workspace_id)
    body = body_for(ctx, issue, workspace_id, None) or issue.title if is_new else None
    return page(call, "issue_diff", 200, **about, pull_request_body=body)


async def about_workspace(call: Call, issue_id: str, query: Shown) -> dict[str, object]:
    """What a page needs for a workspace's diff and its buttons.

    With several workspaces, every action names a task, so that it reaches only the one that is shown.
    """
    ctx, issue, every = call.ctx, await get_issue(call, issue_id), await list_workspaces(call, issue_id)
    stored, row = chosen(ctx, issue_id, query.task), issues.get(ctx.db, issue_id)
    workspace = next((each for each in every if each.id == stored.id), None)
    if workspace is None:
        raise NotFound(f"No run has worked in the workspace of {query.task}.", hint=f"{issue.id} lists those in use.")
    version = diff_id_of(changesets.of_workspace(ctx.db, stored.id))
    return {
        "issue": issue,
        "workspaces": every,
        "workspace": workspace,
        "task_id": workspace.task_id if len(every) > 1 else None,
        # No run works in a closed one, so comments on its lines would go to another.
        "takes_review": workspace.current
        or (can_serve(ctx, stored, row) and (row.candidates or not stored.is_unpicked)),
        "recipient": recipient(ctx, row, stored.id),
        "query": query,
        "version": version,
        "was_reviewed": reviews.reviewed(ctx.db, stored.id) is not None,
        "reload_on": f"{diff_version(ctx, stored.id)} {issue.status}",
        "has_gh": bool(shutil.which("gh", path=ctx.environ.get("PATH"))),
    }


def diff_version(ctx: Context, workspace_id: int) -> str:
    """Changes with a workspace's diff, and with the comments on its lines."""
    diff_id = diff_id_of(changesets.of_workspace(ctx.db, workspace_id))
    return f"{diff_id} {reviews.last_line_comment_id(ctx.db, workspace_id)}"


@route("GET", "/issues/{issue_id}/diff/files", checks=False)
async def issue_diff_files(call: Call, issue_id: str, query: Listing) -> Response:
    ctx, workspace = call.ctx, chosen(call.ctx, issue_id, query.task)
    if query.first:
        diff = await diff_reading.of_workspace(ctx, workspace, query.wanted(), ())
    else:
        await snapshots.store_late_diffs(ctx)
        diff = await worktrees.workspace_diff(ctx, workspace, query.wanted())
    return await _files(call, diff, workspace.id, query, can_drop=_can_drop(call, workspace) and not query.commit)


@route("GET", "/tasks/{task_id}/diff")
async def task_diff_page(call: Call, task_id: int, query: Shown) -> Response:
    ctx, task = call.ctx, tasks.get(call.ctx.db, task_id)
    changeset, issue = changesets.of_task(ctx.db, task.id), issues.find(ctx.db, task.issue_id)
    whole = changesets.of_workspace(ctx.db, task.workspace_id)
    undone = changeset and crc32(changeset.undo_state.encode())
    last_comment = reviews.last_line_comment_id(ctx.db, task.workspace_id)
    return page(
        call,
        "task_diff",
        entry=entry_of(ctx, task),
        query=query,
        workspace_id=task.workspace_id,
        recipient=issue and recipient(ctx, issue, task.workspace_id),
        # A review of one run among several says nothing about what the others did.
        version=diff_id_of(whole if whole and changeset and whole.trees == changeset.trees else changeset),
        reload_on=f"{task.status} {diff_id_of(changeset)} {undone} {last_comment}",
    )


@route("GET", "/tasks/{task_id}/diff/files", checks=False)
async def task_diff_files(call: Call, task_id: int, query: Listing) -> Response:
    await snapshots.store_late_diffs(call.ctx)
    task = tasks.get(call.ctx.db, task_id)
    diff = await diff_reading.of_task(call.ctx, task, query.wanted())
    return await _files(call, diff, task.workspace_id, query, can_drop=False)


@route("GET", "/tasks/{task_id}/undo")
async def undo_choices(call: Call, task_id: int) -> Response:
    return render(call.request, "undo", plan=await undo_task(call, task_id, Restore(dry_run=True)))


def _can_drop(call: Call, workspace: Workspace) -> bool:
    return workspace.kind is WorkspaceKind.IN_PLACE or open_worktree(call.ctx, workspace.id) is not None


async def _files(call: Call, diff: Diff, workspace_id: int, query: Listing, can_drop: bool) -> Response:
    """Lists every file, and gives the lines of the first few."""
    ctx, first, rows = call.ctx, list(_first_to_read(diff.files)), []
    if diff.trees and first:
        async with diff_parts.opened(ctx, workspace_id, diff.trees.after) as scratch:
            rows = await diff_parts.laid_out(ctx, scratch, workspace_id, first, query.split, query.ignore_whitespace)
    values = {
        "diff": diff,
        "query": query,
        "workspace_id": workspace_id,
        "rows": {file.path: each for file, each in zip(first, rows, strict=True)},
        "comment_counts": Counter(row.path for row in reviews.line_comments(ctx.db, workspace_id)),
        "can_drop": can_drop,
        "phrases": diff_phrases,
        "image_type": diff_parts.image_type,
        "most_lines": LINES_A_FILE,
        "most_files": MOST_FILES,
    }
    return await run_sync(lambda: render(call.request, "diff_column" if query.column else "files", 200, **values))


def _first_to_read(files: Sequence[FileDiff]) -> Iterator[FileDiff]:
    lines = 0
    for file in files[:FIRST_FILES]:
        size = file.added + file.removed
        if 0 < size <= LINES_A_FILE and lines < FIRST_LINES and not (file.viewed or file.generated):
            lines += size
            yield file
