"""MCP servers as the tools' own files spell them."""

import subprocess

import pytest

from multica_local.config.environment import mcp_servers
from multica_local.config.schema import Agent, McpServer
from multica_local.model.errors import Invalid
from multica_local.model.validation import convert


def given(**entry):
    agent = convert({"provider": "claude", "mcp": {"s": entry}}, Agent)
    return mcp_servers(agent, {"SET": "yes", "EMPTY": ""}).get("s")


def test_a_copied_entry_is_taken():
    words = ["${SET:-no}", "${UNSET:-a b}", "${EMPTY:-c}", "${UNSET:-}", "${env:SET}", "$${SET:-no}"]
    filled = ("yes", "a b", "c", "", "yes", "${SET:-no}")
    assert given(type="stdio", command="x", args=words, env={}, name="X", description="Mine.") == McpServer("x", filled)
    assert given(type="streamable-http", url="${BASE:-http://h:1}/mcp") == McpServer(url="http://h:1/mcp")
    assert given(type="sse", url="http://h/sse").type == "sse"
    assert given(command="${UNSET}", disabled=True) is None


def test_a_program_starts_in_its_cwd(tmp_path):
    (folder := tmp_path / "it's here").mkdir()
    server = given(command="sh", args=["-c", "pwd"], cwd=str(folder))
    assert subprocess.check_output([server.command, *server.args], text=True) == f"{folder}\n"


def test_a_type_that_contradicts_the_entry_is_refused():
    with pytest.raises(Invalid, match="type http has a `url`"):
        given(type="http", command="x")
