"""Routes for a workspace's dev server, and the one that says where the workspace is."""

from msgspec import Struct

from multica_local.config.editor import EditorLinks
from multica_local.process.ports import free_port
from multica_local.server.routing import Call, Routes
from multica_local.server.views.dev_servers import DevView, dev_view, editor_links
from multica_local.store import issues
from multica_local.work.requests import OfWorkspace
from multica_local.work.workspaces import chosen, present_directory
from multica_local.workspaces import dev_servers
from multica_local.workspaces.environment import users_checkout

route = Routes()


class Location(Struct):
    path: str
    editor: EditorLinks | None
    port: int  # a free one, for a command's `$PORT`
    stands_in_for: str | None  # for a worktree, the checkout into which a command's variables must not lead


@route("GET", "/api/issues/{issue_id}/path")
async def locate_workspace(call: Call, issue_id: str, query: OfWorkspace) -> Location:
    """Give the directory in which an issue's tasks work. It is a 409 while that is not there."""
    ctx, workspace = call.ctx, chosen(call.ctx, issue_id, query.task)
    path, checkout = present_directory(ctx, issues.get(ctx.db, issue_id), workspace), users_checkout(ctx, workspace)
    return Location(path, editor_links(ctx, workspace), free_port(), str(checkout) if checkout else None)


@route("GET", "/api/issues/{issue_id}/dev")
async def get_dev_server(call: Call, issue_id: str, query: OfWorkspace) -> DevView:
    """Show a workspace's dev server, with its address and output."""
    return dev_view(call.ctx, issues.get(call.ctx.db, issue_id), chosen(call.ctx, issue_id, query.task))


@route("POST", "/api/issues/{issue_id}/dev")
async def start_dev_server(call: Call, issue_id: str, body: OfWorkspace) -> DevView:
    """Run the project's `dev` in a workspace, unless it runs. It answers once that listens or ends, or after 30 s."""
    issue, workspace = issues.get(call.ctx.db, issue_id), chosen(call.ctx, issue_id, body.task)
    await dev_servers.start(call.ctx, issue, workspace)
    return dev_view(call.ctx, issue, workspace)


@route("POST", "/api/issues/{issue_id}/dev/stop")
async def stop_dev_server(call: Call, issue_id: str, body: OfWorkspace) -> DevView:
    """End a workspace's dev server, and all that it started."""
    issue, workspace = issues.get(call.ctx.db, issue_id), chosen(call.ctx, issue_id, body.task)
    await dev_servers.stop(call.ctx, workspace.id, "You stopped it.")
    return dev_view(call.ctx, issue, workspace)
