"""Plays the tool's side of an Agent Client Protocol dialogue, with no process."""

import json

from multica_local.config.schema import Agent
from multica_local.model.enums import ProviderName
from multica_local.providers.registry import provider_of
from tests.providers.driver import make_launch_request

CAPABLE = {"loadSession": True, "mcpCapabilities": {"http": True}}


class Peer:
    def __init__(self, provider, home, resume=None, capabilities=CAPABLE, **settings):
        agent = Agent(provider=ProviderName(provider), **settings)
        request = make_launch_request(
            agent, home, home, {"HOME": str(home), "PATH": "/bin"}, resume=resume, mcp=agent.mcp
        )
        self.reader = provider_of(agent.provider).dialogue(request)
        self.reply(protocolVersion=1, agentCapabilities=capabilities)

    @property
    def heard(self):
        return json.loads(self.reader.outgoing[-1])

    @property
    def transcript(self):
        return [(m.type.value, m.content or m.input or m.output) for m in self.reader.messages]

    def send(self, **message):
        self.reader.read(json.dumps({"jsonrpc": "2.0", **message}))
        return self

    def reply(self, **result):
        return self.send(id=self._awaited(), result=result)

    def fail(self, data=None, code=-32603, message="Internal error"):
        return self.send(id=self._awaited(), error={"code": code, "message": message, "data": data})

    def open(self, **more):
        return self.reply(sessionId="s1", **more)

    def update(self, kind, **fields):
        return self.send(
            method="session/update", params={"sessionId": "s1", "update": {"sessionUpdate": kind, **fields}}
        )

    def say(self, *fragments):
        for text in fragments:
            self.update("agent_message_chunk", content={"type": "text", "text": text})
        return self

    def end(self, stop="end_turn", **more):
        return self.reply(stopReason=stop, **more).exit()

    def exit(self, code=0):
        self.reader.wrap_up()
        return self.reader.judge(code)

    def _awaited(self):
        return [sent["id"] for sent in map(json.loads, self.reader.outgoing) if {"id", "method"} <= sent.keys()][-1]
