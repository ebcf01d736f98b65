"""Claude Code, in print mode."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.config.schema import McpServer
from multica_local.model.records import Placeholders
from multica_local.model.slash_commands import SlashCommand
from multica_local.model.text import digest
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, flags
from multica_local.providers.launch.mcp_servers import callback
from multica_local.providers.launch.sandbox import require_nesting
from multica_local.providers.launch.slash_commands import defined_command
from multica_local.providers.launch.tool_logins import text_of
from multica_local.providers.launch.users_servers import program_names
from multica_local.providers.tools.claude import confinement, user_settings
from multica_local.providers.tools.claude.events import ClaudeReader, user_message
from multica_local.providers.tools.claude.setup import SERVERS_FILE, Setup

PLUGIN = "agent"  # the model knows a skill as `agent:NAME`
# Each promises a turn after the run has ended, or needs a person at the terminal.
WITHHELD = """AskUserQuestion CronCreate CronDelete CronList EnterPlanMode ExitPlanMode ListAgents Monitor
    PushNotification RemoteTrigger ScheduleWakeup SendMessage"""


class Claude(Provider):
    reader = ClaudeReader
    edit_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    honours = frozenset({"model", "thinking", "executable", "args", "max_turns", "mcp"})
    reopens_with = ("--resume",)
    thinking_levels = ("low", "medium", "high", "xhigh", "max")
    least_version = "2.1.340"
    tested_with = "2.1.358"
    reports = frozenset({"tokens", "dollars"})
    reports_live = reports  # it keeps to `dollars_per_run` itself
    reports_windows = True
    tells_cost_last = True
    sandboxed = True
    takes_approved_settings = True
    calls_back_by_mcp = True
    loads_skills = True
    login_overrides = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    async def check(self, request: LaunchRequest) -> None:
        """Proves the sandbox first. If it fails, no command or hook runs, yet Claude Code reports a success."""
        await require_nesting(request)

    async def why_signed_out(self, request: LaunchRequest) -> str | None:
        """Asks Claude Code, which counts the keys and cloud providers of its environment and the user's settings."""
        if any(word.partition("=")[0] == "--settings" for word in request.agent.args):  # which may hold a key
            return None
        _, output = await request.ask_program("auth", "status")
        with suppress(ValueError):  # its warnings may stand around the JSON
            if json.JSONDecoder().raw_decode(output, output.index("{"))[0].get("loggedIn") is False:
                return "Claude Code is signed out. Run `claude auth login`, or set ANTHROPIC_API_KEY."
        return None

    async def launch(self, request: LaunchRequest) -> Launch:
        launch = _with_skills(_with_servers(_basic(request), request), request)
        if request.sandbox:
            return confinement.confined(launch, request, request.sandbox)
        as_root = {"IS_SANDBOX": "1"} if os.geteuid() == 0 else {}  # without it, root is refused this mode
        argv = [*launch.argv, "--permission-mode", "bypassPermissions"]
        launch = replace(launch, argv=argv, env={**launch.env, **as_root})
        if request.settings.unapproved:
            return Setup(request, request.launch_folder, request.agent.args).unconfined(launch)
        return replace(launch, argv=[*argv, *request.agent.args])

    def users_defaults(self, request: LaunchRequest) -> dict[str, object]:
        config = user_settings.config_folder(request.environment)
        model = request.environment.get("ANTHROPIC_MODEL") or user_settings.read(config / "settings.json").get("model")
        return {"model": None if request.agent.model else model, "instructions": digest(text_of(config / "CLAUDE.md"))}

    def users_servers(self, request: LaunchRequest) -> list[str]:
        if "--strict-mcp-config" in request.agent.args:
            return []
        folder = request.environment.get("CLAUDE_CONFIG_DIR") or users_home(request.environment)
        entries = user_settings.read(Path(folder, ".claude.json")).get("mcpServers")
        return program_names(entries)

    def reopen(self, session: ReopenRequest) -> Launch:
        """Plans the interactive launch. The person is asked before each command, but not before a hook or a server."""
        folder = session.launch_folder
        launch, settings = replace(super().reopen(session), removed=[str(folder)]), session.settings
        if session.sandbox and (settings.approved or settings.present):
            launch = replace(launch, folders=[session.temp_dir])
            return Setup(session, folder).with_confined_project(launch, session.sandbox, session.temp_dir, {})
        return Setup(session, folder).unconfined(launch) if settings.unapproved else launch


def _basic(request: LaunchRequest) -> Launch:
    argv = [request.program, "-p", "--output-format", "stream-json", "--verbose", "--permission-prompts", "none"]
    argv += ["--include-partial-messages"]  # only these count a reply's output tokens before the run ends
    argv += ["--disallowedTools", ",".join(WITHHELD.split()), "--input-format", "stream-json"]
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
    # It runs a command that starts the last block of text, and gives the model the blocks before that as they are.
    images = "".join(f'@"{path}"\n' for path in request.images)  # it reads each, and makes it fit the model
    stdin = user_message(request.prompt + images, *map(str, filter(None, [_slash_command(request)])))
    return Launch(argv=argv, stdin=stdin, env=env, removed=[str(request.launch_folder)])


def _slash_command(request: LaunchRequest) -> SlashCommand | None:
    if not (command := request.slash_command):
        return None
    config = user_settings.config_folder(request.environment)
    if defined_command(request, config, ".claude", ["commands/{}.md", "skills/{}/SKILL.md"]):
        return command
    if command.name in request.skills:
        return command._replace(name=f"{PLUGIN}:{command.name}")
    installed = user_settings.table(user_settings.read(config / "plugins/installed_plugins.json"), "plugins")
    plugins = [PLUGIN, *(name.partition("@")[0] for name in installed)]
    return command if command.name.startswith(tuple(f"{name}:" for name in plugins)) else None


def _with_servers(launch: Launch, request: LaunchRequest) -> Launch:
    """Adds the agent's servers. Their file holds secrets, so it is out of the run's sight, and goes with the run."""
    theirs = {str(request.launch_folder / SERVERS_FILE): _mcp_config(request.mcp)} if request.mcp else {}
    argv = [*launch.argv, "--mcp-config", _mcp_config(callback(request)), *theirs]
    return replace(launch, argv=argv, files={**launch.files, **theirs}, placeholders=Placeholders(always=(*theirs,)))


def _mcp_config(servers: Mapping[str, McpServer]) -> str:
    typed = {
        name: {"type": "http" if server.url else "stdio"} | to_builtins(server) for name, server in servers.items()
    }
    return json.dumps({"mcpServers": typed})


def _with_skills(launch: Launch, request: LaunchRequest) -> Launch:
    if not request.skills:
        return launch
    plugin = request.launch_folder / confinement.SKILLS
    return replace(
        launch,
        argv=[*launch.argv, "--plugin-dir", str(plugin)],
        folders=[*launch.folders, str(plugin)],
        files={**launch.files, str(plugin / ".claude-plugin/plugin.json"): json.dumps({"name": PLUGIN})},
        links={str(plugin / "skills" / name): str(folder) for name, folder in request.skills.items()},
    )


PROVIDER = Claude()
