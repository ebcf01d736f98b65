"""The MCP endpoint, with the official SDK as the client."""

import json
from contextlib import asynccontextmanager

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

from tests.support.servers import CLI


@asynccontextmanager
async def over_http(server, token):
    async with (
        create_mcp_http_client({"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
    ):
        yield client


def test_a_run_reads_comments_and_is_kept_in_its_scope(server, puppets, repo):
    issue = server.create(title="The goal")
    token = puppets.next().token

    async def converse():
        async with over_http(server, token) as client:
            assert {"get_issue", "add_comment", "set_status", "create_issue"} <= {
                t.name for t in (await client.list_tools()).tools
            }
            assert json.loads((await client.call_tool("get_issue")).content[0].text)["issue"]["title"] == "The goal"
            assert not (await client.call_tool("add_comment", {"content": "Hello."})).is_error
            assert (await client.call_tool("create_issue", {"title": "x", "directory": str(repo)})).is_error

    anyio.run(converse)
    assert server.comments(issue) == [("a", "Hello.")]


def test_now_steers_from_a_persons_tool_and_is_refused_to_a_run(server, puppets):
    issue = server.create()
    run = puppets.next().begin()

    async def steer(token):
        async with over_http(server, token) as client:
            return await client.call_tool("add_comment", {"issue": issue, "content": "Turn left.", "now": True})

    assert anyio.run(steer, run.token).structured_content["code"] == "forbidden"
    assert json.loads(anyio.run(steer, server.home.token.read_text().strip()).content[0].text)["waiting"]


def test_a_persons_tool_queues_work_through_the_bridge_though_the_server_came_up_later(
    stopped, puppets, repo, tmp_path
):
    bridge = StdioServerParameters(
        command=CLI[0], args=[*CLI[1:], "mcp", "--home", str(stopped.home.root)], env=stopped.environ
    )

    async def converse(errors):
        async with Client(stdio_client(bridge, errors)) as client:
            assert (await client.list_tools()).tools
            await anyio.to_thread.run_sync(stopped.up)
            assert '"a"' in (await client.call_tool("list_agents")).content[0].text
            await client.call_tool("create_issue", {"title": "From my tool", "assignee": "a", "directory": str(repo)})

    with (tmp_path / "errors").open("w") as errors:
        anyio.run(converse, errors)
    assert puppets.next().cwd == repo
