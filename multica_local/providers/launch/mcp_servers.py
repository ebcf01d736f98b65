"""A run's MCP servers: the user's own, and ours."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from multica_local.config.schema import CALLBACK_SERVER, McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import TOKEN_VARIABLE, LaunchRequest


def callback(request: LaunchRequest, token: str = f"${{{TOKEN_VARIABLE}}}") -> dict[str, McpServer]:
    """Describes our own MCP server. By default it only names its token, for a tool that fills in `${NAME}`."""
    return {CALLBACK_SERVER: McpServer(url=request.callback_url, headers={"Authorization": f"Bearer {token}"})}


def refuse_sse(request: LaunchRequest) -> None:
    """Fails the run of a tool that lacks the SSE transport, if one of the agent's servers needs it."""
    for name in (name for name, server in request.mcp.items() if server.type == "sse"):
        fix = "Give its streamable HTTP address, which often ends in /mcp, and remove `type`."
        raise RunFailed(Reason.MISSING_CONFIG, f"agents.{request.name}.mcp.{name}: this tool cannot use SSE. {fix}")


def literal_servers(request: LaunchRequest) -> dict[str, McpServer]:
    return {**request.mcp, **callback(request, request.environment[TOKEN_VARIABLE])}


def escaped_servers(request: LaunchRequest, escape: Callable[[str], str]) -> dict[str, McpServer]:
    """Lists the servers for a tool that fills in `${NAME}`. `escape` keeps it from doing so to the user's values."""

    def kept(values: Mapping[str, str]) -> dict[str, str]:
        return {name: escape(value) for name, value in values.items()}

    theirs = {name: replace(it, env=kept(it.env), headers=kept(it.headers)) for name, it in request.mcp.items()}
    return theirs | callback(request)
