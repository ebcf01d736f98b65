"""Routes for the configuration, with its agents, squads and projects."""

from typing import Annotated

from msgspec import Struct

from multica_local.config.schema import plain_data
from multica_local.model.enums import Mode, Permissions, ProviderName
from multica_local.model.validation import Schema, about
from multica_local.process.sandbox.probe import socket_reach
from multica_local.runtime.agent_warnings import warnings_for
from multica_local.runtime.doctor import ToolReport, examine
from multica_local.server.api.config_entries import Entries, Values, Version
from multica_local.server.openapi import like
from multica_local.server.routing import Call, Routes
from multica_local.work import config_edits
from multica_local.work.agent_offers import Offer, is_in_use, no_agent_notice, offers
from multica_local.work.config_edits import AGENTS, PROJECTS, SQUADS
from multica_local.work.permissions import confinement
from multica_local.work.requests import PathText
from multica_local.workspaces.proposal import Proposal, propose

route = Routes()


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


class Directory(Schema, frozen=True):
    path: Annotated[PathText, about("The project's directory.")]


class ConfigView(Struct):
    path: str
    problem: str | None
    config: Annotated[Values, like("Config")]
    offers: list[Offer]


class Diagnosis(Struct):
    healthy: bool
    tools: list[ToolReport]
    problems: list[str]
    sockets: str  # how far our sandbox closes those of other programs
    offers: list[Offer]


@route("GET", "/api/config")
async def get_config(call: Call) -> ConfigView:
    """Read the configuration in force, with flags and variables applied and secrets hidden."""
    settings = call.ctx.settings
    return ConfigView(
        str(settings.path), settings.problem, plain_data(settings.config.without_secrets()), offers(call.ctx)
    )


@route("POST", "/api/config/reload")
async def reload_config(call: Call) -> ConfigView:
    """Read multica.toml again, wherever it lies."""
    await config_edits.reload(call.ctx)
    return await get_config(call)


@route("GET", "/api/doctor")
async def get_diagnosis(call: Call) -> Diagnosis:
    """Try each tool and its sandbox. No model is asked."""
    ctx = call.ctx
    tools = await examine(ctx, call.dispatcher.server_env)
    problems = [ctx.settings.problem] if ctx.settings.problem else []
    problems += [] if ctx.config.agents else [no_agent_notice(ctx)]
    stopped = any(finding.stops_runs for tool in tools if tool.in_use for finding in tool.problems)
    return Diagnosis(not (problems or stopped), tools, problems, socket_reach(), offers(ctx))


@route("GET", "/api/project-proposal")
async def propose_project(call: Call, query: Directory) -> Proposal:
    """Propose `setup`, `check`, `dev` and `copy` from a directory's files. Nothing is run or saved."""
    return await propose(call.ctx, query.path)


def _agent(call: Call, name: str) -> AgentView:
    agent = call.ctx.config.agents[name]
    warnings = warnings_for(call.ctx, name) if is_in_use(call.ctx, name) else []
    settings, version = plain_data(agent.without_secrets()), config_edits.version(call.ctx, AGENTS, name)
    return AgentView(name, agent.provider, confinement(agent), warnings, settings, version)


def _squad(call: Call, name: str) -> SquadView:
    squad, version = call.ctx.config.squads[name], config_edits.version(call.ctx, SQUADS, name)
    return SquadView(name, squad.leader, squad.members, squad.instructions, version)


def _project(call: Call, name: str) -> ProjectView:
    project, version = call.ctx.config.projects[name], config_edits.version(call.ctx, PROJECTS, name)
    return ProjectView(name, project.path, project.mode, plain_data(project), version)


agents = Entries(route, AGENTS, _agent, "Its active tasks are cancelled.")
squads = Entries(route, SQUADS, _squad, "Its agents stay.")
projects = Entries(route, PROJECTS, _project, "Its files and issues stay.")
