"""Routes that show the diff of a run or of an issue."""

from typing import Annotated

from msgspec.structs import asdict

from multica_local.model.diffs import Diff
from multica_local.model.validation import Schema, about
from multica_local.server.routing import Call, Routes
from multica_local.store import tasks
from multica_local.work.requests import Name, PathText
from multica_local.work.workspaces import chosen
from multica_local.workspaces import (
    diff_reading,
    snapshots,
    worktrees,
)
from multica_local.workspaces.diff_reading import IssueDiff, Wanted

route = Routes()


class OneFile(Schema, frozen=True):
    path: Annotated[PathText | None, about("Only this file, with a higher limit.")] = None
    ignore_whitespace: Annotated[bool, about("Leaves out the lines in which only that changed.")] = False


class WorkspaceFile(OneFile, frozen=True):
    task: Annotated[Name | None, about("Chooses the workspace in which this task worked.")] = None
    since_review: Annotated[bool, about("Only what is new since you last reviewed or merged it.")] = False
    commit: Annotated[Name | None, about("Only this one of its `commits`.")] = None


@route("GET", "/api/tasks/{task_id}/diff")
async def get_task_diff(call: Call, task_id: int, query: OneFile) -> Diff:
    """Show what a run changed, committed or not."""
    await snapshots.store_late_diffs(call.ctx)
    return await diff_reading.of_task(call.ctx, tasks.get(call.ctx.db, task_id), Wanted(**asdict(query)))


@route("GET", "/api/issues/{issue_id}/diff")
async def get_issue_diff(call: Call, issue_id: str, query: WorkspaceFile) -> IssueDiff:
    """Show what an issue's worktree holds, or what its runs in place add up to."""
    await snapshots.store_late_diffs(call.ctx)
    wanted = Wanted(query.path, query.ignore_whitespace, query.since_review, query.commit)
    return await worktrees.workspace_diff(call.ctx, chosen(call.ctx, issue_id, query.task), wanted)
