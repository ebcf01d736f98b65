"""The OpenAI chat-completions format, which most tools speak to a model of the user's choosing."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping

from multica_local.model.script import Step
from multica_local.testing.model_server.faults import Fault
from multica_local.testing.model_server.offered_tools import call_for
from multica_local.testing.model_server.openai_responses import OpenAIResponses
from multica_local.testing.model_server.wire_format import (
    REPLY_USAGE,
    TOKENS_IN,
    Call,
    Entry,
    Json,
    Request,
    Wire,
    latest_prompt,
    text_of,
)

USAGE = {
    "prompt_tokens": TOKENS_IN,
    "prompt_tokens_details": {"cached_tokens": REPLY_USAGE.cache_read_tokens},
    "completion_tokens": REPLY_USAGE.output_tokens,
    "total_tokens": TOKENS_IN + REPLY_USAGE.output_tokens,
}


class OpenAIChat(Wire):
    path = "/v1/chat/completions"

    def parse(self, path: str, headers: Mapping[str, str], body: Json) -> Request:
        history = [entry for message in body["messages"] for entry in _entries(message)]
        return Request(
            model=body["model"],
            session="",
            prompt_id=latest_prompt(history),
            aside=not body.get("tools"),
            history=history,
            headers=headers,
            body=body,
        )

    def call(self, request: Request, step: Step) -> tuple[str, Json | str]:
        functions = [tool["function"] for tool in request.body["tools"] if "function" in tool]
        return call_for(step, {function["name"]: function.get("parameters", {}) for function in functions})

    def respond(self, request: Request, parts: Iterable[Step | Call]) -> tuple[str, Iterable[str]]:
        if request.body.get("stream"):
            return "text/event-stream", self._chunks(request, parts)
        return "application/json", [json.dumps(_completion(request, list(parts)))]

    def stream(self, request: Request, parts: Iterable[Step | Call]) -> Iterator[Json]:
        head = _head(request, "chat.completion.chunk")

        def chunk(delta: Json, finish_reason: str | None = None) -> Json:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

        yield chunk({"role": "assistant", "content": ""})
        finish_reason = "stop"
        for part in parts:
            yield chunk(_delta(part))
            finish_reason = "tool_calls" if isinstance(part, Call) else finish_reason
        yield chunk({}, finish_reason)
        yield head | {"choices": [], "usage": USAGE}

    def error(self, fault: Fault) -> tuple[int, Json]:
        return OpenAIResponses().error(fault)

    def _chunks(self, request: Request, parts: Iterable[Step | Call]) -> Iterator[str]:
        yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in self.stream(request, parts))
        yield "data: [DONE]\n\n"


def _entries(message: Json) -> Iterator[Entry]:
    text = text_of(message.get("content") or "")
    if message["role"] == "tool":
        yield Entry("result", text, message["tool_call_id"])
    elif text:
        yield Entry(message["role"] if message["role"] in ("user", "assistant") else "system", text)
    for call in message.get("tool_calls") or ():
        yield Entry("call", call["function"]["arguments"], call["id"])


def _head(request: Request, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{secrets.token_hex(8)}",
        "object": kind,
        "created": int(time.time()),
        "model": request.model,
    }


def _delta(part: Step | Call) -> Json:
    if isinstance(part, Call):
        function = {"name": part.tool, "arguments": json.dumps(part.input)}
        return {"tool_calls": [{"index": 0, "id": part.id, "type": "function", "function": function}]}
    return {"content": part.say} if part.think is None else {"reasoning_content": part.think}


def _completion(request: Request, parts: list[Step | Call]) -> Json:
    message: Json = {"role": "assistant", "content": ""}
    for part in parts:
        for key, more in _delta(part).items():
            message[key] = message[key] + more if key in message else more
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    return _head(request, "chat.completion") | {"choices": [choice], "usage": USAGE}
