"""Whether each tool can run here, and what to do if it cannot."""

import anyio
from msgspec import Struct, field
from msgspec.structs import replace

from multica_local.clock import Clock
from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.errors import Problem
from multica_local.model.records import RunFailed
from multica_local.providers import versions
from multica_local.providers.base import LaunchRequest, Provider
from multica_local.providers.launch.tool_logins import NeedsFull
from multica_local.providers.registry import provider_of
from multica_local.runtime.agent_warnings import key_warnings, mcp_warnings, overriding_keys
from multica_local.runtime.request_helpers import for_request
from multica_local.runtime.run.launch_request import RunEnv, ServerEnv, make_launch_request
from multica_local.runtime.run.prompt_input import PromptInput
from multica_local.runtime.skills import hooks_fault
from multica_local.skills.library import Library
from multica_local.work.agent_offers import is_in_use
from multica_local.work.context import Context

PATIENCE = 45.0
LOGIN_PATIENCE = 20.0  # after which it is not known to be signed out


class Finding(Struct):
    text: str  # the cause and the fix
    stops_runs: bool


class ToolReport(Struct, kw_only=True):
    """What was found of one agent, or of a tool that no agent uses."""

    provider: ProviderName
    agent: str | None
    install: str
    tested_with: str | None
    least_version: str | None
    in_use: bool = False  # only then does a problem count against the set-up
    path: str | None = None
    version: str | None = None
    support: str = "not installed"
    sandbox: str | None = None
    overriding_keys: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)


async def examine(ctx: Context, server_env: ServerEnv) -> list[ToolReport]:
    agents = ctx.config.agents
    used = {agent.provider for agent in agents.values()}
    unused = [(None, Agent(name)) for name in ProviderName if name not in used and provider_of(name).program]
    reports = []
    async with for_request(ctx, "checked the tools") as helpers, anyio.create_task_group() as group:
        for name, agent in (*agents.items(), *unused):
            provider = provider_of(agent.provider)
            report = ToolReport(
                provider=agent.provider,
                agent=name,
                install=provider.install,
                tested_with=provider.tested_with,
                least_version=provider.least_version,
            )
            reports.append(report)
            if name:
                report.in_use = is_in_use(ctx, name)
                report.problems += (Finding(text, False) for text in mcp_warnings(ctx, name))
            group.start_soon(_examine, report, server_env, helpers.run_env(), agent, ctx.clock)
            if name:
                report.problems += await _skill_findings(Library(ctx.home.skills, ctx.clock), name, agent)
    return reports


async def _skill_findings(library: Library, name: str, agent: Agent) -> list[Finding]:
    faults = [str(problem) for problem in library.missing(agent.skills)]
    try:
        faults += filter(None, [hooks_fault(name, agent, await library.with_hooks(agent.skills))])
    except Problem as problem:
        faults.append(str(problem))
    return [Finding(text, True) for text in faults]


async def _examine(report: ToolReport, server_env: ServerEnv, run_env: RunEnv, agent: Agent, clock: Clock) -> None:
    name, provider = report.agent or report.provider, provider_of(agent.provider)
    if "/" in (program := provider.program_of(agent)) and not program.startswith(("/", "~")):
        report.path, report.support = program, "looked for in each issue's directory"
        return
    try:
        with clock.move_on_after(PATIENCE):
            inputs = PromptInput(name=name, agent=agent, issue_id="MUL-0", title="", description="")
            request = make_launch_request(server_env, run_env, inputs, 0)
            report.path = request.program
            report.overriding_keys = overriding_keys(agent, server_env.environ)
            if report.agent:
                report.problems += (Finding(text, False) for text in key_warnings(name, agent, server_env.environ))
            confined = replace(inputs, agent=replace(agent, permissions=Permissions.WORKSPACE))
            await _check_sandbox(report, agent, make_launch_request(server_env, run_env, confined, 0))
            await _check_version(report, provider, request)
            if report.agent and report.support == "supported":
                with clock.move_on_after(LOGIN_PATIENCE):
                    if why := await provider.why_signed_out(request):
                        report.problems.append(Finding(why, True))
            return
        report.support = "no answer"
        report.problems.append(Finding(f"{report.path} did not answer. Try it by itself.", True))
    except RunFailed as failure:
        if report.agent:
            report.problems.append(Finding(str(failure), True))


async def _check_sandbox(report: ToolReport, agent: Agent, request: LaunchRequest) -> None:
    """Tries the sandbox, even for an agent with full permissions, whose user may want to know that it works."""
    provider = provider_of(agent.provider)
    try:
        await provider.check(request)
        report.sandbox = "works" if provider.sandboxed else "none"
    except RunFailed as failure:
        report.sandbox = "needs a key" if isinstance(failure, NeedsFull) else "broken" if provider.sandboxed else "none"
        if report.agent and provider.permissions_of(agent) is not Permissions.FULL:
            report.problems.append(Finding(str(failure), True))


async def _check_version(report: ToolReport, provider: Provider, request: LaunchRequest) -> None:
    if provider.program is None:  # the user's own program, which might take `--version` for work
        report.support = "supported"
        return
    code, output = await versions.ask(request)
    report.version = found = None if code else versions.version_in(output) or None
    fix = f"`{provider.install}`" if provider.install else "its installer"
    if found is None:
        report.support = "broken" if code else "unknown version"
        said = output.strip()[-300:] or f"exit code {code}"
        report.problems.append(
            Finding(f"`{request.program} --version` gave: {said.rstrip('.')}.\nReinstall it with {fix}.", bool(code))
        )
    elif fault := versions.too_old(provider, request.program, found):
        report.support = "too old"
        report.problems.append(Finding(fault, report.agent is not None))
    elif provider.tested_with is None:
        report.support = "not yet run against the real tool"
    else:
        report.support = "supported"
