"""Claude Code, in print mode."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from multica_local.config.schema import CALLBACK_SERVER, McpServer
from multica_local.model.enums import Permissions
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch import sandbox
from multica_local.providers.launch.mcp_servers import callback
from multica_local.providers.tools.claude import settings
from multica_local.providers.tools.claude.events import ClaudeReader

PLUGIN = "agent"  # the model knows a skill as `agent:NAME`


class Claude(Provider):
    reader = ClaudeReader
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    honours = frozenset({"model", "thinking", "executable", "args", "max_turns", "mcp"})
    reopens_with = ("--resume",)
    thinking_levels = ("low", "medium", "high", "xhigh", "max")
    tested_with = "2.1.358"
    reports = frozenset({"tokens", "dollars"})
    reports_live = reports  # it keeps to `dollars_per_run` itself
    tells_cost_last = True
    sandboxed = True
    calls_back_by_mcp = True
    loads_skills = True
    login_overrides = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    async def check(self, job: LaunchRequest) -> None:
        # With a bwrap that fails, no command runs and Claude Code still reports a success.
        if sandbox.needs_bwrap(job) and (
            fault := await sandbox.bwrap_fault(job) or await sandbox.fault_of(job, "socat", "-V")
        ):
            raise sandbox.unavailable(job, fault, "bubblewrap socat")

    async def launch(self, job: LaunchRequest) -> Launch:
        launch = _with_skills(_with_servers(_basic(job), job), job)
        if job.agent.permissions is Permissions.FULL:
            as_root = {"IS_SANDBOX": "1"} if os.geteuid() == 0 else {}  # without it, root is refused this mode
            argv = [*launch.argv, "--permission-mode", "bypassPermissions", *job.agent.args]
            return replace(launch, argv=argv, env={**launch.env, **as_root})
        return await _confined(launch, job)

    def reopen(self, session: ReopenRequest) -> Launch:
        launch = super().reopen(session)
        return launch if session.agent.permissions is Permissions.FULL else _wary(launch, session.directory)


def _basic(job: LaunchRequest) -> Launch:
    argv = [job.program, "-p", "--output-format", "stream-json", "--verbose", "--permission-prompts", "none"]
    argv += ["--include-partial-messages"]  # only these count a reply's output tokens before the run ends
    options = {
        "--model": job.agent.model,
        "--max-turns": job.agent.max_turns,
        "--max-budget-usd": job.agent.budget.dollars_per_run,
        "--resume": job.resume,
    }
    argv += flags(options)
    env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}  # one that never ends would hold the run open
    if job.agent.thinking:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = job.agent.thinking  # an inherited one would beat `--effort`
    return Launch(argv=argv, stdin=job.prompt, env=env)


def _with_servers(launch: Launch, job: LaunchRequest) -> Launch:
    theirs = {str(_servers_file(job)): _mcp_config(job.mcp)} if job.mcp else {}
    argv = [*launch.argv, "--mcp-config", _mcp_config(callback(job)), *theirs]
    return replace(launch, argv=argv, files={**launch.files, **theirs})


def _mcp_config(servers: Mapping[str, McpServer]) -> str:
    typed = {
        name: {"type": "http" if server.url else "stdio"} | to_builtins(server) for name, server in servers.items()
    }
    return json.dumps({"mcpServers": typed})


def _servers_file(job: LaunchRequest) -> Path:
    return Path(job.scratch, "mcp.json")


def _with_skills(launch: Launch, job: LaunchRequest) -> Launch:
    if not job.skills:
        return launch
    # Named for its skills, so that it holds none that the agent has since lost.
    plugin = job.state / f"skills-{sandbox.digest('/'.join(sorted(job.skills)))}"
    return replace(
        launch,
        argv=[*launch.argv, "--plugin-dir", str(plugin)],
        files={**launch.files, str(plugin / ".claude-plugin/plugin.json"): json.dumps({"name": PLUGIN})},
        links={str(plugin / "skills" / name): str(folder) for name, folder in job.skills.items()},
    )


async def _confined(launch: Launch, job: LaunchRequest) -> Launch:
    # The user's servers and a skill's hooks run unconfined, so the run must not be able to change them.
    unreadable = [*job.unreadable, *([_servers_file(job)] if job.mcp else [])]
    skills = [job.state, *job.skills.values()] if job.skills else []
    unwritable = [*job.unwritable, Path(job.directory, settings.OWN_FOLDER), *skills]
    bounds = sandbox.bounds_of(replace(job, unreadable=unreadable, unwritable=unwritable))
    launch = _wary(launch, job.directory)
    argv = [*launch.argv, "--permission-mode", "acceptEdits" if bounds.writable else "dontAsk"]
    argv += settings.joined(job.agent.args, settings.confining(bounds, [CALLBACK_SERVER, *job.mcp]))
    stdin = job.prompt + ("" if job.resume else _instructions(bounds))
    launch = replace(launch, argv=argv, stdin=stdin, folders=settings.stand_ins(bounds))
    return await sandbox.furnish(launch, job, bounds, settings.placeholders(bounds))


def _wary(launch: Launch, directory: str) -> Launch:
    """A project's settings can name hooks and servers, which a run could have written. Only its CLAUDE.md is loaded."""
    argv = [*launch.argv, "--setting-sources", "user", "--add-dir", directory]
    return replace(launch, argv=argv, env={**launch.env, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"})


def _instructions(bounds: sandbox.Bounds) -> str:
    """Mentions the project's other instruction files, which Claude Code then attaches."""
    top = bounds.repository.top if bounds.repository else bounds.directory
    mentions = ""
    for folder in reversed([bounds.directory, *bounds.directory.parents]):
        found = [path for name in ("CLAUDE.md", "AGENTS.md") if (path := folder / name).is_file()]
        if found and folder.is_relative_to(top) and found[0] != bounds.directory / "CLAUDE.md":
            mentions += f'\n\nFollow the project\'s instructions: @"{found[0]}"'
    return mentions


PROVIDER = Claude()
