"""Tells whether a suite's stored results are still those of today's agents and cases."""

from contextlib import suppress
from pathlib import Path

from multica_local.evals.case_repository import instructions_digest
from multica_local.evals.suite_cases import digest_of, load_suite
from multica_local.model.errors import Problem
from multica_local.model.evals import StoredSuite
from multica_local.runtime.evals.agent_settings import configured_settings
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.store import evals
from multica_local.work.context import Context
from multica_local.workspaces.git_access import reading


async def outdated_agents(ctx: Context, server_env: ServerEnv, suite: StoredSuite) -> set[str]:
    """Names the agents whose settings differ from those that they ran with, or can no longer be read.

    The agents of a run that is under way are not looked at, since each of their cases does that as it starts.
    """
    agents = [it for it in evals.agents(ctx.db, suite.id) if suite.ended_at is not None or not it.is_in_last_run]
    outdated, project = {agent.agent for agent in agents}, ctx.config.projects.get(suite.project)
    if not agents or project is None:
        return outdated
    try:
        async with reading(ctx) as git:
            instruction_files = await instructions_digest(ctx, git, project)
    except Problem:
        return outdated
    for agent in (agent for agent in agents if agent.agent in ctx.config.agents):
        with suppress(Problem):
            today = await configured_settings(ctx, server_env, agent.agent, instruction_files)
            if today.settings_digest == agent.settings_digest:
                outdated.remove(agent.agent)
    return outdated


async def file_change(ctx: Context, stored: StoredSuite) -> str | None:
    """Says why the stored results may not be those of the cases that the suite's file has now, if they may not."""
    try:
        suite = await load_suite(ctx, Path(stored.path))
    except Problem as problem:
        return f"The suite cannot be compared with what was run. {problem}"
    if {digest_of(ctx, suite, case) for case in suite.cases} != {it.digest for it in evals.cases(ctx.db, stored.id)}:
        return "The suite's cases, or the way in which they are tested, have changed since it was run."
    return None
