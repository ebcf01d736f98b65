"""Cursor's command-line agent, in print mode."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import convert

from multica_local.config.environment import users_home
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome, Usage
from multica_local.providers.base import JsonReader, Launch, LaunchRequest, Reader, Request, flags
from multica_local.providers.launch.private_home import MCP_JSON, ToolFolder
from multica_local.providers.launch.wrapped_tool import WrappedTool
from multica_local.providers.output.failure_reasons import Wording, classify
from multica_local.providers.output.outcomes import finished, unfinished

CALL_SUFFIX = "ToolCall"
# Builds differ in how they spell these, and in whether they put them under `usage`.
COUNTS = {
    "input_tokens": ("inputTokens", "input_tokens"),
    "output_tokens": ("outputTokens", "output_tokens"),
    "cache_read_tokens": ("cacheReadTokens", "cache_read_tokens", "cached_input_tokens", "cache_read_input_tokens"),
    "cache_write_tokens": ("cacheWriteTokens", "cache_write_tokens", "cache_creation_input_tokens"),
}
WORDING = Wording(
    phrases={
        Reason.PROVIDER_NETWORK: (r"\[(unavailable|aborted|canceled|deadline exceeded)\]",),  # its transport's codes
        Reason.PROVIDER_QUOTA_LIMIT: (r"(add a payment method|upgrade your plan) to continue",),
        Reason.MODEL_NOT_FOUND_OR_UNAVAILABLE: (r"cannot use this model|model does not work with your current plan",),
        Reason.MISSING_CONFIG: (r"authentication required\. (please )?run",),
        Reason.PROVIDER_AUTH_OR_ACCESS: (r"too many computers",),
    }
)


class CursorReader(JsonReader):
    wording = WORDING

    def __init__(self, resume: str | None) -> None:
        super().__init__(resume)
        self._thought = self.text_buffer(self.think)
        self._answer = ""
        self._trouble = ""
        self._result: dict[str, Any] = {}

    def read(self, line: str) -> None:
        super().read(line.removeprefix("stdout:").removeprefix("stderr:"))

    def handle(self, event: dict[str, Any]) -> None:
        if not self.session_id and (session_id := event.get("session_id")):
            self.session_id = str(session_id)
            self.refused |= self.resume not in (None, self.session_id)
            self.progress += 1
        match event:
            case {"type": "thinking", "text": str(fragment)} if event.get("subtype") != "completed":
                self._thought.add(fragment)
                self.progress += 1
            case {"type": "thinking"}:
                self._thought.release()
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._end_thought_and_trouble()
                if (text := "".join(block["text"] for block in blocks if block["type"] == "text")).strip():
                    self._answer = text
                    self.say(text)
            case {"type": "tool_call", "subtype": "started" | "completed", "call_id": str(call_id)}:
                self._end_thought_and_trouble()
                self._read_call(call_id.partition("\n")[0], event)
            case {"type": "error"} | {"type": "system", "subtype": "error"}:
                self._trouble = _error_of(event)
                self.notice(self._trouble)
            case {"type": "result"}:
                self._thought.release()
                self.concluded = True
                self._result = event
                self.usage = _usage_of(event | (event.get("usage") or {}))

    def judge(self, code: int) -> Outcome:
        """Decides the outcome.

        The exit code is ignored once there is a result, since the tool may linger until it is ended.
        """
        if not self.concluded:
            return unfinished(self, code, self._trouble)
        if self._result.get("is_error") or self._result.get("subtype") == "error":
            told = _error_of(self._result)
            if self._answer and told == self._result.get("result"):  # which begins with all that the agent said
                told = told.rpartition(self._answer)[2].strip()
            error = told or self._trouble or self.exit_report(code)
            return Outcome(classify(error, WORDING), error)
        # The result's own text is every message run together.
        return finished(self, 0, self._answer or self._result.get("result"))

    def _end_thought_and_trouble(self) -> None:
        self._thought.release()
        self._trouble = ""

    def _read_call(self, call_id: str, event: dict[str, Any]) -> None:
        calls = ((key, call) for key, call in event["tool_call"].items() if key.endswith(CALL_SUFFIX))
        key, call = next(calls, ("tool", {"args": event["tool_call"]}))
        if call_id not in self.open_calls:
            self.open_call(call_id, key.removesuffix(CALL_SUFFIX), call.get("args"))
        if event["subtype"] == "completed":
            result = call.get("result")
            self.close_call(call_id, _output_of(result), isinstance(result, dict) and "success" not in result)


def _error_of(event: dict[str, Any]) -> str:
    error = next(filter(None, map(event.get, ("error", "detail", "message", "result"))), "")
    return error if isinstance(error, str) else json.dumps(error)


def _output_of(result: object) -> str:
    match result:
        case {"success": {"stdout": str(output), **rest}} | {"failure": {"stdout": str(output), **rest}}:
            code = rest.get("exitCode")
            return f"{output}{rest.get('stderr', '')}" + (f"[exit code {code}]" if code else "")
        case {"success": {"content": str(output)}}:
            return output
    return json.dumps(result, ensure_ascii=False) if result else ""


def _usage_of(fields: dict[str, Any]) -> Usage | None:
    counts = {key: fields[name] for key, names in COUNTS.items() for name in names if fields.get(name)}
    return convert(counts, Usage) if counts else None


class Cursor(WrappedTool):
    reader = CursorReader
    program = "cursor-agent"
    install = "curl https://cursor.com/install -fsS | bash"
    least_version = "2026.07.20"
    key_variable = "CURSOR_API_KEY"
    honours = frozenset({"model", "executable", "args"})
    reopens_with = ("--resume",)
    reports = frozenset({"tokens"})

    def folders(self, request: Request) -> Sequence[ToolFolder]:
        paths = (_folder(request.environment), users_home(request.environment) / ".cursor")
        return [ToolFolder(path, "chats/*/{id}", caches="projects", servers=MCP_JSON) for path in dict.fromkeys(paths)]

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        argv = [request.program, "-p", "--output-format", "stream-json", "--yolo", "--workspace", request.directory]
        argv += flags({"--model": request.agent.model, "--resume": request.resume})
        return Launch(argv=[*argv, *request.agent.args], stdin=request.prompt)

    def reader_for(self, request: LaunchRequest, launch: Launch) -> Reader:
        """Makes the reader, and checks that the session to resume exists.

        Given an id that it does not know, Cursor starts an empty chat under that id and says nothing.
        """
        reader, chats = CursorReader(request.resume), self.on_disk(request, _folder(request.environment) / "chats")
        if request.resume and chats.is_dir():
            reader.refused = not any((folder / request.resume).exists() for folder in (chats, *chats.iterdir()))
        return reader


def _folder(environment: Mapping[str, str]) -> Path:
    if chosen := environment.get("CURSOR_CONFIG_DIR"):
        return Path(chosen)
    if settings := environment.get("XDG_CONFIG_HOME"):
        return Path(settings, "cursor")
    return users_home(environment) / ".cursor"


PROVIDER = Cursor()
