from typing import Any

from msgspec import Struct, to_builtins

from multica_local.model.errors import Invalid, NotFound
from multica_local.model.words import Permissions, ProviderName
from multica_local.runtime.preview import confinement, notices
from multica_local.server.routing import Call, Routes
from multica_local.work import configuring
from multica_local.work.context import Context

route = Routes()


class AgentView(Struct):
    name: str
    provider: ProviderName
    permissions: Permissions
    notices: list[str]
    settings: dict[str, Any]


def agent_view(ctx: Context, name: str) -> AgentView:
    agent = ctx.config.agents[name]
    settings = to_builtins(agent.without_secrets(), enc_hook=float)
    return AgentView(name, agent.provider, confinement(agent), notices(name, agent, ctx.environ), settings)


@route("GET", "/api/agents")
async def list_agents(call: Call) -> list[AgentView]:
    """List the agents. The first is the default."""
    return [agent_view(call.ctx, name) for name in call.ctx.config.agents]


@route("POST", "/api/agents", 201)
async def create_agent(call: Call, body: dict[str, Any]) -> AgentView:
    """Add an agent to multica.toml: a `name`, and the settings of an [agents.NAME] table."""
    name = body.pop("name", None)
    if not isinstance(name, str):
        raise Invalid("name: give the agent's name as text.")
    await call.ctx.commit(configuring.create_agent, name, body)
    return agent_view(call.ctx, name)


@route("GET", "/api/agents/{name}")
async def get_agent(call: Call, name: str) -> AgentView:
    """Read an agent. The values of its `env` are hidden."""
    return agent_view(call.ctx, _known(call.ctx, name))


@route("PUT", "/api/agents/{name}")
async def update_agent(call: Call, name: str, body: dict[str, Any]) -> AgentView:
    """Change some of an agent's settings. Null removes one."""
    name = _known(call.ctx, name)
    await call.ctx.commit(configuring.update_agent, name, body)
    return agent_view(call.ctx, name)


@route("DELETE", "/api/agents/{name}", 204)
async def remove_agent(call: Call, name: str) -> None:
    """Remove an agent from multica.toml, and cancel its active tasks."""
    await call.ctx.commit(configuring.remove_agent, _known(call.ctx, name))


def _known(ctx: Context, typed: str) -> str:
    try:
        return ctx.config.agent_name(typed)
    except Invalid as problem:
        raise NotFound(str(problem)) from None
