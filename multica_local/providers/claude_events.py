"""Reads Claude Code's `stream-json` output."""

import re
from typing import Any

from msgspec import convert
from msgspec.structs import astuple

from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Outcome, Usage
from multica_local.providers.base import JsonReader
from multica_local.providers.causes import classify
from multica_local.providers.endings import finished, unfinished
from multica_local.providers.sandbox import shows_blocking

UNKNOWN_SESSION = re.compile("No conversation found|--resume requires a valid session")
DENIED_PATH = "denied by your permission settings"
NO_SANDBOX = "Sandbox is required but failed to initialize"
MODEL_USAGE = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadInputTokens",
    "cache_write_tokens": "cacheCreationInputTokens",
    "cost_usd": "costUSD",
}
PLAIN_USAGE = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_tokens": "cache_read_input_tokens",
    "cache_write_tokens": "cache_creation_input_tokens",
}


class ClaudeReader(JsonReader):
    def __init__(self, resume: str | None) -> None:
        super().__init__(resume)
        self._calls: dict[str, Denial] = {}  # what to record of each open call, should it be denied
        self._denied_ids: set[str] = set()
        self._result: dict[str, Any] | None = None
        self._error_codes: list[object] = []
        self._sandbox_fault = ""
        self._resets_at: float | None = None

    def handle(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session_id)}:
                self.session_id = session_id
                self._work_on()
            case {"type": "system", "subtype": "thinking_tokens" | "compact_boundary" | "task_progress"}:
                self.progress += 1
            case {"type": "system", "subtype": "api_retry"}:
                cause = event.get("error_status") or event.get("error")
                self.notice(f"The request failed ({cause}). Retry {event.get('attempt')} follows.")
            case {"type": "system", "subtype": "model_fallback", "content": str(text)}:
                self.notice(text)
            case {"type": "system", "subtype": "permission_denied", "tool_use_id": str(call_id)}:
                self._deny(call_id, self._calls.get(call_id))
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                reached = limit["status"] == "rejected" and not limit.get("isUsingOverage")
                self._resets_at = float(limit["resetsAt"]) if reached and "resetsAt" in limit else None
            case {"type": "assistant", "is_api_error_message": True}:
                self._error_codes = [event.get(key) for key in ("api_error", "error", "api_error_type")]
                self.notice(_text_of(event["message"]["content"]))
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._read_block(event["type"], block)
            case {"type": "result"}:
                self._conclude(event)

    def judge(self, code: int) -> Outcome:
        result = self._result
        error = _error_of(result) if result else ""
        if self.resume and not self.session_id and UNKNOWN_SESSION.search(error + self.error_tail):
            self.refused = True
        if self._sandbox_fault:  # no command could run, though Claude Code reports a success
            fix = "If the server's TMPDIR is a long path, start it with a shorter one: sockets are made there."
            return Outcome(Reason.MISSING_CONFIG, f"{self._sandbox_fault}\n{fix}")
        if result is None:
            return unfinished(self, code)
        if not result.get("is_error"):
            return finished(self, code, result.get("result"))
        ending = result.get("terminal_reason")
        reason = classify(
            error,
            codes=[ending, result.get("subtype"), *self._error_codes],
            status=result.get("api_error_status"),
            otherwise=Reason.UNKNOWN if ending == "api_error" else Reason.PROCESS_FAILURE,
        )
        if self._resets_at and reason is Reason.PROVIDER_CAPACITY_OR_RATE_LIMIT:
            reason = Reason.PROVIDER_QUOTA_LIMIT
        resets_at = self._resets_at if reason is Reason.PROVIDER_QUOTA_LIMIT else None
        return Outcome(reason, error or self.exit_report(code), resets_at=resets_at)

    def _read_block(self, role: str, block: Any) -> None:
        if role == "assistant":
            self._work_on()
        match role, block:
            case "assistant", {"type": "text", "text": str(text)} if text.strip():
                self.say(text)
            case "assistant", {"type": "thinking", "thinking": str(text)} if text.strip():
                self.think(text)
            case "assistant", {"type": "tool_use", "id": str(call_id), "name": str(tool), "input": arguments}:
                self._calls[call_id] = Denial(tool, arguments)
                self.open_call(call_id, tool, arguments)
            case "user", {"type": "tool_result", "tool_use_id": str(call_id), **rest}:
                output = _text_of(rest.get("content") or "")
                if rest.get("is_error") and output.startswith(NO_SANDBOX):
                    self._sandbox_fault = output
                call = self._calls.pop(call_id, None)
                if rest.get("is_error") and (DENIED_PATH in output or shows_blocking(output)):
                    self._deny(call_id, call)
                self.close_call(call_id, output)

    def _deny(self, call_id: str, call: Denial | None) -> None:
        if call and call_id not in self._denied_ids:
            self._denied_ids.add(call_id)
            self.denied.append(call)

    def _work_on(self) -> None:
        """A result is not the end while a background task can start another turn."""
        self.progress += 1
        self.concluded = False
        self._result = None
        self._error_codes = []

    def _conclude(self, result: dict[str, Any]) -> None:
        self._result = result
        self.concluded = True
        for denial in result.get("permission_denials", ()):
            self._deny(denial["tool_use_id"], Denial(denial["tool_name"], denial["tool_input"]))
        for usage in self._usages_of(result):
            self.usage = _add(self.usage, usage) if self.usage else usage

    def _usages_of(self, result: dict[str, Any]) -> list[Usage]:
        """The other totals of a result leave out sub-agents, or cover the whole session."""
        if models := result.get("model_usage_since_last_result"):
            return [
                convert({key: model[name] for key, name in MODEL_USAGE.items()}, Usage) for model in models.values()
            ]
        tokens = {key: result.get("usage", {}).get(name, 0) for key, name in PLAIN_USAGE.items()}
        cost = None if self.resume or self.usage else result.get("total_cost_usd")
        return [convert(tokens | {"cost_usd": cost}, Usage)] if any(tokens.values()) else []


def _add(one: Usage, other: Usage) -> Usage:
    return Usage(*((mine or 0) + (theirs or 0) for mine, theirs in zip(astuple(one), astuple(other), strict=True)))


def _error_of(result: dict[str, Any]) -> str:
    errors = result.get("errors")
    return "\n".join(
        str(part) for part in [result.get("result"), *(errors if isinstance(errors, list) else [])] if part
    )


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or f"[{block['type']}]" for block in content)
