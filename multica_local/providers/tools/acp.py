"""Any program that speaks the Agent Client Protocol, given as the agent's `command`."""

from multica_local.providers.acp.protocol import AcpProvider
from multica_local.providers.base import Launch, LaunchRequest


class Acp(AcpProvider):
    honours = frozenset({"command", "args", "model", "thinking", "mcp"})
    needs = frozenset({"command"})

    async def launch(self, job: LaunchRequest) -> Launch:
        return Launch(argv=[job.program, *job.agent.command[1:], *job.agent.args], stdin="")


PROVIDER = Acp()
