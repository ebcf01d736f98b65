"""Finds the MCP servers of the user's plugins that Codex would start in the run's directory."""

import json
from collections.abc import Iterator

from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import LaunchRequest
from multica_local.providers.launch.users_servers import entries_in, read
from multica_local.providers.tools.codex import project_settings
from multica_local.providers.tools.codex.mcp_servers import KEPT
from multica_local.providers.tools.codex.overrides import settings_among
from multica_local.providers.tools.codex.project_settings import Table

PROGRAM = ("command", "args", "env", "env_vars")


async def as_entries(request: LaunchRequest) -> Table:
    """Gives each as an entry of the user's configuration, which takes the place of the plugin's."""
    if not (options := dict(_options(request))):  # so most runs need not wait for Codex's list
        return {}
    argv = [request.program, *settings_among(request.agent.args), "mcp", "list", "--json"]
    _, output = await request.execute(["/bin/sh", "-c", 'cd / && exec "$@" 2>/dev/null', "sh", *argv])
    try:
        programs = {it["name"]: it["transport"] for it in json.loads(output) if it["enabled"]}
    except (ValueError, LookupError, TypeError):
        fault = "Codex did not list its plugins' MCP servers, so they cannot be kept from the run's files."
        raise RunFailed(Reason.MISSING_CONFIG, f"{fault} See why with `codex mcp list`.") from None
    return {
        name: options[name] | {key: program[key] for key in PROGRAM if program.get(key)}
        for name, program in programs.items()
        if name in options and "command" in program and not program.get("cwd")
    }


def _options(request: LaunchRequest) -> Iterator[tuple[str, Table]]:
    """Gives the name of each such server, and what the plugin and the user say of its tools."""
    config, cache = project_settings.users_config(request), project_settings.codex_home(request) / "plugins/cache"
    for path in sorted([*cache.glob("*/*/*/.mcp.json"), *cache.glob("*/*/*/.*-plugin/plugin.json")]):
        market, plugin, *_ = path.relative_to(cache).parts
        users = config.get("plugins", {}).get(f"{plugin}@{market}", {}).get("mcp_servers", {})
        servers = read(path.read_text(errors="replace"), path)
        if isinstance(named := entries_in(servers, "mcpServers") or servers, str):  # the manifest names their file
            file = path.parents[1] / named
            servers = read(file.read_text(errors="replace"), file) if file.is_file() else None
            named = entries_in(servers, "mcpServers") or servers
        for name, entry in named.items() if isinstance(named, dict) else ():
            is_program = isinstance(entry, dict) and "command" in entry and not entry.get("cwd")
            if is_program and name not in config.get("mcp_servers", {}):
                yield name, {key: entry[key] for key in KEPT if entry.get(key) is not None} | users.get(name, {})
