"""OpenCode, through `opencode run`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from multica_local.config.schema import NO_BUDGET, McpServer, where_to_change
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import Launch, LaunchRequest, Request, flags
from multica_local.providers.launch import tool_logins
from multica_local.providers.launch.json_settings import Variables, merged, parse
from multica_local.providers.launch.mcp_servers import literal_servers
from multica_local.providers.launch.private_home import ToolFolder
from multica_local.providers.launch.slash_commands import defined_command
from multica_local.providers.launch.wrapped_tool import WrappedTool, xdg_folders
from multica_local.providers.tools.opencode.events import OpenCodeReader

CONFIG = "OPENCODE_CONFIG_CONTENT"  # laid over the user's and the project's files
MODEL_FLAG = re.compile(r"(?:^| )(?:-m|--model)[ =](\S+)")
OWN_MODEL = re.compile(r'^  "model": "(\w[^"]*)', re.MULTILINE)
WITH_USERS_SETTINGS = 'to=$XDG_CONFIG_HOME/opencode; mkdir -p "$to"; ln -s "$0"/*.json* "$to"; exec "$@"'
ADD_PROMPT = """export default async () => ({
  "command.execute.before": async (_, output) => { output.parts.unshift({type: "text", text: %s}); },
});
"""
LOGINS = "auth.json"
UNSHOWN = "repos storage tool-output worktree plans"


class OpenCode(WrappedTool):
    reader = OpenCodeReader
    edit_tools = ("write", "edit", "apply_patch")
    program = "opencode"
    install = "npm install -g opencode-ai"
    least_version = tested_with = "1.19.5"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})  # its `steps` only asks the model to stop
    reopens_with = ("--session",)
    reports = reports_live = frozenset({"tokens", "dollars"})
    calls_back_by_mcp = True
    loads_skills = True

    async def check(self, request: LaunchRequest) -> None:
        """Refuses a run with no model named anywhere.

        OpenCode might send the work to its vendor's hosted model, which needs no login.
        """
        await super().check(request)
        model = await _model(request)
        if not model:
            fix = f"Choose one of `opencode models` {where_to_change(request.name, '--model PROVIDER/MODEL')}"
            raise RunFailed(Reason.MISSING_CONFIG, f"Neither the agent nor OpenCode's settings name a model. {fix}")
        if request.sandbox:
            tool_logins.require_key(request.name, xdg_folders(request, "opencode")[1] / LOGINS, model.partition("/")[0])

    def folders(self, request: Request) -> Sequence[ToolFolder]:
        settings, data, state = xdg_folders(request, "opencode")
        keys = {LOGINS: tool_logins.keys_only(data / LOGINS)[0]}
        return [
            ToolFolder(settings, servers=dict.fromkeys(("config.json", "opencode.json", "opencode.jsonc"), "mcp")),
            ToolFolder(data, sessions="opencode*.db", caches="opencode*.db-* snapshot", unshown=UNSHOWN, replaced=keys),
            ToolFolder(state),
        ]

    def guarded_settings(self, request: LaunchRequest) -> Sequence[Path]:
        """Also guards settings with no `$schema`. OpenCode would add one, which would count as the run's change."""
        present = request.settings.present.items()
        bare = [path for path, content in present if path.stem == "opencode" and b'"$schema"' not in content]
        return [*super().guarded_settings(request), *bare]

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        argv = [request.program, "run", "--format", "json", "--auto", "--thinking", "--dir", request.directory]
        argv += ["--print-logs", "--log-level", "INFO"]
        argv += ["--title", f"multica-local: {request.name}"]  # or the model is asked for one
        argv += flags(
            {"--model": request.agent.model, "--variant": request.agent.thinking, "--session": request.resume}
        )
        argv += [f"--file={path}" for path in request.images]
        variables = Variables()
        config = parse(request.environment.get(CONFIG, ""), CONFIG)
        servers = {name: _server(server, variables) for name, server in literal_servers(request).items()}
        config["mcp"] = (config.get("mcp") or {}) | servers
        if request.skills:
            config = merged(config, {"skills": {"paths": [str(folder) for folder in request.skills.values()]}})
        if replace(request.agent.budget, runs_per_day=None) != NO_BUDGET:  # it does not tell what a sub-agent uses
            config = merged(config, {"tools": {"task": False}})
        stdin, files = request.prompt, {}
        users = xdg_folders(request, "opencode")[0]
        if command := defined_command(request, users, ".opencode", ["commands/{}.md", "command/{}.md"]):
            # A command takes all the input as its arguments, so a plugin adds the prompt.
            plugin = Path(request.temp_dir, "multica-prompt.js")
            stdin, files = command.arguments, {str(plugin): ADD_PROMPT % json.dumps(request.prompt)}
            argv += ["--command", command.name.replace(":", "/")]
            config = merged(config, {"plugin": [plugin.as_uri()]})
        env = {CONFIG: json.dumps(config), **variables.env}
        return Launch(argv=[*argv, *request.agent.args], stdin=stdin, env=env, files=files)


async def _model(request: LaunchRequest) -> str | None:
    """Finds the model that the agent names, or else OpenCode's settings."""
    in_args = MODEL_FLAG.search(" ".join(request.agent.args))
    inline = parse(request.environment.get(CONFIG, ""), CONFIG).get("model")
    if model := (in_args and in_args[1]) or request.agent.model or inline:
        return str(model)
    argv = [request.program, "debug", "config"]
    if request.sandbox:  # this loads the project's plugins
        moved = ("CONFIG", "DATA", "STATE", "CACHE")
        variables = {f"XDG_{kind}_HOME": f"{request.temp_dir}/opencode-{kind.lower()}" for kind in moved}
        argv = ["/bin/sh", "-c", WITH_USERS_SETTINGS, str(xdg_folders(request, "opencode")[0]), *argv]
        argv = replace(request.sandbox, variables={**request.sandbox.variables, **variables}, stand_ins={}).wrap(argv)
    found = OWN_MODEL.search((await request.execute(argv))[1])
    return found[1] if found else None


def _server(server: McpServer, variables: Variables) -> dict[str, Any]:
    def hidden(value: str) -> str:
        # The variable is pasted into the JSON as it is, and then searched for `{file:...}`.
        escaped = json.dumps(value)[1:-1].replace("{", r"\u007b")
        return f"{{env:{variables.name_for(escaped)}}}"

    values = {name: hidden(value) for name, value in (server.env or server.headers).items()}
    if server.command:
        command = [hidden(word) for word in (server.command, *server.args)]
        return {"type": "local", "command": command, "environment": values, "enabled": True}
    return {"type": "remote", "url": hidden(server.url or ""), "headers": values, "enabled": True}


PROVIDER = OpenCode()
