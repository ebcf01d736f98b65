"""The project's hooks, as settings that start each of them in our sandbox."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, Struct, convert, field
from msgspec.json import decode
from msgspec.structs import replace

from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.policy import Sandbox
from multica_local.providers.base import Launch, LaunchRequest, Request
from multica_local.providers.launch.our_sandbox import sandbox_script
from multica_local.providers.tools.codex import project_settings
from multica_local.providers.tools.codex.overrides import overrides
from multica_local.providers.tools.codex.project_settings import Table

QUESTION = (
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "multica-local", "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}},
)
# Codex's server exits at the end of its input, so that stays open until the answer has come.
ASK = """
CODEX_HOME=$(mktemp -d) && export CODEX_HOME && cd "$CODEX_HOME" && mkfifo answered || exit
question=$1; shift
{ printf '%s\\n' "$question"; cat answered; } | "$@" app-server 2>log |
    { grep -m1 '"id":2[,}]' || cat log; : >answered; }
rm -rf "$CODEX_HOME"
"""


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
    if not settings:
        return launch, {}
    script = sandbox_script(request, sandbox, [request.environment.get("SHELL") or "/bin/sh", "-c"])
    return replace(launch, programs={**launch.programs, starter: script}), settings


async def trusted(settings: Table, request: LaunchRequest) -> Table:
    """Adds each hook's digest, which Codex is asked for. A run silently skips a hook that it is not told to trust."""
    if not settings:
        return {}
    codex = [request.program, *overrides({**settings, "features.plugins": False})]
    _, output = await request.execute(["/bin/sh", "-c", ASK, "sh", "\n".join(map(json.dumps, QUESTION)), *codex])
    try:
        hooks = json.loads(output)["result"]["data"][0]["hooks"]
        ours = {it["key"]: {"trusted_hash": it["currentHash"]} for it in hooks if it["source"] == "sessionFlags"}
        return settings | {"hooks.state": ours}
    except (ValueError, LookupError, TypeError):
        raise RunFailed(
            Reason.MISSING_CONFIG,
            f"Codex did not take the project's hooks, and a confined run does not start without them: {output[-500:]}\n"
            "Check them with `/hooks` in Codex.",
        ) from None
