"""Has the user's MCP servers run as the user, though the tool that starts them is in our sandbox.

The tool is given a script in place of each server's program. We start the server outside, in an empty folder, since
`npx`, `uv run` and `python -m` would run what they find in the run's directory. A server that names the run's files
stays in the sandbox.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from multica_local.config.checkout_variables import without_checkout
from multica_local.config.environment import plain_server
from multica_local.config.executable import own_command
from multica_local.config.schema import McpServer
from multica_local.confinement.run_paths import names_run_path
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.rules import Access
from multica_local.process.spawn import Command
from multica_local.providers.base import Launch, LaunchRequest, OutsideServer, Request
from multica_local.providers.launch.json_settings import parse

OTHER_REFERENCE = re.compile(r"\$?\{env:(\w+)\}|^\$([A-Za-z_]\w*)")  # to a variable, as some tools write it
# A file's text, a stored secret, a command's output, and what is a variable to some tools and plain text to others.
FILLED_IN_BY_TOOL = re.compile(r"\{file:|\$\{\w+:(?!-)|^!|\$[A-Za-z_]")


def run_folders(request: Request) -> list[str]:
    """Lists the folders whose files are a confined run's work, even if this run only reads them."""
    assert request.sandbox
    return [*map(str, [_work(request), *request.sandbox.rules.paths(Access.WRITE)])]


def uses_run_files(server: McpServer, request: Request) -> bool:
    """Whether the server's program, an argument or its `cwd` is among the run's files."""
    cwd = [os.path.join(os.curdir, os.path.expanduser(server.cwd))] if server.cwd else []
    return names_run_path([server.command or "", *server.args, *cwd], request.directory, run_folders(request))


def empty_folder(request: Request) -> str:
    """Where a server starts that has the user's rights. No run can write there."""
    return os.path.realpath(request.launch_folder / "empty")


def variables_apart(request: Request) -> dict[str, str]:
    """The variables of a server that has the user's rights. None leads to the run's files, as `VIRTUAL_ENV` may."""
    assert request.sandbox
    kept = without_checkout(request.environment, _work(request), request.place.home.root)
    kept.pop("TMPDIR", None)  # the run can write that
    return kept | {"PATH": request.sandbox.outside_path}


def with_agents_servers(request: LaunchRequest, folder: Path) -> tuple[LaunchRequest, dict[str, OutsideServer]]:
    """Gives the request with a script in `folder` for each program of its `mcp`, and the servers for `with_scripts`.

    If the tool starts servers with more rights than the agent's commands have, those must not reach the folder.
    """
    servers = {
        f"{folder}/.server-agent-{number}": _outside(name, server, request)
        for number, (name, server) in enumerate(request.mcp.items())
        if server.command and not uses_run_files(server, request)
    }
    stand_ins = {server.name: McpServer(script) for script, server in servers.items()}
    return replace(request, mcp={**request.mcp, **stand_ins}), servers


def with_scripts(launch: Launch, servers: Mapping[str, OutsideServer]) -> Launch:
    """Adds each of these scripts, which has its server started outside."""
    sockets = {script: f"{script}.socket" for script in servers}
    scripts = {it: f"#!/bin/sh\nexec {shlex.join([*own_command(), '_outside', sockets[it]])}\n" for it in servers}
    return replace(
        launch,
        removed=[*launch.removed, *sockets.values()],
        folders=[*launch.folders, *{str(server.command.directory) for server in servers.values()}],
        programs={**launch.programs, **scripts},
        outside={**launch.outside, **{sockets[script]: server for script, server in servers.items()}},
    )


def with_entries(
    launch: Launch, request: LaunchRequest, entries: object, folder: Path
) -> tuple[Launch, dict[str, Any]]:
    """Moves the servers of a list in the tool's own settings. Gives the `command` that each must have instead."""
    servers, changes = dict[str, OutsideServer](), {}
    for name, entry, server in _programs(entries, request.environment):
        if uses_run_files(server, request):
            continue
        script = f"{folder}/.server-{len(launch.outside) + len(servers)}"
        servers[script] = _outside(name, server, request)
        changes[name] = {"command": [script] if isinstance(entry["command"], list) else script}
    return with_scripts(launch, servers), changes


def with_file(launch: Launch, request: LaunchRequest, path: Path, key: str) -> Launch:
    """Moves the servers that are under this key in a file of the launch, which is a copy of the user's."""
    settings = read(launch.files.get(str(path), ""), path)
    launch, changes = with_entries(launch, request, entries := entries_in(settings, key), Path(request.temp_dir))
    for name, change in changes.items():
        entries[name] |= change
    return replace(launch, files={**launch.files, str(path): _written(settings, path)}) if changes else launch


def read(text: str, path: Path) -> object:
    """Parses a tool's settings. The tool itself will tell of a fault in them."""
    if path.suffix == ".yaml":
        import yaml

        with suppress(yaml.YAMLError):
            return yaml.safe_load(text)
    with suppress(RunFailed):
        return parse(text.removeprefix("\ufeff"), path)
    return None


def entries_in(settings: object, key: str) -> Any:
    return reduce(lambda table, name: table.get(name) if isinstance(table, dict) else None, key.split("."), settings)


def program_names(entries: object) -> list[str]:
    """Names the entries of a tool's list of servers that start a program, and are turned on."""
    return [
        name
        for name, it in (entries.items() if isinstance(entries, dict) else ())
        if isinstance(it, dict) and "command" in it and it.get("enabled") is not False and not it.get("disabled")
    ]


def _written(settings: object, path: Path) -> str:
    if path.suffix == ".yaml":
        import yaml

        return yaml.safe_dump(settings, sort_keys=False)
    return json.dumps(settings, indent=2)


def _programs(entries: Any, environment: Mapping[str, str]) -> Iterator[tuple[str, Any, McpServer]]:
    """Finds the entries that start a program. One with a value that only the tool can fill in stays with the tool."""
    for name in program_names(entries):
        with suppress(ValidationError, RunFailed, AttributeError, LookupError, TypeError, ValueError):
            yield name, entries[name], plain_server(_server(entries[name]), environment)


def _server(entry: Mapping[str, Any]) -> McpServer:
    given, variables = entry["command"], entry.get("env") or entry.get("environment") or {}
    command, *args = map(_usual, given if isinstance(given, list) else [given, *(entry.get("args") or ())])
    env = {name: _usual(value) for name, value in variables.items()}
    return convert({"command": command, "args": args, "env": env, "cwd": entry.get("cwd")}, McpServer)


def _usual(value: object) -> str:
    """The value with each reference to a variable as `${NAME}`."""
    text = OTHER_REFERENCE.sub(lambda found: f"${{{found[1] or found[2]}}}", str(value))
    if FILLED_IN_BY_TOOL.search(text):
        raise ValueError(text)
    return text


def _outside(name: str, server: McpServer, request: LaunchRequest) -> OutsideServer:
    assert server.command
    argv = [os.path.expanduser(server.command), *server.args]
    return OutsideServer(name, Command(argv, empty_folder(request), variables_apart(request) | server.env))


def _work(request: Request) -> Path:
    repository = request.place.repository
    return repository.top if repository and request.place.is_ours else Path(os.path.realpath(request.directory))
