"""An agent on the official Agent Client Protocol SDK, which checks every message against the protocol's schema."""

import asyncio
import sys
import uuid
from pathlib import Path

import acp
from acp import schema
from agent_loop import Agent, Call, Error, Result, Text, Thinking

URL, SESSIONS = sys.argv[1], Path(sys.argv[2])
OPTIONS = {"llm": ("model", ["plain", "fancy"]), "effort": ("thought_level", ["low", "high"])}
PERMISSIONS = [
    schema.PermissionOption(option_id=f"{kind}-id", name=kind, kind=kind)
    for kind in ("reject_once", "allow_always", "allow_once")
]


class SdkAgent:
    def __init__(self):
        self.chosen = {name: values[0] for name, (_, values) in OPTIONS.items()}
        self.cancelled = False

    def on_connect(self, client):
        self.client = client

    async def initialize(self, **_):
        capabilities = schema.AgentCapabilities(load_session=True, mcp_capabilities=schema.McpCapabilities(http=True))
        return acp.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities)

    async def new_session(self, mcp_servers, **_):
        self.open(str(uuid.uuid4()), mcp_servers)
        return acp.NewSessionResponse(session_id=self.session_id, config_options=self.options())

    async def load_session(self, session_id, mcp_servers, **_):
        if not (SESSIONS / session_id).exists():
            raise acp.RequestError.resource_not_found(session_id)
        self.open(session_id, mcp_servers)
        for message in self.agent.history:
            if message["role"] == "assistant":
                await self.show(Text(message["content"]))
        return acp.LoadSessionResponse(config_options=self.options())

    async def set_config_option(self, config_id, value, **_):
        self.chosen[config_id] = value
        return acp.SetSessionConfigOptionResponse(config_options=self.options())

    async def prompt(self, prompt, **_):
        self.agent.model, self.agent.effort = self.chosen["llm"], self.chosen["effort"]
        events = self.agent.run(prompt[0].text)
        while event := await asyncio.to_thread(next, events, None):
            await self.show(event)
        return acp.PromptResponse(stop_reason="cancelled" if self.cancelled else "end_turn")

    async def cancel(self, **_):
        self.cancelled = True
        self.agent.cancel()

    def open(self, session_id, servers):
        self.session_id = session_id
        self.agent = Agent(URL, SESSIONS / session_id, servers={server.name: settings_of(server) for server in servers})

    def options(self):
        return [
            schema.SessionConfigOptionSelect(
                type="select",
                id=name,
                name=name,
                category=category,
                current_value=self.chosen[name],
                options=[schema.SessionConfigSelectOption(value=value, name=value) for value in values],
            )
            for name, (category, values) in OPTIONS.items()
        ]

    async def show(self, event):
        match event:
            case Text(text):
                for part in (text[:4], text[4:]):
                    await self.send(schema.AgentMessageChunk(content=block(part)))
            case Thinking(text):
                await self.send(schema.AgentThoughtChunk(content=block(text)))
            case Call(call_id, tool, arguments):
                await self.send(schema.ToolCallStart(tool_call_id=call_id, title=tool, raw_input=arguments))
                reply = await self.client.request_permission(
                    session_id=self.session_id,
                    tool_call=schema.ToolCallUpdate(tool_call_id=call_id),
                    options=PERMISSIONS,
                )
                assert reply.outcome.option_id == "allow_once-id"
            case Result(call_id, _, output):
                content = [schema.ContentToolCallContent(type="content", content=block(output))]
                await self.send(schema.ToolCallProgress(tool_call_id=call_id, status="completed", content=content))
            case Error(status, message):
                raise acp.RequestError.internal_error({"status": status, "message": message})

    async def send(self, update):
        await self.client.session_update(session_id=self.session_id, update=update)


def block(text):
    return schema.TextContentBlock(type="text", text=text)


def settings_of(server):
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {pair.name: pair.value for pair in server.env}}
    return {"url": server.url, "headers": {pair.name: pair.value for pair in server.headers}}


asyncio.run(acp.run_agent(SdkAgent()))
