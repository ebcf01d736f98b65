"""Reads the output of `codex exec --json`."""

import json
from typing import Any

from multica_local.model.records import Denial, Outcome, Usage
from multica_local.providers.base import JsonReader
from multica_local.providers.causes import classify
from multica_local.providers.endings import finished, unfinished

UNKNOWN_THREAD = "no rollout found"
BLOCKED = ("Read-only file system", "Operation not permitted")


class CodexReader(JsonReader):
    _answer = ""
    _trouble = ""
    _failure: str | None = None

    def handle(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread_id)}:
                self.session_id = thread_id
                self.refused = self.resume not in (None, thread_id)
                self.progress += 1
            case {"type": "turn.started"}:
                self.concluded = False
                self._failure = None
                self.progress += 1
            case {"type": "item.started", "item": dict(item)}:
                self._trouble = ""
                self._start(item)
            case {"type": "item.updated"}:
                self.progress += 1
            case {"type": "item.completed", "item": dict(item)}:
                self._trouble = ""
                self._complete(item)
            case {"type": "error", "message": str(text)}:
                self._trouble = text
                self.notice(text)
            case {"type": "turn.failed"}:
                self.concluded = True
                self._failure = str(event["error"]["message"])
            case {"type": "turn.completed"}:
                self.concluded = True
                self.usage = _usage_of(event["usage"])

    def judge(self, code: int) -> Outcome:
        if self.resume and not self.session_id and UNKNOWN_THREAD in self.error_tail:
            self.refused = True
        if self._failure is not None:
            return Outcome(classify(self._failure), self._failure)
        return finished(self, code, self._answer) if self.concluded else unfinished(self, code, self._trouble)

    def _start(self, item: dict[str, Any]) -> None:
        if call := _call_of(item):
            self.open_call(str(item["id"]), *call)

    def _complete(self, item: dict[str, Any]) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)} if text.strip():
                self._answer = text
                self.say(text)
            case {"type": "reasoning", "text": str(text)}:
                self.think(text)
            case {"type": "error", "message": str(text)}:
                self.notice(text)
            case {"id": str(call_id)} if call := _call_of(item):
                if call_id not in self.open_calls:
                    self._start(item)
                self.close_call(call_id, _output_of(item))
                if _was_denied(item):
                    self.denied.append(Denial(*call))


def _call_of(item: dict[str, Any]) -> tuple[str, object] | None:
    match item:
        case {"type": "command_execution", "command": command}:
            return "shell", {"command": command}
        case {"type": "file_change", "changes": changes}:
            return "apply_patch", {"changes": changes}
        case {"type": "mcp_tool_call", "server": server, "tool": tool}:
            return f"mcp__{server}__{tool}", item.get("arguments")
        case {"type": "web_search" | "collab_tool_call" as kind}:
            return kind, {key: value for key, value in item.items() if key not in ("id", "type", "status")}
    return None


def _output_of(item: dict[str, Any]) -> str:
    match item:
        case {"aggregated_output": str(output), "exit_code": code}:
            return output + (f"[exit code {code}]" if code else "")
        case {"error": {"message": str(text)}}:
            return text
        case {"result": {"content": list(blocks)}}:
            return "\n".join(block.get("text") or json.dumps(block) for block in blocks)
    return str(item.get("status", ""))


def _was_denied(item: dict[str, Any]) -> bool:
    """Codex has no event for it. A command that its sandbox stopped fails in the system's words."""
    match item:
        case {"status": "declined"}:
            return True
        case {"status": "failed", "aggregated_output": str(output)}:
            return any(words in output for words in BLOCKED)
    return False


def _usage_of(usage: dict[str, Any]) -> Usage:
    read, written = (int(usage.get(key, 0)) for key in ("cached_input_tokens", "cache_write_input_tokens"))
    return Usage(int(usage["input_tokens"]) - read - written, int(usage["output_tokens"]), read, written)
