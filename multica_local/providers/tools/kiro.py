"""Kiro CLI, through `kiro-cli acp`."""

import re
from collections.abc import Sequence

from multica_local.model.reasons import Reason
from multica_local.providers.acp.protocol import AcpProvider, AcpReader, Steps
from multica_local.providers.acp.updates import Json
from multica_local.providers.base import Launch, LaunchRequest, Request, flags
from multica_local.providers.launch.private_home import ToolFolder
from multica_local.providers.launch.wrapped_tool import folder_named, xdg_folders
from multica_local.providers.output.failure_reasons import Wording

# The other form of an update, in a notification of its own.
FIELDS = {"name": "title", "parameters": "rawInput", "output": "rawOutput"}
KINDS = {"AgentMessageChunk": "agent_message_chunk", "ToolCall": "tool_call", "ToolCallUpdate": "tool_call_update"}
# It passes on no status, only the words and exception names of the AWS SDK.
WORDING = Wording(
    phrases={
        Reason.PROVIDER_NETWORK: (r"dispatch failure",),
        Reason.PROVIDER_AUTH_OR_ACCESS: (r"accessdeniedexception",),
        Reason.API_INVALID_REQUEST: (r"validationexception$",),  # alone, since words after it may name an overflow
        Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT: (r"model you've selected is temporarily unavailable",),
        Reason.PROVIDER_SERVER_ERROR: (r"service failed to process the request",),
        Reason.EMPTY_OR_UNPARSEABLE_OUTPUT: (r"next message: .{0,80}eof while parsing",),
        Reason.MISSING_CONFIG: (r"credentials: no token",),
    }
)


class KiroReader(AcpReader):
    wording = WORDING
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

    def closes_stdin_when_done(self) -> bool:
        return False  # text can trail the prompt's reply, so it gets `exit_grace` first

    def wrap_up(self) -> None:
        super().wrap_up()
        # Some versions never answer the load of a stale id, and every retry would wait on it again.
        self.refused |= self.awaited == "session/load" and not self.concluded


class Kiro(AcpProvider):
    dialogue = KiroReader
    program = "kiro-cli"
    install = "curl -fsSL https://cli.kiro.dev/install | bash"
    least_version = "2.1.1"
    key_variable = "KIRO_API_KEY"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    reopens_with = ("chat", "--resume-id")
    thinking_levels = ("low", "medium", "high", "xhigh", "max")

    def folders(self, request: Request) -> Sequence[ToolFolder]:
        _, data, _ = xdg_folders(request, "kiro-cli")  # its login is in a database there, which is not shown
        return [
            ToolFolder(folder_named(request, "KIRO_HOME", ".kiro"), sessions="sessions/cli/{id}*"),
            ToolFolder(data),
        ]

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        effort = flags({"--effort": request.agent.thinking})
        return Launch(argv=[request.program, "acp", "--trust-all-tools", *effort, *request.agent.args], stdin="")


PROVIDER = Kiro()
