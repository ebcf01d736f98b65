"""Works out what a suite's run would do: its cases, its agents' settings, and how many runs they lack."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.schema import Project, plain_data, where_to_change
from multica_local.evals.answer_places import hidden_paths
from multica_local.evals.case_repository import instructions_digest
from multica_local.evals.suite_cases import digest_of, load_suite, project_for
from multica_local.model.enums import Permissions
from multica_local.model.errors import Invalid, about_field
from multica_local.model.evals import StoredCase, SuiteAgent
from multica_local.model.text import count
from multica_local.providers.registry import provider_of
from multica_local.runtime.evals import exposure
from multica_local.runtime.evals.agent_settings import configured_settings
from multica_local.runtime.run.launch_request import ServerEnv
from multica_local.store import eval_queue, runtime
from multica_local.work.context import Context
from multica_local.work.evals import costs
from multica_local.work.evals.requests import AgentPlan, EvalPlan, NewEval
from multica_local.work.evals.suite_runs import RunRequest
from multica_local.work.permissions import confinement
from multica_local.workspaces.git_access import reading


async def request_for(ctx: Context, server_env: ServerEnv, new: NewEval) -> RunRequest:
    """Reads the suite, and the settings that its agents have today."""
    if "\0" in new.suite or not os.path.isabs(new.suite):
        raise Invalid.at("suite", "it is not an absolute path.", hint="Start it with /.")
    with about_field("agents"):
        names = list(dict.fromkeys(map(ctx.config.agent_name, new.agents)))
    path = os.path.realpath(new.suite)
    suite = await load_suite(ctx, Path(path))
    cases = {digest_of(ctx, suite, case): case for case in suite.cases}
    if not cases:
        raise Invalid(f"{path} has no cases.", "suite", hint="Add some, by hand or with `multica-local eval mine`.")
    async with reading(ctx) as git:
        instruction_files = await instructions_digest(ctx, git, project_for(ctx, suite))
    agents = [await configured_settings(ctx, server_env, name, instruction_files) for name in names]
    return RunRequest(
        path,
        ctx.config.project_name(suite.project),
        project_for(ctx, suite).path,
        suite.test,
        [StoredCase(digest, case.id, case.statement, "\n".join(case.flags)) for digest, case in cases.items()],
        [json.dumps(plain_data(replace(suite, cases=(case,), tried={}))) for case in cases.values()],
        [replace(agent, position=position) for position, agent in enumerate(agents)],
        new.repeat,
        new.max_dollars,
    )


def plan_of(ctx: Context, request: RunRequest) -> EvalPlan:
    agents = [_plan_for(ctx, request, agent) for agent in request.agents]
    known = [it.likely_cost_usd for it in agents if it.likely_cost_usd is not None]
    project = ctx.config.projects[request.project]
    notices = [notice for it in agents if it.runs and (notice := _notice(ctx, it.agent, project))]
    if why := exposure.of_project(ctx, project, request.test):
        notices.append(f"Every agent will count as unconfined. {why}")
    if runtime.is_paused(ctx.db):
        notices.append("The runtime is paused: Resume on the Queue page or `multica-local runtime resume` lifts that.")
    return EvalPlan(
        cases=len(request.cases),
        repeat=request.repeats,
        runs=sum(it.runs for it in agents),
        reused=sum(it.reused for it in agents),
        likely_cost_usd=sum(known) if known else None,
        agents=agents,
        summary=[_size_in_words(request, agents), *(_cost_in_words(it) for it in agents if it.runs)],
        notices=notices,
    )


def _size_in_words(request: RunRequest, agents: Sequence[AgentPlan]) -> str:
    runs, reused = sum(it.runs for it in agents), sum(it.reused for it in agents)
    repeats = f" x {count(request.repeats, 'repeat')}" if request.repeats > 1 else ""
    reuse = f", and reuses {count(reused, 'result')}" if reused else ""
    size = f"{count(len(request.cases), 'case')} x {count(len(agents), 'agent')}{repeats}"
    return f"{size}: it makes {count(runs, 'run')}{reuse}."


def _cost_in_words(plan: AgentPlan) -> str:
    cost = plan.likely_cost_usd
    likely = "cost unknown, since no run of it has told one" if cost is None else f"likely cost ${cost:,.2f}"
    return f"{plan.agent}: {count(plan.runs, 'run')}, {likely}"


def _plan_for(ctx: Context, request: RunRequest, agent: SuiteAgent) -> AgentPlan:
    wanted = {case.digest for case in request.cases}
    reused = sum(case in wanted for case in eval_queue.counted_cases(ctx.db, agent.settings_digest, request.repeats))
    runs, each = len(wanted) * request.repeats - reused, costs.of_a_case(ctx, agent.agent)
    if each is None:
        each = costs.of_a_task(ctx, agent.agent)
    likely = round((each or 0) * runs, 6) if each is not None or not runs else None
    return AgentPlan(agent.agent, agent.tool_version, runs, reused, likely)


def _notice(ctx: Context, name: str, project: Project) -> str | None:
    agent = ctx.config.agents[name]
    if confinement(agent) is Permissions.FULL:
        fix = f"Confine it {where_to_change(name, '--permissions workspace')}"
        return f"{name} is unconfined, so it can read the answers in your repository. {fix}"
    if confinement(agent) is Permissions.READ_ONLY:
        return f"{name} only reads, so it can solve no case."
    words = (provider_of(agent.provider).program_of(agent), *agent.command, *agent.args)
    for word in filter(os.path.isabs, words):
        if any(map(Path(word).is_relative_to, hidden_paths(project, ctx.environ))):
            return f"{name} needs {word}, which is in the repository and so hidden from it. Copy that elsewhere."
    return None
