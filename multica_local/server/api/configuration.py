"""The configuration, with its agents, squads and projects."""

from typing import Annotated, Any

from msgspec import Struct

from multica_local.config.schema import HOW_TO_GET_AN_AGENT, plain_data
from multica_local.model.errors import Invalid, NotFound
from multica_local.model.shapes import about
from multica_local.model.words import Mode, Permissions, ProviderName
from multica_local.runtime.doctor import Checkup, examine
from multica_local.runtime.notices import notices
from multica_local.server.openapi import like
from multica_local.server.routing import Call, Routes
from multica_local.store import tasks
from multica_local.work import configuring
from multica_local.work.configuring import AGENTS, PROJECTS, SQUADS, Table
from multica_local.work.context import Context
from multica_local.work.rights import confinement

route = Routes()
Values = dict[str, Any]
Version = Annotated[str, about("For `If-Match`.")]


class AgentView(Struct):
    name: str
    provider: ProviderName
    permissions: Permissions
    notices: list[str]
    settings: Annotated[Values, like("Agent")]
    version: Version


class SquadView(Struct):
    name: str
    leader: str
    members: dict[str, str]
    instructions: str
    version: Version


class ProjectView(Struct):
    name: str
    path: str
    mode: Mode
    settings: Annotated[Values, like("Project")]
    version: Version


class ConfigView(Struct):
    path: str
    problem: str | None
    config: Annotated[Values, like("Config")]


class Diagnosis(Struct):
    healthy: bool
    tools: list[Checkup]
    problems: list[str]


@route("GET", "/api/config")
async def get_config(call: Call) -> ConfigView:
    """The configuration in force, with flags and variables applied and secrets hidden."""
    settings = call.ctx.settings
    return ConfigView(str(settings.path), settings.problem, plain_data(settings.config.without_secrets()))


@route("POST", "/api/config/reload")
async def reload_config(call: Call) -> ConfigView:
    """Read multica.toml again, wherever it lies."""
    await call.ctx.commit(configuring.reload)
    return await get_config(call)


@route("GET", "/api/doctor")
async def get_diagnosis(call: Call) -> Diagnosis:
    """Try each tool and its sandbox. No model is asked."""
    ctx = call.ctx
    tools = await examine(ctx, call.dispatcher.site)
    problems = [ctx.settings.problem] if ctx.settings.problem else []
    problems += [] if ctx.config.agents else [f"There is no agent yet. {HOW_TO_GET_AN_AGENT}"]
    stopped = any(finding.stops_runs for tool in tools if tool.agent for finding in tool.problems)
    return Diagnosis(not (problems or stopped), tools, problems)


@route("GET", "/api/agents")
async def list_agents(call: Call) -> list[AgentView]:
    """List the agents. The first is the default."""
    return [await get_agent(call, name) for name in call.ctx.config.agents]


@route("POST", "/api/agents", 201)
async def create_agent(call: Call, body: Annotated[Values, like("NewAgent")]) -> AgentView:
    """Add an agent to multica.toml: a `name`, and the settings of an [agents.NAME] table."""
    return await get_agent(call, await call.ctx.commit(configuring.create, AGENTS, body))


@route("GET", "/api/agents/{name}")
async def get_agent(call: Call, name: str) -> AgentView:
    """Read an agent. The values of its variables and headers are hidden."""
    name = known(call.ctx, AGENTS, name)
    agent = call.ctx.config.agents[name]
    warnings = notices(name, agent, call.ctx.environ)
    settings, version = plain_data(agent.without_secrets()), configuring.version(call.ctx, AGENTS, name)
    return AgentView(name, agent.provider, confinement(agent), warnings, settings, version)


@route("PUT", "/api/agents/{name}")
async def update_agent(call: Call, name: str, body: Annotated[Values, like("AgentChange")]) -> AgentView:
    """Change some of an agent's settings, as a JSON merge patch: tables merge, and null removes a key."""
    await change(call, AGENTS, name, body)
    return await get_agent(call, name)


@route("DELETE", "/api/agents/{name}", 204)
async def remove_agent(call: Call, name: str) -> None:
    """Remove an agent from multica.toml, and cancel its active tasks."""
    left_waiting = tasks.active_of_agent(call.ctx.db, name)  # as by an agent that was taken out of the file by hand
    await call.ctx.commit(configuring.remove, AGENTS, name if left_waiting else known(call.ctx, AGENTS, name))


@route("GET", "/api/squads")
async def list_squads(call: Call) -> list[SquadView]:
    """List the squads."""
    return [await get_squad(call, name) for name in call.ctx.config.squads]


@route("POST", "/api/squads", 201)
async def create_squad(call: Call, body: Annotated[Values, like("NewSquad")]) -> SquadView:
    """Add a squad to multica.toml: a `name`, a `leader`, and `members` with their roles."""
    return await get_squad(call, await call.ctx.commit(configuring.create, SQUADS, body))


@route("GET", "/api/squads/{name}")
async def get_squad(call: Call, name: str) -> SquadView:
    """Read a squad."""
    name = known(call.ctx, SQUADS, name)
    squad = call.ctx.config.squads[name]
    return SquadView(name, squad.leader, squad.members, squad.instructions, configuring.version(call.ctx, SQUADS, name))


@route("PUT", "/api/squads/{name}")
async def update_squad(call: Call, name: str, body: Annotated[Values, like("SquadChange")]) -> SquadView:
    """Change a squad. `members` merges, and a null role takes one out."""
    await change(call, SQUADS, name, body)
    return await get_squad(call, name)


@route("DELETE", "/api/squads/{name}", 204)
async def remove_squad(call: Call, name: str) -> None:
    """Remove a squad from multica.toml. Its agents stay."""
    await call.ctx.commit(configuring.remove, SQUADS, known(call.ctx, SQUADS, name))


@route("GET", "/api/projects")
async def list_projects(call: Call) -> list[ProjectView]:
    """List the projects."""
    return [await get_project(call, name) for name in call.ctx.config.projects]


@route("POST", "/api/projects", 201)
async def create_project(call: Call, body: Annotated[Values, like("NewProject")]) -> ProjectView:
    """Add a project to multica.toml: a `name` and a `path`."""
    return await get_project(call, await call.ctx.commit(configuring.create, PROJECTS, body))


@route("GET", "/api/projects/{name}")
async def get_project(call: Call, name: str) -> ProjectView:
    """Read a project."""
    name = known(call.ctx, PROJECTS, name)
    project = call.ctx.config.projects[name]
    return ProjectView(
        name, project.path, project.mode, plain_data(project), configuring.version(call.ctx, PROJECTS, name)
    )


@route("PUT", "/api/projects/{name}")
async def update_project(call: Call, name: str, body: Annotated[Values, like("ProjectChange")]) -> ProjectView:
    """Change a project. Its existing issues keep their directory."""
    await change(call, PROJECTS, name, body)
    return await get_project(call, name)


@route("DELETE", "/api/projects/{name}", 204)
async def remove_project(call: Call, name: str) -> None:
    """Remove a project from multica.toml. Its files and issues stay."""
    await call.ctx.commit(configuring.remove, PROJECTS, known(call.ctx, PROJECTS, name))


async def change(call: Call, table: Table, typed: str, values: Values) -> None:
    """A form sends the version that it was opened on as `If-Match`."""
    seen = call.request.headers.get("if-match")
    await call.ctx.commit(configuring.update, table, known(call.ctx, table, typed), values, seen)


def known(ctx: Context, table: Table, typed: str) -> str:
    try:
        return table.name_in(ctx.config, typed)
    except Invalid as problem:
        raise NotFound(str(problem)) from None
