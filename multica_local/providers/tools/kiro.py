"""Kiro CLI, through `kiro-cli acp`."""

import re

from multica_local.providers.acp.protocol import AcpProvider, AcpReader, Steps
from multica_local.providers.acp.updates import Json
from multica_local.providers.base import Launch, LaunchRequest, flags

# The other form of an update, in a notification of its own.
FIELDS = {"name": "title", "parameters": "rawInput", "output": "rawOutput"}
KINDS = {"AgentMessageChunk": "agent_message_chunk", "ToolCall": "tool_call", "ToolCallUpdate": "tool_call_update"}


class KiroReader(AcpReader):
    lost_session = re.compile(
        rf"{AcpReader.lost_session.pattern}|active in another process|image dimensions exceed", re.IGNORECASE
    )

    def configure(self) -> Steps:
        if model := self.request.agent.model:  # the thinking level is on the command line
            yield from self.choose_model(model)

    def prompt(self) -> Json:
        params = super().prompt()
        return params | {"content": params["prompt"]}  # its documentation and the program disagree on the name

    def notified(self, method: str, params: Json) -> None:
        if method == "session/notification":
            update = {FIELDS.get(key, key): value for key, value in params["update"].items()}
            kind = update.get("sessionUpdate") or KINDS.get(update["type"])
            method, params = "session/update", params | {"update": update | {"sessionUpdate": kind}}
        super().notified(method, params)

    def hangs_up(self) -> bool:
        return False  # text can trail the prompt's reply, so it gets `exit_grace` first

    def wrap_up(self) -> None:
        super().wrap_up()
        # Some versions never answer the load of a stale id, and every retry would wait on it again.
        self.refused |= self.awaited == "session/load" and not self.concluded


class Kiro(AcpProvider):
    dialogue = KiroReader
    program = "kiro-cli"
    install = "curl -fsSL https://cli.kiro.dev/install | bash"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    reopens_with = ("chat", "--resume-id")
    thinking_levels = ("low", "medium", "high", "xhigh", "max")

    async def launch(self, request: LaunchRequest) -> Launch:
        effort = flags({"--effort": request.agent.thinking})
        return Launch(argv=[request.program, "acp", "--trust-all-tools", *effort, *request.agent.args], stdin="")


PROVIDER = Kiro()
