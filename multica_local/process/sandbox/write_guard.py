"""A hook of Claude Code's that refuses a file tool's write outside the given folders. It stays light, for its start."""

import json
import os
import sys
from pathlib import Path


def guard(memories: str, *writable: str) -> None:
    """`memories` holds Claude Code's notes on each project, which it may always write."""
    call = json.load(sys.stdin)
    named = call["tool_input"].get("file_path") or call["tool_input"]["notebook_path"]
    path = Path(os.path.realpath(os.path.join(call["cwd"], os.path.normpath(os.path.expanduser(named)))))
    is_memory = path.is_relative_to(memories) and path.relative_to(memories).parts[1:2] == ("memory",)
    if not (is_memory or any(map(path.is_relative_to, writable))):
        reason = f"{path} is outside the folders that this run may write."
        verdict = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": verdict}))
