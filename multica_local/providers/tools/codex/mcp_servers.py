"""A run's MCP servers as Codex's settings. Those go on its command line, so their secrets go in variables."""

import shlex

from multica_local.config.environment import secrets_in
from multica_local.config.schema import CALLBACK_SERVER, McpServer
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import TOKEN_VARIABLE, LaunchRequest

Table = dict[str, object]
Variables = dict[str, str]


def server_settings(request: LaunchRequest) -> tuple[Table, Variables]:
    tables: dict[str, Table] = {CALLBACK_SERVER: {"url": request.callback_url, "bearer_token_env_var": TOKEN_VARIABLE}}
    variables: Variables = {}
    for number, (name, server) in enumerate(request.mcp.items()):
        _check(name, server, request)
        tables[name], more = (_address if server.url else _program)(server, f"MULTICA_MCP_{number}")
        variables |= more
    approved = {"default_tools_approval_mode": "approve"}
    return {f"mcp_servers.{name}": table | approved for name, table in tables.items()}, variables


def _address(server: McpServer, prefix: str) -> tuple[Table, Variables]:
    names = {header: f"{prefix}_{number}" for number, header in enumerate(server.headers)}
    variables = {names[header]: value for header, value in server.headers.items()}
    return {"url": server.url, "env_http_headers": names}, variables


def _program(server: McpServer, variable: str) -> tuple[Table, Variables]:
    """Wraps a stdio server in a shell script that sets its variables.

    Codex hands a variable on only under its own name, where it would reach Codex itself and clash with others.
    """
    exports = [shlex.join(["export", f"{name}={value}"]) for name, value in server.env.items()]
    script = "\n".join([f"unset {variable}", *exports, shlex.join(["exec", server.command or "", *server.args])])
    return {"command": "/bin/sh", "args": ["-c", f'eval "${variable}"'], "env_vars": [variable]}, {variable: script}


def _check(name: str, server: McpServer, request: LaunchRequest) -> None:
    if server.url and any(secret in server.url for secret in secrets_in({**request.environment, "url": server.url})):
        fault = "Codex takes the `url` on its command line, where anyone can read the secret in it. Use `headers`."
        raise RunFailed(Reason.MISSING_CONFIG, f"agents.{request.name}.mcp.{name}: {fault}")
    for variable in server.env:
        if not (variable.isascii() and variable.isidentifier()):
            fault = f"Codex cannot be given the variable {quote(variable)}. Use letters, digits and _."
            raise RunFailed(Reason.MISSING_CONFIG, f"agents.{request.name}.mcp.{name}: {fault}")
