"""Claude Code, in print mode."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from multica_local.config.schema import CALLBACK_SERVER, McpServer
from multica_local.model.enums import Permissions
from multica_local.model.text import digest
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch import sandbox
from multica_local.providers.launch.mcp_servers import callback
from multica_local.providers.tools.claude import settings
from multica_local.providers.tools.claude.events import ClaudeReader

PLUGIN = "agent"  # the model knows a skill as `agent:NAME`


class Claude(Provider):
    reader = ClaudeReader
    edit_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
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

    async def check(self, request: LaunchRequest) -> None:
        # With a bwrap that fails, no command runs and Claude Code still reports a success.
        if sandbox.needs_bwrap(request) and (
            fault := await sandbox.bwrap_fault(request) or await sandbox.fault_of(request, "socat", "-V")
        ):
            raise sandbox.unavailable(request, fault, "bubblewrap socat")

    async def launch(self, request: LaunchRequest) -> Launch:
        launch = _with_skills(_with_servers(_basic(request), request), request)
        if request.agent.permissions is Permissions.FULL:
            as_root = {"IS_SANDBOX": "1"} if os.geteuid() == 0 else {}  # without it, root is refused this mode
            argv = [*launch.argv, "--permission-mode", "bypassPermissions", *request.agent.args]
            return replace(launch, argv=argv, env={**launch.env, **as_root})
        return await _confined(launch, request)

    def reopen(self, session: ReopenRequest) -> Launch:
        launch = super().reopen(session)
        return (
            launch
            if session.agent.permissions is Permissions.FULL
            else _without_project_settings(launch, session.directory)
        )


def _basic(request: LaunchRequest) -> Launch:
    argv = [request.program, "-p", "--output-format", "stream-json", "--verbose", "--permission-prompts", "none"]
    argv += ["--include-partial-messages"]  # only these count a reply's output tokens before the run ends
    options = {
        "--model": request.agent.model,
        "--max-turns": request.agent.max_turns,
        "--max-budget-usd": request.agent.budget.dollars_per_run,
        "--resume": request.resume,
    }
    argv += flags(options)
    env = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}  # one that never ends would hold the run open
    if request.agent.thinking:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = request.agent.thinking  # an inherited one would beat `--effort`
    return Launch(argv=argv, stdin=request.prompt, env=env)


def _with_servers(launch: Launch, request: LaunchRequest) -> Launch:
    theirs = {str(_servers_file(request)): _mcp_config(request.mcp)} if request.mcp else {}
    argv = [*launch.argv, "--mcp-config", _mcp_config(callback(request)), *theirs]
    return replace(launch, argv=argv, files={**launch.files, **theirs})


def _mcp_config(servers: Mapping[str, McpServer]) -> str:
    typed = {
        name: {"type": "http" if server.url else "stdio"} | to_builtins(server) for name, server in servers.items()
    }
    return json.dumps({"mcpServers": typed})


def _servers_file(request: LaunchRequest) -> Path:
    return Path(request.scratch, "mcp.json")


def _with_skills(launch: Launch, request: LaunchRequest) -> Launch:
    if not request.skills:
        return launch
    # Named for its skills, so that it holds none that the agent has since lost.
    plugin = request.state / f"skills-{digest('/'.join(sorted(request.skills)))}"
    return replace(
        launch,
        argv=[*launch.argv, "--plugin-dir", str(plugin)],
        files={**launch.files, str(plugin / ".claude-plugin/plugin.json"): json.dumps({"name": PLUGIN})},
        links={str(plugin / "skills" / name): str(folder) for name, folder in request.skills.items()},
    )


async def _confined(launch: Launch, request: LaunchRequest) -> Launch:
    # The user's servers and a skill's hooks run unconfined, so the run must not be able to change them.
    skills = [request.state, *request.skills.values()] if request.skills else []
    hidden = [_servers_file(request)] if request.mcp else []
    paths = sandbox.sandbox_paths(request, hidden, [Path(request.directory, settings.OWN_FOLDER), *skills])
    launch = _without_project_settings(launch, request.directory)
    argv = [*launch.argv, "--permission-mode", "acceptEdits" if paths.writable else "dontAsk"]
    argv += settings.joined(request.agent.args, settings.sandbox_settings(paths, [CALLBACK_SERVER, *request.mcp]))
    stdin = request.prompt + ("" if request.resume else _instructions(paths))
    launch = replace(launch, argv=argv, stdin=stdin, folders=settings.placeholder_folders(paths))
    return await sandbox.prepare_launch(launch, request, paths, settings.placeholders(paths))


def _without_project_settings(launch: Launch, directory: str) -> Launch:
    """Keeps Claude Code from loading a project's settings, apart from its CLAUDE.md.

    They can name hooks and servers, which a run could have written.
    """
    argv = [*launch.argv, "--setting-sources", "user", "--add-dir", directory]
    return replace(launch, argv=argv, env={**launch.env, "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1"})


def _instructions(paths: sandbox.SandboxPaths) -> str:
    """Mentions the project's other instruction files, which Claude Code then attaches."""
    top = paths.repository.top if paths.repository else paths.directory
    mentions = ""
    for folder in reversed([paths.directory, *paths.directory.parents]):
        found = [path for name in ("CLAUDE.md", "AGENTS.md") if (path := folder / name).is_file()]
        if found and folder.is_relative_to(top) and found[0] != paths.directory / "CLAUDE.md":
            mentions += f'\n\nFollow the project\'s instructions: @"{found[0]}"'
    return mentions


PROVIDER = Claude()
