"""Pi, in JSON mode."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from multica_local.config.schema import McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from multica_local.providers.base import JsonReader, Launch, LaunchRequest, Request, flags
from multica_local.providers.launch import tool_logins
from multica_local.providers.launch.json_settings import parse
from multica_local.providers.launch.mcp_servers import escaped_servers, refuse_sse
from multica_local.providers.launch.private_home import MCP_JSON, ToolFolder
from multica_local.providers.launch.slash_commands import defined_command
from multica_local.providers.launch.wrapped_tool import WrappedTool, folder_named
from multica_local.providers.output.failure_reasons import Wording, classify
from multica_local.providers.output.outcomes import finished, lacks_session, unfinished
from multica_local.providers.output.token_counts import usage_of

UNKNOWN_SESSION = "No session found|Session found in different project|session working directory does not"
LEADING_STATUS = re.compile(r"[45]\d\d\b")
LOGINS = "auth.json"
COUNTS = ("input", "output", "cacheRead", "cacheWrite")
WORDING = Wording(
    phrases={
        Reason.PROVIDER_SERVER_ERROR: (r"^provider (finish reason|stopped with): error",),
        Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: (r"^server requested \d+s retry delay \(max: \d+s\)$",),
    }
)


class PiReader(JsonReader):
    wording = WORDING

    def __init__(self, resume: str | None) -> None:
        super().__init__(resume)
        self._answer: str | None = None
        self._failure = ""

    def handle(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "session", "id": str(session_id)}:
                self.session_id = session_id
            case {"type": "agent_start"}:
                self.concluded = False
            case {"type": "message_update" | "tool_execution_update"}:
                self.progress += 1
            case {"type": "message_end", "message": {"role": "assistant"}}:
                self._read_reply(event["message"])
            case {"type": "tool_execution_start", "toolCallId": str(call_id), "toolName": str(tool)}:
                self.open_call(call_id, tool, event.get("args"))
            case {"type": "tool_execution_end", "toolCallId": str(call_id)}:
                blocks = event.get("result", {}).get("content", ())
                output = "\n".join(block.get("text", f"[{block['type']}]") for block in blocks)
                self.close_call(call_id, output, bool(event.get("isError")))
            case {"type": "compaction_end", "result": {"usage": dict(usage)}}:
                self.progress += 1
                self._count(usage)
            case {"type": "agent_settled"}:
                self.concluded = True

    def judge(self, code: int) -> Outcome:
        self.refused = lacks_session(self, UNKNOWN_SESSION)
        if self._failure and not code:  # Pi exits with 0 whatever the model's service said
            status = LEADING_STATUS.match(self._failure)
            return Outcome(classify(self._failure, WORDING, status=status and int(status[0])), self._failure)
        if self._answer is None:
            return unfinished(self, code, self._failure)
        return finished(self, code, self._answer)

    def _read_reply(self, message: dict[str, Any]) -> None:
        self._answer, self._failure = None, ""
        texts = []
        for block in message["content"]:
            match block:
                case {"type": "thinking", "thinking": str(text)} if text.strip():
                    self.think(text)
                case {"type": "text", "text": str(text)} if text.strip():
                    texts.append(text)
                    self.say(text)
        if message["stopReason"] in ("error", "aborted"):
            self._failure = str(message.get("errorMessage") or f"The request ended as {message['stopReason']}.")
            self.notice(self._failure)
        elif message["stopReason"] != "toolUse":
            self._answer = "\n".join(texts)
        self._count(message.get("usage", {}))

    def _count(self, usage: dict[str, Any]) -> None:
        self.usage = (self.usage or Usage()) + usage_of(usage, *COUNTS, cost=usage.get("cost", {}).get("total"))


class Pi(WrappedTool):
    reader = PiReader
    edit_tools = ("write", "edit")
    program = "pi"
    install = "npm install -g @earendil-works/pi-coding-agent"
    least_version = tested_with = "1.11.0"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    reopens_with = ("--session",)
    thinking_levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    calls_back_by_mcp = True
    loads_skills = True
    reports = reports_live = frozenset({"tokens", "dollars"})

    def folders(self, request: Request) -> Sequence[ToolFolder]:
        keys = {LOGINS: tool_logins.keys_only(_home(request) / LOGINS)[0]}
        return [ToolFolder(_home(request), sessions="sessions/*/*{id}.jsonl", replaced=keys, servers=MCP_JSON)]

    def check_login(self, request: LaunchRequest) -> None:
        if model := request.agent.model:
            service = model.partition("/")[0] if "/" in model else None
        else:
            settings = _home(request) / "settings.json"
            service = parse(tool_logins.text_of(settings), settings).get("defaultProvider")
        tool_logins.require_key(request.name, _home(request) / LOGINS, service)

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        extension = f"{request.temp_dir}/multica-mcp.js"
        argv = [request.program, "-p", "--mode", "json", "--extension", extension]
        argv += flags(
            {"--model": request.agent.model, "--thinking": request.agent.thinking, "--session": request.resume}
        )
        argv += [word for folder in request.skills.values() for word in ("--skill", str(folder))]
        command = defined_command(request, _home(request), ".pi", ["prompts/{}.md"])
        argv += [] if command else [f"@{path}" for path in request.images]  # they would join the command's arguments
        files = {extension: _extension(request, adds_prompt=bool(command))}
        return Launch(argv=[*argv, *request.agent.args], stdin=str(command or request.prompt), files=files)


def _home(request: Request) -> Path:
    return folder_named(request, "PI_CODING_AGENT_DIR", ".pi/agent")


def _extension(request: LaunchRequest, adds_prompt: bool) -> str:
    """Returns an extension that adds the MCP servers for one run, since Pi has no flag for them.

    It adds the prompt too, if the input is a command, which takes all of that as its arguments.
    """
    refuse_sse(request)
    calls = "".join(
        f"  pi.registerMcpServer({json.dumps(name)}, {json.dumps(_server(server) | {'exposure': 'direct'})});\n"
        for name, server in escaped_servers(request, _literal).items()
    )
    if adds_prompt:
        message = {"customType": "multica-local", "content": request.prompt, "display": True}
        calls += f'  pi.on("before_agent_start", () => ({json.dumps({"message": message})}));\n'
    return f"export default (pi) => {{\n{calls}}};\n"


def _server(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"url": server.url, "headers": server.headers}
    return {"command": server.command, "args": server.args, "env": server.env}


def _literal(value: str) -> str:
    """Escapes a value, since Pi would fill in a `$NAME`, and run a value that starts with `!`."""
    return re.sub(r"[$!]", r"$\g<0>", value)


PROVIDER = Pi()
