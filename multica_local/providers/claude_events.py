"""Reads Claude Code's `stream-json` output."""

from typing import Any

from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Outcome, Usage
from multica_local.providers.base import JsonReader
from multica_local.providers.causes import classify
from multica_local.providers.endings import finished, unfinished

UNKNOWN_SESSION = "No conversation found"


class ClaudeReader(JsonReader):
    def __init__(self, resume: str | None) -> None:
        super().__init__(resume)
        self._inputs: dict[str, object] = {}
        self._result: dict[str, Any] | None = None
        self._error_codes: list[object] = []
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
            case {"type": "system", "subtype": "permission_denied", "tool_name": str(tool)}:
                self.denied.append(Denial(tool, self._inputs.get(event["tool_use_id"])))
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._resets_at = float(limit["resetsAt"]) if limit["status"] == "rejected" else None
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
        if self.resume and not self.session_id and UNKNOWN_SESSION in error + self.error_tail:
            self.refused = True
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

    def _read_block(self, role: str, block: object) -> None:
        if role == "assistant":
            self._work_on()
        match role, block:
            case "assistant", {"type": "text", "text": str(text)} if text.strip():
                self.say(text)
            case "assistant", {"type": "thinking", "thinking": str(text)} if text.strip():
                self.think(text)
            case "assistant", {"type": "tool_use", "id": str(call_id), "name": str(tool), "input": arguments}:
                self._inputs[call_id] = arguments
                self.open_call(call_id, tool, arguments)
            case "user", {"type": "tool_result", "tool_use_id": str(call_id), **rest}:
                self._inputs.pop(call_id, None)
                self.close_call(call_id, _text_of(rest.get("content") or ""))

    def _work_on(self) -> None:
        """A result is not the end while a background task can start another turn."""
        self.progress += 1
        self.concluded = False
        self._result = None
        self._error_codes = []

    def _conclude(self, result: dict[str, Any]) -> None:
        self._result = result
        self.concluded = True
        # `modelUsage` covers the whole session, and `usage` leaves out sub-agents.
        for model in result.get("model_usage_since_last_result", {}).values():
            so_far = self.usage or Usage()
            self.usage = Usage(
                so_far.input_tokens + int(model["inputTokens"]),
                so_far.output_tokens + int(model["outputTokens"]),
                so_far.cache_read_tokens + int(model["cacheReadInputTokens"]),
                so_far.cache_write_tokens + int(model["cacheCreationInputTokens"]),
                (so_far.cost_usd or 0) + float(model["costUSD"]),
            )


def _error_of(result: dict[str, Any]) -> str:
    errors = result.get("errors")
    return "\n".join(
        str(part) for part in [result.get("result"), *(errors if isinstance(errors, list) else [])] if part
    )


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or f"[{block['type']}]" for block in content)
