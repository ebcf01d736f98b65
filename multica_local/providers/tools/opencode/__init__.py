"""OpenCode, through `opencode run`."""

import json
import re
from typing import Any

from msgspec.structs import replace

from multica_local.config.schema import NO_BUDGET, McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.base import Launch, LaunchRequest, Provider, flags
from multica_local.providers.launch.json_settings import Variables, merged, parse
from multica_local.providers.launch.mcp_servers import literal_servers
from multica_local.providers.tools.opencode.events import OpenCodeReader

CONFIG = "OPENCODE_CONFIG_CONTENT"  # laid over the user's and the project's files
MODEL_FLAG, OWN_MODEL = re.compile(r"(-m|--model)\b"), re.compile(r'^  "model": "\w', re.MULTILINE)


class OpenCode(Provider):
    reader = OpenCodeReader
    edit_tools = ("write", "edit", "apply_patch")
    program = "opencode"
    install = "npm install -g opencode-ai"
    tested_with = "1.19.5"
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
        in_args = any(MODEL_FLAG.match(word) for word in request.agent.args)
        if request.agent.model or in_args or parse(request.environment.get(CONFIG, ""), CONFIG).get("model"):
            return
        _, settings = await request.execute([request.program, "debug", "config"])
        if not OWN_MODEL.search(settings):
            fix = f"Choose one of `opencode models`: `multica-local agent update {request.name} --model PROVIDER/MODEL`"
            raise RunFailed(Reason.MISSING_CONFIG, f"Neither the agent nor OpenCode's settings name a model. {fix}")

    async def launch(self, request: LaunchRequest) -> Launch:
        argv = [request.program, "run", "--format", "json", "--auto", "--thinking", "--dir", request.directory]
        argv += ["--print-logs", "--log-level", "INFO"]
        argv += ["--title", f"multica-local: {request.name}"]  # or the model is asked for one
        argv += flags(
            {"--model": request.agent.model, "--variant": request.agent.thinking, "--session": request.resume}
        )
        variables = Variables()
        config = parse(request.environment.get(CONFIG, ""), CONFIG)
        servers = {name: _server(server, variables) for name, server in literal_servers(request).items()}
        config["mcp"] = (config.get("mcp") or {}) | servers
        if request.skills:
            config = merged(config, {"skills": {"paths": [str(folder) for folder in request.skills.values()]}})
        if replace(request.agent.budget, runs_per_day=None) != NO_BUDGET:  # it does not tell what a sub-agent uses
            config = merged(config, {"tools": {"task": False}})
        env = {CONFIG: json.dumps(config), **variables.env}
        return Launch(argv=[*argv, *request.agent.args], stdin=request.prompt, env=env)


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
