"""Prepares an agent's skills for a run, and gives a fetch the processes that it needs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from msgspec.structs import replace

from multica_local.clock import Clock
from multica_local.config.schema import Agent, where_to_change
from multica_local.config.skill_sources import Source
from multica_local.confinement.policy import path_without
from multica_local.git.environment import unattended
from multica_local.model.enums import Permissions
from multica_local.model.errors import Problem, Unavailable
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.tree import ProcessTree
from multica_local.providers.registry import provider_of
from multica_local.runtime import request_helpers
from multica_local.runtime.run.launch_request import RunEnv, ServerEnv
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.skills.fetch import Fetcher
from multica_local.skills.library import Library
from multica_local.work.confined_work import outside_environment
from multica_local.work.context import Context


async def with_skills(inputs: PromptInput, server_env: ServerEnv, run_env: RunEnv, clock: Clock) -> PromptInput:
    if not inputs.agent.skills:
        return inputs
    path = path_without(server_env.environ, run_env.written)
    fetcher = _fetcher(run_env.processes, run_env.temp_dir, {**server_env.environ, "PATH": path})
    try:
        skills = await Library(server_env.home.skills, clock).prepare(inputs.agent.skills, fetcher)
    except Problem as problem:
        raise RunFailed(Reason.SKILL_BUNDLE_UNAVAILABLE, str(problem)) from None
    if fault := hooks_fault(inputs.name, inputs.agent, [name for name, skill in skills.items() if skill.has_hooks]):
        raise RunFailed(Reason.SKILL_BUNDLE_UNAVAILABLE, fault)
    return replace(
        inputs,
        skills={name: skill.folder for name, skill in skills.items()},
        skill_descriptions={name: skill.description for name, skill in skills.items()},
    )


def hooks_fault(name: str, agent: Agent, skills_with_hooks: list[str]) -> str | None:
    """Says why an agent cannot run with these skills, if it cannot."""
    provider = provider_of(agent.provider)
    if not skills_with_hooks or not provider.loads_skills or provider.permissions_of(agent) is Permissions.FULL:
        return None
    cause = f"The SKILL.md of {skills_with_hooks[0]} has `hooks`, which would run outside the sandbox."
    return f"{cause} Remove them, or give it full permissions {where_to_change(name, '--permissions full')}"


@asynccontextmanager
async def own_fetcher(ctx: Context, source: Source) -> AsyncIterator[Fetcher]:
    """Gives a fetcher for use outside any run, with the same time limit."""
    async with request_helpers.for_request(ctx, f"fetched {source}") as helpers:
        with ctx.clock.within(ctx.limits.dispatch_timeout, partial(not_fetched, source)):
            yield _fetcher(helpers.processes, helpers.temp_dir, outside_environment(ctx))


def not_fetched(what: object, limit: str) -> Unavailable:
    return Unavailable(
        f"{what} was not fetched within {limit}.", hint="Check the network, or raise `dispatch_timeout`."
    )


def _fetcher(processes: ProcessTree, temp_dir: str, environ: Mapping[str, str]) -> Fetcher:
    return Fetcher(partial(processes.execute, temp_dir, unattended(environ)), temp_dir)
