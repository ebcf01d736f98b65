#!/usr/bin/env python3
"""Stands in for Antigravity's `agy`, from published descriptions of its flags and its events."""

import argparse
import json
import os
import sys
import uuid
from collections import Counter
from itertools import count
from pathlib import Path

from agent_loop import Agent, Call, Error, Result, Text, Usage

CONVERSATIONS = Path.home() / ".gemini/antigravity-cli/conversations"

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--version", action="version", version="1.5.0")
parser.add_argument("--dangerously-skip-permissions", action="store_true", required=True)
for flag in ("--input-format", "--output-format"):
    parser.add_argument(flag, choices=["stream-json"], required=True)
for flag in ("--print-timeout", "--add-dir", "--model", "--effort", "--conversation"):
    parser.add_argument(flag)
options = parser.parse_args()
conversation = options.conversation
if conversation and not (CONVERSATIONS / f"{conversation}.json").exists():
    print(f'warning: conversation "{conversation}" not found', file=sys.stderr)
    conversation = None
conversation = conversation or str(uuid.uuid4())
totals_file = CONVERSATIONS / f"{conversation}.usage"
totals = Counter(json.loads(totals_file.read_text()) if totals_file.exists() else {})


def emit(event, **fields):
    print(json.dumps({"event": event, "conversation_id": conversation, event: fields}), flush=True)


def step(kind, state, **fields):
    emit("step_update", step_index=index, step_type=kind, state=state, **fields)


def conclude(status, **fields):
    totals_file.write_text(json.dumps(totals))
    emit("result", conversation_id=conversation, status=status, response=said, usage=totals, **fields)


prompt = json.loads(sys.stdin.readline())["message"]["content"]
agent = Agent(os.environ["SCRIPTED_MODEL_URL"], CONVERSATIONS / f"{conversation}.json", options.model, options.effort)
emit("init", cwd=os.getcwd())
indexes = count(len(agent.history))
index, said = next(indexes), ""
for event in agent.run(prompt):
    match event:
        case Text(text):
            said += f"{text}\n"
            step("agent_response", "ACTIVE", text_delta=text[:4])
            step("agent_response", "ACTIVE", text_delta=text[4:])
        case Usage():
            usage = dict(zip(("input_tokens", "output_tokens", "cache_read_tokens"), event, strict=True))
            totals.update(usage)
            step("agent_response", "DONE", text_delta="\n", usage=usage)
            index = next(indexes)
        case Call(_, tool, arguments):
            step("tool", "ACTIVE", tool_name=tool, tool_info={"parameters": arguments})
        case Result(_, tool, output):
            step("tool", "DONE", tool_name=tool, tool_info={"parameters": arguments, "output": output})
            index = next(indexes)
        case Error(status, message):
            conclude("ERROR", error=message)
            print(f"AGY_ERROR: {json.dumps({'short_error': message, 'error_code': status})}", file=sys.stderr)
            sys.exit(3)
conclude("SUCCESS")
