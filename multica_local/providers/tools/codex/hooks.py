"""The project's hooks and the user's, as settings that start each of them in our sandbox."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, convert, field
from msgspec.json import decode
from msgspec.structs import replace

from multica_local.config.schema import McpServer
from multica_local.confinement.hook_failures import UNCONFINED
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.policy import Sandbox
from multica_local.providers.base import Launch, LaunchRequest, Request
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.launch.our_sandbox import sandbox_script
from multica_local.providers.launch.users_hooks import noting_failures, with_hook_sandbox
from multica_local.providers.launch.users_servers import empty_folder, uses_run_files
from multica_local.providers.tools.codex import project_settings
from multica_local.providers.tools.codex.mcp_servers import started_in
from multica_local.providers.tools.codex.overrides import overrides, settings_among
from multica_local.providers.tools.codex.project_settings import Table

QUESTION = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "multica-local", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}},
)
# Codex's server exits at the end of its input, so that stays open until the answer has come.
ASK = """
folder=$(mktemp -d) && cd "$folder" && mkfifo answered || exit
export CODEX_HOME="${1:-$folder}"; question=$2; shift 2
{ printf '%s\\n' "$question"; cat answered; } | "$@" app-server 2>log |
    { grep -m1 '"id":2[,}]' || cat log; : >answered; }
rm -rf "$folder"
"""


class Listed(Struct, rename="camel"):
    """A hook as Codex lists it."""

    key: str
    event_name: str
    source: str
    enabled: bool
    is_managed: bool
    trust_status: str
    current_hash: str
    source_path: str
    command: str | None = None
    matcher: str | None = None
    plugin_id: str | None = None

    @property
    def event(self) -> str:
        return self.event_name[0].upper() + self.event_name[1:]

    @property
    def is_unconfined(self) -> bool:
        """Whether the user has marked it so. A plugin's author cannot."""
        return not self.plugin_id and (self.command or "").endswith(UNCONFINED)

    def handler(self) -> Table:
        """Reads its entry from its file, since the list leaves out such options as `onFailure`."""
        source, _, outer, inner = self.key.rsplit(":", 3)
        with suppress(OSError, ValueError, LookupError, TypeError):
            path = Path(self.source_path)
            table = (
                json.loads(path.read_bytes()) if path.suffix == ".json" else project_settings.parsed(path.read_bytes())
            )
            if inline := re.search(r"#hooks\[(\d+)]$", source):  # a plugin's manifest holds one such file, or a list
                table = table["hooks"][int(inline[1])] if isinstance(table["hooks"], list) else table["hooks"]
            entry = table["hooks"][self.event][int(outer)]["hooks"][int(inner)]
            return {key: value for key, value in entry.items() if value is not None}
        return {}


class Group(Struct):
    matcher: str | None = None
    hooks: list[dict[str, Any]] = field(default_factory=list)


def declared(request: Request) -> Iterator[tuple[str, str | None, Table]]:
    """Gives each hook's event, matcher and handler, less those that the user has turned off in Codex."""
    states = project_settings.users_config(request).get("hooks", {}).get("state", {})
    turned_off = {key for key, state in states.items() if state.get("enabled") is False}
    files = {**project_settings.approved_files(request, "hooks.json"), **project_settings.approved_files(request)}
    for path, content in files.items():
        try:
            table = decode(content, type=Table) if path.suffix == ".json" else project_settings.parsed(content)
            events = convert(table.get("hooks", {}), Table)
            groups = convert({event: events[event] for event in events if event[:1].isupper()}, dict[str, list[Group]])
        except DecodeError as error:
            raise RunFailed(
                Reason.MISSING_CONFIG, f"The hooks in {path} are not valid ({error}). Correct them."
            ) from None
        for event, listed in groups.items():
            key = f"{project_settings.in_checkout(path, request)}:{re.sub(r'(?<!^)(?=[A-Z])', '_', event).lower()}"
            for outer, group in enumerate(listed):
                kept = (it for inner, it in enumerate(group.hooks) if f"{key}:{outer}:{inner}" not in turned_off)
                yield from ((event, group.matcher, handler) for handler in kept)


def confined(launch: Launch, request: Request, sandbox: Sandbox) -> tuple[Launch, Table]:
    """Gives the launch with the script that starts the hooks, and the settings that declare them."""
    starter, settings = str(request.launch_folder / "confined"), Table()
    for event, matcher, table in declared(request):
        handler = {key: value for key, value in table.items() if value is not None}
        if "command" in handler:
            handler["command"] = shlex.join([starter, str(handler["command"])])
        group = {"hooks": [handler]} | ({"matcher": matcher} if matcher else {})
        settings.setdefault(f"hooks.{event}", []).append(group)
    return _with_starter(launch, request, sandbox, starter) if settings else launch, settings


async def with_users(launch: Launch, request: LaunchRequest, settings: Table) -> tuple[Launch, Table]:
    """Adds the user's hooks and their plugins' to the project's. Each is turned off, and declared again as ours."""
    assert request.sandbox
    config, home = project_settings.users_config(request), project_settings.codex_home(request)
    # Codex starts only those that the user has trusted, so most runs need not wait for its list.
    if not any("trusted_hash" in state for state in config.get("hooks", {}).get("state", {}).values()):
        return launch, settings
    listed = await _listed(request, settings_among(request.agent.args), str(home))
    active = (it for it in listed if it.enabled and it.trust_status == "trusted")
    users = [it for it in active if it.command and not (it.is_managed or it.is_unconfined)]
    if not users:
        return launch, settings
    starter, added = str(request.launch_folder / "confined-hook"), Table()
    for hook in users:
        line = shlex.join(["env", *_plugin_variables(hook, home), starter, str(hook.command)])
        handler = hook.handler() | {"type": "command", "command": line}
        group = {"hooks": [handler]} | ({"matcher": hook.matcher} if hook.matcher else {})
        added.setdefault(f"hooks.{hook.event}", []).append(group)
    added["hooks.state"] = {hook.key: {"enabled": False} for hook in users}
    launch, sandbox = with_hook_sandbox(launch, request, request.sandbox, home, (str(it.command) for it in users))
    return noting_failures(_with_starter(launch, request, sandbox, starter), starter), merged(added, settings)


def notify_setting(request: LaunchRequest) -> Table:
    """Has the user's `notify` program start as their MCP servers do: in an empty folder, or else in the sandbox."""
    assert request.sandbox
    argv = project_settings.users_config(request).get("notify")
    if not (isinstance(argv, list) and argv):
        return {}
    command, *args = map(str, argv)
    if uses_run_files(server := McpServer(command, tuple(args)), request):
        return {"notify": request.sandbox.wrap(argv)}
    apart = started_in(empty_folder(request), server)
    return {"notify": [apart.command, *apart.args]}


async def trusted(settings: Table, request: LaunchRequest) -> Table:
    """Adds each hook's digest, which Codex is asked for. A run silently skips a hook that it is not told to trust."""
    if not settings:
        return {}
    hooks = await _listed(request, overrides({**settings, "features.plugins": False}))
    ours = {it.key: {"trusted_hash": it.current_hash} for it in hooks if it.source == "sessionFlags"}
    return settings | {"hooks.state": settings.get("hooks.state", {}) | ours}


async def _listed(request: LaunchRequest, options: Sequence[str], home: str = "") -> list[Listed]:
    """Asks Codex for the hooks that it finds with these options, in this home or else in an empty one."""
    question, codex = "\n".join(map(json.dumps, QUESTION)), [request.program, *options]
    _, output = await request.execute(["/bin/sh", "-c", ASK, "sh", home, question, *codex])
    try:
        return convert(json.loads(output)["result"]["data"][0]["hooks"], list[Listed])
    except (ValueError, LookupError, TypeError, DecodeError):
        raise RunFailed(
            Reason.MISSING_CONFIG,
            f"Codex did not list its hooks, and a confined run does not start without them: {output[-500:]}\n"
            "Check them with `/hooks` in Codex.",
        ) from None


def _plugin_variables(hook: Listed, home: Path) -> list[str]:
    """Gives the variables that Codex sets for a plugin's hook. Its key names its file within the plugin."""
    if not hook.plugin_id:
        return []
    within = hook.key.removeprefix(f"{hook.plugin_id}:").rsplit(":", 3)[0].partition("#")[0]
    root = hook.source_path.removesuffix(within).removesuffix(".codex-plugin/").removesuffix(".claude-plugin/")
    folders = {"ROOT": Path(root), "DATA": home / "plugins/data" / hook.plugin_id.replace("@", "-")}
    return [f"{prefix}PLUGIN_{name}={path}" for prefix in ("", "CLAUDE_") for name, path in folders.items()]


def _with_starter(launch: Launch, request: Request, sandbox: Sandbox, starter: str) -> Launch:
    script = sandbox_script(request, sandbox, [request.environment.get("SHELL") or "/bin/sh", "-c"])
    return replace(launch, programs={**launch.programs, starter: script})
