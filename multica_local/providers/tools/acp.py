"""Any program that speaks the Agent Client Protocol, given as the agent's `command`."""

from multica_local.providers.acp.protocol import AcpProvider
from multica_local.providers.base import Launch, LaunchRequest


class Acp(AcpProvider):
    honours = frozenset({"command", "args", "model", "thinking", "mcp"})
    needs = frozenset({"command"})

    async def launch(self, request: LaunchRequest) -> Launch:
        return Launch(argv=[request.program, *request.agent.command[1:], *request.agent.args], stdin="")


PROVIDER = Acp()
