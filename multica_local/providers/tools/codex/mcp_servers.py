"""A run's MCP servers as Codex's settings. Those go on its command line, so their secrets go in variables."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from multica_local.config.environment import secrets_in
from multica_local.config.schema import CALLBACK_SERVER, McpServer
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import TOKEN_VARIABLE, Launch, LaunchRequest, Request
from multica_local.providers.launch import users_servers
from multica_local.providers.launch.mcp_servers import refuse_sse
from multica_local.providers.launch.our_sandbox import sandbox_script
from multica_local.providers.tools.codex import project_settings

KEPT = (
    *("enabled", "required", "enabled_tools", "disabled_tools", "tools", "default_tools_approval_mode"),
    *("cwd", "bearer_token_env_var", "startup_timeout_sec", "tool_timeout_sec"),
)
Table = dict[str, Any]
Variables = dict[str, str]


def server_settings(request: LaunchRequest, projects: object) -> tuple[Table, Variables]:
    """`projects` is the `mcp_servers` of the project's configuration. The agent's servers come before them."""
    refuse_sse(request)
    tables: dict[str, Table] = {CALLBACK_SERVER: {"url": request.callback_url, "bearer_token_env_var": TOKEN_VARIABLE}}
    variables: Variables = {}
    for number, (name, server) in enumerate(request.mcp.items()):
        _check(name, server, request)
        tables[name], more = (_address if server.url else _program)(server, f"MULTICA_MCP_{number}")
        variables |= more
    settings, more = projects_servers(request, projects)
    settings |= {f"mcp_servers.{name}": table for name, table in tables.items()}
    approved = {"default_tools_approval_mode": "approve"}
    return {key: approved | table for key, table in settings.items()}, variables | more


def projects_servers(request: Request, projects: object) -> tuple[Table, Variables]:
    settings, variables = Table(), Variables()
    for number, (name, table) in enumerate(projects.items() if isinstance(projects, dict) else ()):
        settings[f"mcp_servers.{name}"], more = _projects_server(name, table, f"MULTICA_PROJECT_MCP_{number}", request)
        variables |= more
    return settings, variables


def with_users_servers(launch: Launch, request: LaunchRequest, plugins: Table) -> tuple[Launch, LaunchRequest, Table]:
    """Has the agent's servers, the user's and their plugins' start apart from the run's files, or else in our sandbox.

    Gives the launch, the request with the agent's, and the settings for the user's.
    """
    assert request.sandbox
    # Codex starts a server outside its own sandbox, so a command must not reach the scripts.
    folder, empty = Path(os.path.realpath(request.launch_folder), "servers"), users_servers.empty_folder(request)
    configured = project_settings.users_config(request).get("mcp_servers")
    entries = plugins | (configured if isinstance(configured, dict) else {})
    agents, users = {name: it for name, it in request.mcp.items() if it.command}, dict(_programs_in(entries))
    sandbox = request.sandbox.allowing(Access.HIDDEN, [folder] if agents or users else [])
    scripts: dict[str, str] = {}

    def command_in_sandbox(server: McpServer) -> str | None:
        if not users_servers.uses_run_files(server, request):
            return None
        path = f"{folder}/confined-{len(scripts)}"
        scripts[path] = sandbox_script(request, sandbox, [os.path.expanduser(server.command or "")])
        return path

    servers, changes = dict(request.mcp), Table()
    for name, server in agents.items():
        script = command_in_sandbox(server)
        servers[name] = replace(server, command=script) if script else started_in(empty, server)
    for name, server in users.items():
        script = command_in_sandbox(server)
        changes[name] = {"command": script} if script else {"cwd": server.cwd or empty}
    if launch.sandbox:  # ours is around Codex, and would bind its servers too
        with_scripts, outside = users_servers.with_agents_servers(request, folder)
        servers |= {server.name: with_scripts.mcp[server.name] for server in outside.values()}
        launch = users_servers.with_scripts(launch, outside)
        launch, moved = users_servers.with_entries(launch, request, entries, folder)
        changes |= moved
    folders = [*launch.folders, str(folder), empty]
    launch = replace(launch, folders=folders, programs={**launch.programs, **scripts})
    settings = {f"mcp_servers.{name}": plugins.get(name, {}) | changes[name] for name in changes if "." not in name}
    return launch, replace(request, mcp=servers, sandbox=sandbox), settings


def _programs_in(entries: object) -> Iterator[tuple[str, McpServer]]:
    """Finds the servers of the user's configuration that are programs. Codex itself tells of one that is not valid."""
    for name, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict) and "command" in entry:
            with suppress(ValidationError):
                yield name, convert({key: entry[key] for key in ("command", "args", "cwd") if key in entry}, McpServer)


def started_in(folder: str, server: McpServer) -> McpServer:
    return replace(
        server, command="/bin/sh", args=("-c", 'cd "$0" && exec "$@"', folder, str(server.command), *server.args)
    )


def _projects_server(name: str, entry: Any, variable: str, request: Request) -> tuple[Table, Variables]:
    """Keeps the keys that limit a server's tools. In a confined run, its program starts in our sandbox."""
    try:
        fields = {key: entry[key] for key in ("command", "args", "env", "url") if key in entry}
        server = convert(fields | {"headers": entry.get("http_headers", {})}, McpServer)
        kept: Table = {key: entry[key] for key in KEPT if key in entry}
        table, variables = (_address if server.url else _program)(server, variable)
        if server.url:
            table["env_http_headers"] |= entry.get("env_http_headers", {})
            return kept | table, variables
        table["env_vars"] = [variable, *entry.get("env_vars", ())]
    except (ValidationError, AttributeError, TypeError) as error:
        fault = f"The server {quote(name)} in the project's .codex/config.toml is not valid ({error}). Correct it."
        raise RunFailed(Reason.MISSING_CONFIG, fault) from None
    if request.sandbox:
        # Codex's own PATH lacks the project's folders.
        path = shlex.join(["export", f"PATH={request.environment.get('PATH', os.defpath)}"])
        variables[variable] = f"{path}\n{variables[variable]}"
        table["command"], *table["args"] = request.sandbox.wrap(["/bin/sh", "-c", f'eval "${variable}"'])
    return kept | table, variables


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
