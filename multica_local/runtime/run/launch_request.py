"""Puts together what a provider is told. A real run and a dry run share it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from multica_local.config.environment import agent_environment, mcp_servers, past_any_proxy, secrets_in
from multica_local.config.home import Home
from multica_local.config.schema import Agent, Project
from multica_local.confinement.policy import Place, path_without, sandbox_for
from multica_local.model.enums import IssueKind, Permissions, ProviderName
from multica_local.process.tree import ProcessTree
from multica_local.providers import registry
from multica_local.providers.base import TOKEN_VARIABLE, LaunchRequest
from multica_local.runtime.run.attached_files import images_among
from multica_local.runtime.run.prompt import write_prompt
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.work.permissions import confinement

NEW_EACH_RUN = {"PWD", "TMPDIR", TOKEN_VARIABLE, "MULTICA_TASK_ID", "MULTICA_ISSUE_ID"}


class ServerEnv(NamedTuple):
    """What all the runs of one server have in common."""

    home: Home
    config_path: Path
    environ: Mapping[str, str]
    url: str


class RunEnv(NamedTuple):
    """What one run has to itself."""

    task_id: str
    token: str
    directory: str
    temp_dir: str
    processes: ProcessTree
    tool_homes: str  # its workspace's
    inherited: Mapping[str, str] | None = None  # the server's variables that it gets, if not all
    origin: str | None = None  # the user's directory, if it works there or in a worktree of that
    project: Project | None = None
    written: Sequence[str] = ()  # the folders that confined work has been able to write
    hidden: Sequence[Path] = ()  # for an eval's case: where its answer is


def make_launch_request(
    server_env: ServerEnv, run_env: RunEnv, inputs: PromptInput, earlier_runs: int
) -> LaunchRequest:
    inherited = server_env.environ if run_env.inherited is None else run_env.inherited
    named = {**server_env.environ, **inherited}  # the agent's settings may ask for one that it does not inherit
    environment = agent_environment(inputs.agent, inherited, named) | {
        "PWD": run_env.directory,
        "TMPDIR": run_env.temp_dir,
        "MULTICA_SERVER_URL": server_env.url,
        TOKEN_VARIABLE: run_env.token,
        "MULTICA_TASK_ID": run_env.task_id,
        "MULTICA_AGENT_NAME": inputs.name,
    }
    environment |= past_any_proxy(environment)
    if inputs.kind is IssueKind.ISSUE:
        environment["MULTICA_ISSUE_ID"] = inputs.issue_id
    place, permissions = place_of(server_env, run_env), confinement(inputs.agent)
    provider = registry.provider_of(inputs.agent.provider)
    sandbox = None
    if permissions is not Permissions.FULL:
        sandbox = sandbox_for(
            place,
            environment,
            read_only=permissions is Permissions.READ_ONLY,
            kept={*inputs.agent.env, *provider.login_overrides},
            needed=[
                *inputs.skills.values(),
                *(file.path.parent for file in inputs.files),
                provider.program_of(inputs.agent),
                *inputs.agent.command,
                *inputs.agent.args,
            ],
        )
    outside = environment | {"PATH": sandbox.outside_path if sandbox else path_without(environment, place.written)}
    return LaunchRequest(
        name=inputs.name,
        agent=inputs.agent,
        program=_program(inputs.agent, environment, server_env, run_env),
        directory=run_env.directory,
        temp_dir=run_env.temp_dir,
        environment=environment,
        prompt=write_prompt(inputs),
        slash_command=inputs.slash_command,
        attachments=[file.path for file in inputs.files],
        images=images_among(inputs.files),
        resume=inputs.resumed.id if inputs.resumed else None,
        earlier_runs=earlier_runs,
        callback_url=f"{server_env.url}/mcp",
        mcp=mcp_servers(inputs.agent, named),
        skills=inputs.skills,
        state=tool_home(server_env.home, inputs.agent, run_env.tool_homes, inputs.name),
        place=place,
        sandbox=sandbox,
        execute=partial(run_env.processes.execute, run_env.directory, outside),
    )


def place_of(server_env: ServerEnv, run_env: RunEnv) -> Place:
    home, config_path, *_ = server_env
    place = Place(
        home, config_path, run_env.directory, run_env.temp_dir, run_env.origin, run_env.project, run_env.written
    )
    # A case has caches of its own, since the project's may hold a build of its answer.
    return (
        place._replace(hidden=run_env.hidden, cache_key=str(home.work / run_env.tool_homes))
        if run_env.hidden
        else place
    )


def _program(agent: Agent, environment: Mapping[str, str], server_env: ServerEnv, run_env: RunEnv) -> str:
    """Finds the agent's program. An AI tool, unlike a plain command, may be one that is installed in the checkout.

    But not if confined work can write there, since the tool starts outside the sandbox.
    """
    if agent.provider is not ProviderName.COMMAND:
        if "PATH" not in (*agent.env, *agent.unset_env):
            environment = server_env.environ
        own = [os.path.realpath(run_env.directory)] if confinement(agent) is Permissions.WORKSPACE else []
        environment = {"PATH": path_without(environment, [*run_env.written, *own])}
    return registry.locate(agent, environment, run_env.directory)


def tool_home(home: Home, agent: Agent, tool_homes: str, name: str) -> Path:
    """The private home of this agent's tool in one workspace."""
    return home.tools / f"{agent.provider}/{tool_homes}-{name}"


def secrets_of(request: LaunchRequest) -> Iterator[str]:
    """The secrets in a request, less the token, which its run knows."""
    yield from secrets_in({name: value for name, value in request.environment.items() if name not in NEW_EACH_RUN})
    for server in request.mcp.values():
        yield from secrets_in({**server.env, **server.headers, "url": server.url or ""})
