"""The `mcp` command, which relays MCP messages between stdio and the server."""

import json
import sys

import click

from multica_local.cli.base import command, connect
from multica_local.model.errors import Problem

SERVER_ERROR = -32000


@command()
def mcp() -> None:
    """Serve MCP on standard input and output, so that the AI tool you talk to can queue work here.

    It passes each message to the server's /mcp, and so keeps your token out of the tool's settings.

    Examples:
        claude mcp add --scope user multica-local -- multica-local mcp
        codex mcp add multica-local -- multica-local mcp
    """
    for line in filter(bytes.strip, sys.stdin.buffer):
        if answer := _answer(line):
            click.echo(answer)


def _answer(line: bytes) -> bytes | str:
    try:
        message = dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        message = {}  # the server says what is wrong with it
    try:
        # A tool greets its servers once, as it starts, and ours may come up later.
        return connect(or_offline=message.get("method") != "tools/call").relay("/mcp", line)
    except Problem as problem:
        error = {"code": SERVER_ERROR, "message": str(problem), "data": problem.to_json()}
        return json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": error})
