"""The sandbox of the user's own hooks in Claude Code and Codex.

Nothing tells us whether a hook runs the agent's code, as `npx prettier` does, so each runs in the run's sandbox. There
it can also keep logs, and call `notify-send`. Neither gives that code a way out.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.confinement import hook_failures
from multica_local.confinement.hook_logs import LOGS, existing_logs, named_logs
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access
from multica_local.process.spawn import Command
from multica_local.providers.base import Launch, LaunchRequest, OutsideServer
from multica_local.providers.launch import users_servers

NOTIFIER = "notify-send"
MOST_SHOWN = 200  # each entry is a mount. Thousands take seconds, and then pass bubblewrap's limit


def with_hook_sandbox(
    launch: Launch, request: LaunchRequest, sandbox: Sandbox, tools: Path, lines: Iterable[str]
) -> tuple[Launch, Sandbox]:
    """Gives the hooks' sandbox, and the launch with what that needs.

    `tools` is the user's folder for the tool, and `lines` are their hooks' commands.
    """
    folder, tools = Path(os.path.realpath(request.launch_folder), "hooks"), Path(os.path.realpath(tools))
    logs = [*existing_logs(tools), *named_logs(lines, users_home(request.environment).resolve())]
    if sys.platform == "darwin" or not tools.is_dir() or len(os.listdir(tools)) > MOST_SHOWN:
        logs += existing_logs(tools / LOGS)
    elif sandbox.rules.access(tools) is Access.READ:
        launch, sandbox = _with_room_for_new_files(launch, sandbox, tools, folder / "written")
        logs = [path for path in logs if tools / LOGS not in path.parents]  # no mount where a hook can put a link
    sandbox = sandbox.allowing(Access.WRITE, [path for path in logs if sandbox.rules.access(path) is Access.READ])
    if sys.platform == "darwin" or request.place.hidden:  # nothing runs outside for an eval's case
        return launch, sandbox
    return _with_notifier(launch, request, sandbox, folder / "bin")


def noting_failures(launch: Launch, starter: str) -> Launch:
    """Has this program of the launch note each hook that fails. Neither tool says so, and a guard then lets all by."""
    inner, notes = f"{starter}-inner", f"{starter}-failures"
    programs = {inner: launch.programs[starter], starter: hook_failures.noting_script(inner, notes)}
    return replace(launch, programs={**launch.programs, **programs}, hook_failures=notes)


def _with_room_for_new_files(launch: Launch, sandbox: Sandbox, tools: Path, ours: Path) -> tuple[Launch, Sandbox]:
    """Shows the folder's entries, read-only, in a folder of ours. So no new file can be one that the tool obeys."""
    entries = [entry for entry in tools.iterdir() if entry.name != LOGS]
    links = {str(ours / entry.name): os.readlink(entry) for entry in entries if entry.is_symlink()}
    shown = (entry for entry in entries if not entry.is_symlink() and entry not in sandbox.rules)
    launch = replace(
        launch,
        folders=[*launch.folders, str(ours / LOGS)],
        links={**launch.links, **links},
        hook_logs={str(ours): str(tools)},
    )
    return launch, replace(sandbox.allowing(Access.READ, shown), stand_ins={**sandbox.stand_ins, tools: ours})


def _with_notifier(launch: Launch, request: LaunchRequest, sandbox: Sandbox, folder: Path) -> tuple[Launch, Sandbox]:
    """Has `notify-send` started outside, since the bus that it needs could also start any program."""
    if not (program := shutil.which(NOTIFIER, path=sandbox.outside_path)):
        return launch, sandbox
    asker, stand_in = str(folder / "ask"), folder / NOTIFIER
    argv = ["/bin/sh", "-c", 'xargs -0 "$0" || true', program]  # it says itself why it failed
    command = Command(argv, users_servers.empty_folder(request), users_servers.variables_apart(request))
    launch = users_servers.with_scripts(launch, {asker: OutsideServer(NOTIFIER, command)})
    script = f"#!/bin/sh\nprintf '%s\\0' \"$@\" | {shlex.quote(asker)}\n"
    return replace(launch, programs={**launch.programs, str(stand_in): script}), replace(
        sandbox.allowing(Access.READ, [folder]),
        folders=[*sandbox.folders, folder],
        stand_ins={**sandbox.stand_ins, Path(os.path.realpath(program)): stand_in},
    )
