"""The page that sets an issue's candidates side by side."""

from starlette.responses import Response

from multica_local.server.api.candidates import compare_candidates
from multica_local.server.pages.diffs import Shown, about_workspace, diff_version
from multica_local.server.pages.rendering import page
from multica_local.server.routing import Call, Routes
from multica_local.store import issues
from multica_local.work import auto_merge

route = Routes()


@route("GET", "/issues/{issue_id}/compare")
async def compare_page(call: Call, issue_id: str, query: Shown) -> Response:
    """Shows the candidates, and under them their diffs in columns, or all of the one that `task` chooses."""
    found = await compare_candidates(call, issue_id)
    shown = await about_workspace(call, issue_id, query) if query.task else {"workspace": None}
    ids = (each.workspace.id for each in found.candidates)
    versions = {key: diff_version(call.ctx, key) for key in ids}
    values = {**shown, "issue": found.issue, "candidates": found.candidates, "task_id": query.task}
    merges = auto_merge.is_on(call.ctx, issues.get(call.ctx.db, issue_id))
    return page(call, "compare", 200, **values, versions=versions, auto_merge=merges)
