"""One turn of the Agent Client Protocol: JSON-RPC on the tool's stdin and stdout, a message a line."""

import json
import re
import shutil
from base64 import b64encode
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from multica_local import __version__
from multica_local.config.schema import McpServer
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Outcome, RunFailed
from multica_local.providers.acp.updates import Json, UpdateReader
from multica_local.providers.base import MISREAD, Launch, LaunchRequest, Reader
from multica_local.providers.launch.mcp_servers import literal_servers, refuse_sse
from multica_local.providers.launch.wrapped_tool import WrappedTool
from multica_local.providers.output.failure_reasons import classify
from multica_local.providers.output.outcomes import finished, unfinished

Steps = Generator[tuple[str, Json], Json, None]
"""Yields requests. Each gives back its result, or raises `RpcError`."""

PROTOCOL_VERSION = 1
LOGIN_REQUIRED, NO_SUCH_METHOD = -32000, -32601
STOPS = {
    "max_turn_requests": (Reason.ITERATION_LIMIT, "The tool reached its limit of model requests."),
    "max_tokens": (Reason.UNKNOWN, "The answer was cut off at the model's output limit."),
    "refusal": (Reason.UNKNOWN, "The tool refused to go on."),
    "cancelled": (Reason.PROCESS_FAILURE, "The tool cancelled its own turn."),
}


class RpcError(Exception):
    def __init__(self, error: object) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        self.code, data = fields.get("code"), fields.get("data")
        if isinstance(data, dict):
            data = data.get("details") or (data and json.dumps(data, ensure_ascii=False))
        super().__init__(": ".join(str(part) for part in (fields.get("message"), data) if part))


class AcpReader(UpdateReader):
    lost_session: ClassVar = re.compile(r"session\b.{0,60}not found|(unknown|no such|no) session", re.IGNORECASE)
    """An error which says, even after the load, that the session cannot be resumed."""

    unexplained: ClassVar = Reason.UNKNOWN  # for an error that names no cause

    def __init__(self, request: LaunchRequest) -> None:
        super().__init__(request.resume)
        self.request = request
        self.capabilities: Json = {}
        self.session: Json = {}  # what the tool said when it opened the session
        self.result: Json | None = None  # the prompt's
        self.failure: Outcome | None = None
        self.awaited = ""  # the method of the latest request
        self.in_dialogue = self.in_handshake = True
        self._stopping = False
        self._id = -1
        self._steps = self._converse()
        self._request(*next(self._steps))

    def handle(self, event: Json) -> None:
        # The tool numbers its own requests too, so only `method` tells them from responses.
        if "method" in event and "id" in event:
            self._send(id=event["id"], **self._serve(event["method"], event.get("params")))
        elif "method" in event:
            if not self.in_handshake:  # or it is replayed history
                self.notified(event["method"], event.get("params") or {})
        elif event.get("id") == self._id and not self.concluded:
            self._advance(event)
        elif "error" in event:
            self.notice(str(RpcError(event["error"])))

    def notified(self, method: str, params: Json) -> None:
        if method == "session/update" and params.get("sessionId", self.session_id) == self.session_id:
            self.take(params["update"])

    def ask_to_stop(self) -> bool:
        if self.in_handshake or not self.in_dialogue:
            return False
        self._stopping = True
        if self.concluded:
            self.in_dialogue = False
        else:
            self._send(method="session/cancel", params={"sessionId": self.session_id})
        return True

    def judge(self, code: int) -> Outcome:
        if self.failure:
            return self.failure
        if self.result is None:
            left_its_turn = not code and not self.in_handshake
            return Outcome(Reason.PROCESS_FAILURE, self.exit_report(code)) if left_its_turn else unfinished(self, code)
        if stop := STOPS.get(str(self.result.get("stopReason"))):
            return Outcome(*stop, self.answer or None)
        return self.verdict(code)

    def verdict(self, code: int) -> Outcome:
        """Judges a turn that the protocol calls complete."""
        return finished(self, code, self.answer)

    def load(self, session_id: str) -> Steps:
        """Loads an earlier session. Sets `refused` if the tool does not have the session."""
        if not (method := self._loading_method()):
            self.refused = True
            return
        try:
            self.session = yield method, {"sessionId": session_id, **self._setting()}
        except RpcError as error:
            # A cause such as a lapsed login would stop a new session too, and is no reason to give this one up.
            self.refused = error.code != LOGIN_REQUIRED and classify(str(error), self.wording) is Reason.UNKNOWN
            raise

    def configure(self) -> Steps:
        if model := self.request.agent.model:
            yield from self.choose_model(model)
        if level := self.request.agent.thinking:
            yield from self.choose_thinking(level)

    def choose_model(self, model: str) -> Steps:
        try:
            if option := self._option("model"):
                yield from self._set_option(option, model)
            else:
                yield "session/set_model", {"sessionId": self.session_id, "modelId": model}
        except RpcError as error:
            reason = classify(str(error), self.wording, otherwise=Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE)
            raise RunFailed(reason, f"The tool did not take the model {model}. {error}") from None

    def choose_thinking(self, level: str) -> Steps:
        if not (option := self._option("thought_level")):
            raise RunFailed(Reason.MISSING_CONFIG, "The tool offers no thinking levels here. Remove `thinking`.")
        try:
            yield from self._set_option(option, level)
        except RpcError as error:
            offered = ", ".join(choice["value"] for choice in option.get("options", ()) if "value" in choice)
            raise RunFailed(Reason.MISSING_CONFIG, f"{error}. Set `thinking` to one of: {offered}.") from None

    def prompt(self) -> Json:
        blocks = [{"type": "text", "text": self.request.prompt}]
        takes_images = (self.capabilities.get("promptCapabilities") or {}).get("image")
        for path, media_type in self.request.images.items() if takes_images else ():
            with suppress(FileNotFoundError):  # it has just been removed
                blocks.append({"type": "image", "mimeType": media_type, "data": b64encode(path.read_bytes()).decode()})
        return {"sessionId": self.session_id, "prompt": blocks}

    def takes_http_servers(self) -> bool:
        return bool((self.capabilities.get("mcpCapabilities") or {}).get("http"))

    def asks_the_person(self, call: Json, options: Sequence[Json]) -> bool:
        """Tells a question, or a plan to approve, from leave to use a tool, which the agent's `permissions` give."""
        return call.get("kind") == "switch_mode" or sum(option.get("kind") == "allow_once" for option in options) > 1

    def closes_stdin_when_done(self) -> bool:
        """Tells whether to close stdin as soon as the dialogue is over, which asks the tool to exit."""
        return True

    def _converse(self) -> Steps:
        # With no file or terminal capability, the tool uses its own.
        client = {"clientCapabilities": {}, "clientInfo": {"name": "multica-local", "version": __version__}}
        hello = yield "initialize", {"protocolVersion": PROTOCOL_VERSION, **client}
        if (version := hello.get("protocolVersion", PROTOCOL_VERSION)) != PROTOCOL_VERSION:
            cause = f"The tool speaks version {version} of the Agent Client Protocol, and we speak {PROTOCOL_VERSION}."
            raise RunFailed(Reason.RUNTIME_VERSION_UNSUPPORTED, cause)
        self.capabilities = hello.get("agentCapabilities") or {}
        self.resumable = bool(self._loading_method())
        if self.resume:
            yield from self.load(self.resume)
        else:
            self.session = yield "session/new", self._setting()
        if self.refused:
            raise RunFailed(Reason.UNKNOWN, f"The tool cannot resume session {self.resume}.")
        self.session_id = (self.session.get("sessionId") or self.resume) if self.resume else self.session["sessionId"]
        yield from self.configure()
        self.in_handshake = False
        self.result = yield "session/prompt", self.prompt()

    def _loading_method(self) -> str | None:
        if self.capabilities.get("loadSession"):
            return "session/load"
        resumes = (self.capabilities.get("sessionCapabilities") or {}).get("resume") is not None
        return "session/resume" if resumes else None

    def _advance(self, response: Json) -> None:
        self.progress += 1
        try:
            if response.get("error") is not None:
                self._request(*self._steps.throw(RpcError(response["error"])))
            else:
                self._request(*self._steps.send({**(response.get("result") or {})}))
            return
        except StopIteration:
            pass
        except RpcError as error:
            self.failure = Outcome(self._cause(error), str(error))
        except RunFailed as failure:
            self.failure = failure.outcome
        except MISREAD:
            cause = f"Could not read the tool's reply to {self.awaited}: {json.dumps(response)}"
            self.failure = Outcome(Reason.EMPTY_OR_UNPARSEABLE_OUTPUT, cause)
        if self.resume and self.failure and not self.open_calls and not self.answer:
            self.refused |= bool(self.lost_session.search(self.failure.error or ""))
        self.close_calls()
        self.flush_text()
        self.concluded = True
        self.in_dialogue = not (self._stopping or self.failure or self.closes_stdin_when_done())

    def _cause(self, error: RpcError) -> Reason:
        if error.code != LOGIN_REQUIRED:
            return classify(str(error), self.wording, otherwise=self.unexplained)
        # Before the prompt, no service has seen a key that it could reject.
        return Reason.MISSING_CONFIG if self.in_handshake else classify(str(error), self.wording)

    def _serve(self, method: str, params: object) -> Json:
        if method != "session/request_permission" or not isinstance(params, dict):
            return {"error": {"code": NO_SUCH_METHOD, "message": "Method not found"}}
        # Never `allow_always`, which can outlive the run.
        call, options = params.get("toolCall") or {}, params.get("options") or ()
        once = [option for option in options if option.get("kind") == "allow_once"]
        if once and not (self._stopping or self.asks_the_person(call, options)):
            return {"result": {"outcome": {"outcome": "selected", "optionId": once[0]["optionId"]}}}
        if not self._stopping:
            self.denied.append(Denial(self.tool_name(call), call.get("rawInput")))
        return {"result": {"outcome": {"outcome": "cancelled"}}}

    def _option(self, category: str) -> Json | None:
        options = self.session.get("configOptions") or ()
        return next((option for option in options if option.get("category") == category), None)

    def _set_option(self, option: Json, value: str) -> Steps:
        # The reply has all the options anew, since one can depend on another.
        choice = {"sessionId": self.session_id, "configId": option["id"], "value": value}
        self.session |= yield "session/set_config_option", choice

    def _setting(self) -> Json:
        if not (self.capabilities.get("mcpCapabilities") or {}).get("sse"):
            refuse_sse(self.request)
        over_http = self.takes_http_servers()
        servers = literal_servers(self.request) if over_http else self.request.mcp
        if not over_http and (names := [name for name, server in servers.items() if server.url]):
            cause = f"The tool takes no MCP server over HTTP. Remove {', '.join(names)} from the agent's `mcp`."
            raise RunFailed(Reason.MISSING_CONFIG, cause)
        return {"cwd": self.request.directory, "mcpServers": [self._server(*entry) for entry in servers.items()]}

    def _server(self, name: str, server: McpServer) -> Json:
        if not server.command:
            return {"type": server.type or "http", "name": name, "url": server.url, "headers": _pairs(server.headers)}
        # The protocol asks for an absolute path.
        found = "/" not in server.command and shutil.which(server.command, path=self.request.environment.get("PATH"))
        return {"name": name, "command": found or server.command, "args": server.args, "env": _pairs(server.env)}

    def _request(self, method: str, params: Json) -> None:
        self._id += 1
        self.awaited = method
        self._send(id=self._id, method=method, params=params)

    def _send(self, **message: object) -> None:
        self.outgoing.append(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


class AcpProvider(WrappedTool):
    dialogue: ClassVar[type[AcpReader]] = AcpReader

    def reader_for(self, request: LaunchRequest, launch: Launch) -> Reader:
        return self.dialogue(request if launch.mcp is None else replace(request, mcp=launch.mcp))


def _pairs(values: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]
