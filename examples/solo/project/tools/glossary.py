"""A tiny MCP server, whose one tool gives the project's words."""

import json
import sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "glossary", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "words", "description": "Our words.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "We greet with Hello, never Hi."}]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
