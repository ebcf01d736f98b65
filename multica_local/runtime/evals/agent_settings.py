"""All that decides how an agent does on a case, apart from the case. A result is reused while this stays the same."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from msgspec.structs import replace

from multica_local import __version__
from multica_local.config.environment import expand
from multica_local.config.load import with_instructions
from multica_local.config.schema import Agent, Budget, plain_data
from multica_local.model.enums import ProviderName
from multica_local.model.errors import Conflict
from multica_local.model.evals import SuiteAgent
from multica_local.model.records import RunFailed
from multica_local.model.redaction import Redactor
from multica_local.providers import versions
from multica_local.providers.base import LaunchRequest
from multica_local.providers.registry import provider_of
from multica_local.runtime import request_helpers
from multica_local.runtime.run.launch_request import ServerEnv, make_launch_request, secrets_of
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.runtime.skills import with_skills
from multica_local.work.context import Context
from multica_local.workspaces.git_access import within_limit

# These say when an agent runs, or where a setting comes from, and not what it does.
IRRELEVANT = ("account", "on_limit", "fallback", "max_concurrent_tasks", "found_on_path", "instructions_file")
SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar")
LONGEST_SETTING = 1 << 30


async def configured_settings(ctx: Context, server_env: ServerEnv, name: str, instruction_files: str) -> SuiteAgent:
    """Gives today's settings of an agent in the configuration, for a request."""
    try:
        agent = with_instructions(ctx.config.agents[name], ctx.home)
        with within_limit(ctx):
            return await settings_today(ctx, server_env, name, agent, instruction_files)
    except RunFailed as failure:
        raise Conflict(f"The agent {name} cannot run ({failure.outcome.reason}):", hint=str(failure)) from None


async def settings_today(
    ctx: Context, server_env: ServerEnv, name: str, agent: Agent, instruction_files: str
) -> SuiteAgent:
    """Asks the tool for its version, and reads the agent's files. Raises `RunFailed` if the agent cannot run.

    `agent` has its instructions read in, and `instruction_files` is a digest of the project's.
    """
    provider = provider_of(agent.provider)
    async with request_helpers.for_request(ctx, f"read the settings of {name}") as helpers:
        run_env = helpers.run_env()
        inputs = PromptInput(name=name, agent=agent, issue_id="E-0", title="", description="")
        inputs = await with_skills(inputs, server_env, run_env, ctx.clock)
        request = make_launch_request(server_env, run_env, inputs, earlier_runs=0)
        version = __version__ if agent.provider is ProviderName.SCRIPTED else await versions.of(provider, request)
    found = {
        "skills_content": {skill: await run_sync(_digest_of_files, [it]) for skill, it in request.skills.items()},
        "program_content": await run_sync(_digest_of_files, _own_files(request)),
        "users_defaults": provider.users_defaults(request),
        "users_servers": sorted(provider.users_servers(request)),
        "instruction_files": instruction_files,
        "agent_timeout": plain_data(ctx.limits.agent_timeout) if ctx.limits.agent_timeout else None,
    }
    found = {key: value for key, value in found.items() if value}
    redactor = Redactor(secrets_of(request))  # so that a new API key is no new configuration
    filled_in = replace(agent, env={key: expand(value, ctx.environ) for key, value in agent.env.items()})
    deciding = [name, version, redactor.data(_relevant(filled_in) | found, LONGEST_SETTING)]
    shown = redactor.data(_relevant(agent.without_secrets()) | found, LONGEST_SETTING)
    digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:32]
    return SuiteAgent(name, None, digest, version, json.dumps(shown))


def _relevant(agent: Agent) -> dict[str, Any]:
    per_run = Budget(tokens_per_run=agent.budget.tokens_per_run, dollars_per_run=agent.budget.dollars_per_run)
    permissions = provider_of(agent.provider).permissions_of(agent)
    written = plain_data(replace(agent, budget=per_run, permissions=permissions))
    return {key: value for key, value in written.items() if key not in IRRELEVANT and value != {}}


def _own_files(request: LaunchRequest) -> list[Path]:
    """The user's own program and the scripts on its command line, which tell no version. It may write other files."""
    agent = request.agent
    words = (request.program, *agent.command[1:], *agent.args) if agent.command else ()
    files = (Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word))
    return [file for file in files if file.suffix in SCRIPTS or os.access(file, os.X_OK)]


def _digest_of_files(tops: Iterable[Path]) -> str | None:
    found = []
    for top in tops:
        for path in filter(Path.is_file, (top, *sorted(top.rglob("*")))):
            with path.open("rb") as file:
                found.append((str(path.relative_to(top)), hashlib.file_digest(file, "sha256").hexdigest()))
    return hashlib.sha256(repr(found).encode()).hexdigest()[:16] if found else None
