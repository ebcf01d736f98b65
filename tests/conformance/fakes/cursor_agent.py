#!/usr/bin/env python3
"""Stands in for `cursor-agent`, from published descriptions of its flags, its events and its files."""

import argparse
import hashlib
import json
import os
import sys
import uuid
from pathlib import Path

from agent_loop import Agent, Call, Error, Result, Text, Thinking, Usage

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--version", action="version", version="2026.07.20-1a2b3c4")
parser.add_argument("-p", action="store_true", required=True)
parser.add_argument("--yolo", action="store_true", required=True)
parser.add_argument("--output-format", choices=["stream-json"], required=True)
parser.add_argument("--workspace", required=True)
parser.add_argument("--model")
parser.add_argument("--resume", default=str(uuid.uuid4()))
options = parser.parse_args()
workspace = hashlib.md5(options.workspace.encode()).hexdigest()
store = Path.home() / ".cursor/chats" / workspace / options.resume / "store.db"


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields, "session_id": options.resume}), flush=True)


def emit_call(subtype, call, **more):
    key = {"bash": "shellToolCall", "write": "editToolCall"}[call.tool]
    body = {"toolCallId": call.id, key: {"args": call.arguments, **more}}
    emit("tool_call", subtype=subtype, call_id=f"{call.id}\nfc_0", tool_call=body)


prompt = sys.stdin.read()
agent = Agent(os.environ["SCRIPTED_MODEL_URL"], store, options.model)
emit("system", subtype="init", cwd=options.workspace)
emit("user", message={"role": "user", "content": [{"type": "text", "text": prompt}]})
said, usage = "", {"inputTokens": 0, "outputTokens": 0, "cacheReadTokens": 0}
for event in agent.run(prompt):
    match event:
        case Thinking(text):
            emit("thinking", subtype="delta", text=text)
            emit("thinking", subtype="completed")
        case Text(text):
            said += text
            emit("assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]})
        case Call() as call:
            emit_call("started", call)
        case Result(output=output):
            emit_call("completed", call, result={"success": {"exitCode": 0, "stdout": output, "stderr": ""}})
        case Usage():
            usage = {key: count + more for (key, count), more in zip(usage.items(), event, strict=True)}
        case Error(status, message):
            emit("result", subtype="error", is_error=True, error=f"HTTP {status}: {message}" if status else message)
            sys.exit(1)
emit("result", subtype="success", is_error=False, result=said, usage=usage)
