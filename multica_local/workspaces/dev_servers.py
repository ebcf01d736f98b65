"""The dev servers of all workspaces, at most one each. They end with our own process, and so have no rows."""

import logging
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import anyio

from multica_local.config.autopilots import CommandLine
from multica_local.model.enums import CLOSED, Preparation
from multica_local.model.errors import Conflict
from multica_local.model.events import IssueChanged, IssueDeleted
from multica_local.model.locks import conflict
from multica_local.model.records import Issue
from multica_local.model.workspaces import Workspace
from multica_local.store import confined_work, issues, workspaces
from multica_local.wakeup import Wakeup
from multica_local.work.context import Context
from multica_local.work.directories import lock_of, project_of
from multica_local.work.workspaces import present_directory, project_in
from multica_local.workspaces.dev_server import DevServer
from multica_local.workspaces.project_commands import project_folder

LONGEST_WAIT = 30.0  # for which `start` waits for a port
NOW_CONFINED = "It ran unconfined, and would have run a confined agent's work. Start it again."

log = logging.getLogger(__name__)


@dataclass
class _Servers:
    latest: dict[int, DevServer] = field(default_factory=dict)  # by workspace. One that has ended stays, to be read
    unstarted: list[DevServer] = field(default_factory=list)
    wanted: Wakeup = field(default_factory=Wakeup)


_servers = WeakKeyDictionary[Context, _Servers]()


def command_of(ctx: Context, issue: Issue, workspace: Workspace) -> CommandLine | None:
    project = project_of(ctx.config, issue.project, workspace.directory) if workspace.directory else None
    return project.dev if project else None


def latest(ctx: Context, workspace_id: int) -> DevServer | None:
    return _servers[ctx].latest.get(workspace_id) if ctx in _servers else None


def live(ctx: Context) -> list[DevServer]:
    return [each for each in _servers[ctx].latest.values() if not each.ended.is_set()] if ctx in _servers else []


async def start(ctx: Context, issue: Issue, workspace: Workspace) -> None:
    """Starts the workspace's dev server, unless it runs. Returns when it listens, has ended, or takes long."""
    while (server := latest(ctx, workspace.id)) and server.ending and not server.ended.is_set():
        await server.ended.wait()
    if server is None or server.ended.is_set():
        servers = _servers.setdefault(ctx, _Servers())
        servers.latest[workspace.id] = server = _new_server(ctx, issue, workspace)
        servers.unstarted.append(server)
        servers.wanted.set()
    server.used_at = ctx.clock.monotonic()
    with ctx.clock.move_on_after(LONGEST_WAIT):
        await server.settled.wait()


async def stop(ctx: Context, workspace_id: int, why: str) -> None:
    """Returns once all of its processes are gone."""
    if server := latest(ctx, workspace_id):
        server.end(why)
        await server.ended.wait()


async def stop_unconfined(ctx: Context, directory: str) -> None:
    """Stops those that would load, with all the user's rights, what a confined run writes in this directory."""
    for server in live(ctx):
        if _lacks_sandbox(ctx, server) and conflict(lock_of(server.directory), lock_of(directory)):
            await stop(ctx, server.workspace.id, NOW_CONFINED)


async def serve_dev_servers(ctx: Context) -> None:
    """Runs each dev server that is asked for. They all end with this."""
    servers = _servers.setdefault(ctx, _Servers())
    try:
        async with anyio.create_task_group() as group:
            while True:
                servers.wanted.clear()
                while servers.unstarted:
                    group.start_soon(_serve, ctx, servers.unstarted.pop())
                await servers.wanted.wait()
    finally:
        del _servers[ctx]  # each server refers to the context


def _new_server(ctx: Context, issue: Issue, workspace: Workspace) -> DevServer:
    if not (line := command_of(ctx, issue, workspace)):
        fix = "Give its project one, on the Projects page or with `multica-local project update NAME --dev COMMAND`."
        raise Conflict(f"{issue.id} has no `dev` command.", hint=fix)
    directory, worktree = present_directory(ctx, issue, workspace), workspaces.worktree(ctx.db, workspace.id)
    if worktree and worktree.preparation is not Preparation.READY:
        raise Conflict(f"The worktree {worktree.folder} is not set up yet.", hint="Wait until its agent has started.")
    return DevServer(ctx, workspace, project_folder(ctx, workspace, directory), line)


async def _serve(ctx: Context, server: DevServer) -> None:
    """Runs the server. It ends if its issue is closed or deleted, or confined work is merged into its worktree."""
    issue_id = server.workspace.issue_id
    issue = issues.find(ctx.db, issue_id)
    began_open = issue is None or issue.status not in CLOSED

    def on_deletion(event: IssueDeleted) -> None:
        if event.issue_id == issue_id:
            server.end("Its issue was deleted.")

    def on_change(event: IssueChanged) -> None:
        if event.issue_id == issue_id and began_open and event.status in CLOSED:
            server.end("Its issue was closed.")
        elif _lacks_sandbox(ctx, server) and confined_work.is_in(ctx.db, server.workspace.id):
            server.end(NOW_CONFINED)

    with ctx.events.subscribed(IssueDeleted, on_deletion), ctx.events.subscribed(IssueChanged, on_change):
        try:
            await server.serve()
        except Exception:
            log.exception("The dev server of %s met a fault in multica-local", issue_id)


def _lacks_sandbox(ctx: Context, server: DevServer) -> bool:
    """Whether it runs unconfined, although its project has not lifted the sandbox."""
    project = project_in(ctx, server.workspace)
    return server.is_confined is False and not (project and project.command_permissions == "full")
