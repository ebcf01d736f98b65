"""Says how an agent could reach a case's answer on this computer: before a suite's run, and at each launch."""

from multica_local.config.schema import Project
from multica_local.evals.answer_places import open_copies
from multica_local.model.text import first_few
from multica_local.providers.base import Launch, LaunchRequest
from multica_local.providers.launch.users_servers import uses_run_files
from multica_local.providers.registry import provider_of
from multica_local.work.context import Context

MOST_NAMED = 3


def of_project(ctx: Context, project: Project, test: str) -> str | None:
    """What is open to every agent."""
    if project.command_permissions == "full":
        return "The tests run its code outside the sandbox, by the project's `command_permissions`."
    if copies := [*map(str, open_copies(project, test, ctx.environ))]:
        return f"A copy of the project can be read: {first_few(copies, MOST_NAMED)}."
    return None


def of_launch(request: LaunchRequest, launch: Launch) -> str | None:
    if request.sandbox is None:
        return "It ran with full permissions."
    agents = [name for name, server in request.mcp.items() if server.command and not uses_run_files(server, request)]
    users = provider_of(request.agent.provider).users_servers(request)
    if servers := sorted({*agents, *users, *(server.name for server in launch.outside.values())}):
        return f"Its MCP servers ran outside the sandbox: {', '.join(servers)}."
    return None
