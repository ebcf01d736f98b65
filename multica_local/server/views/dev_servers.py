"""A workspace's dev server, and the links to its files, as the API shows them."""

import os
from pathlib import Path

from msgspec import Struct

from multica_local.config.autopilots import as_typed
from multica_local.config.editor import EditorLinks
from multica_local.git.layout import top_of
from multica_local.model.enums import DevStatus, WorktreeState
from multica_local.model.records import Issue
from multica_local.model.text import uncoloured
from multica_local.model.workspaces import Workspace
from multica_local.store import workspaces
from multica_local.work.context import Context
from multica_local.workspaces import dev_servers


class DevView(Struct, kw_only=True):
    status: DevStatus
    command: str | None  # the project's, as it is now
    url: str | None = None  # while it is starting or running
    port: int | None = None
    ignores_port: bool = False  # it listens on a port of its own choice, and not on `$PORT`
    confined: bool = False
    output: str = ""  # the start and the end of what it has printed
    ending: str | None = None  # why it ended


def dev_view(ctx: Context, issue: Issue, workspace: Workspace) -> DevView:
    line, server = dev_servers.command_of(ctx, issue, workspace), dev_servers.latest(ctx, workspace.id)
    command = None if line is None else as_typed(line)
    if server is None:
        return DevView(status=DevStatus.STOPPED, command=command)
    view = DevView(
        status=server.status, command=command, confined=bool(server.is_confined), output=uncoloured(str(server.output))
    )
    if server.ended.is_set():
        view.ending = server.ending
    else:  # by name, since some servers listen only on ::1
        view.url, view.port = f"http://localhost:{server.port}", server.port
        view.ignores_port = server.port != server.given_port
    return view


def editor_links(ctx: Context, workspace: Workspace) -> EditorLinks | None:
    """Gives the links that open a workspace in the editor. None unless it is open, and its folder is there."""
    worktree = workspaces.worktree(ctx.db, workspace.id)
    folder = str(ctx.home.work / workspace.folder) if workspace.folder else workspace.directory or ""
    if (worktree and worktree.state is not WorktreeState.OPEN) or not os.path.isdir(folder):
        return None
    return ctx.config.editor.links(folder, folder if workspace.folder else str(top_of(Path(folder)) or folder))
