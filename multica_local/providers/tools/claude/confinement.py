"""Confines a run of Claude Code by the one policy.

Claude Code's own process keeps the user's rights, so it saves a refreshed login as it always does. Permission rules
bind its file tools. On Linux its shell is a script of ours that enters our sandbox, since its own sandbox shuts out
loopback and ends a server with its call. On macOS its own does neither, and is used.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.config.executable import own_command
from multica_local.config.schema import CALLBACK_SERVER, where_to_change
from multica_local.confinement.hook_failures import UNCONFINED
from multica_local.confinement.placeholders import with_placeholders
from multica_local.confinement.policy import path_without
from multica_local.git.ignores import literal
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox import bubblewrap
from multica_local.process.sandbox.policy import ENV, Sandbox
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import LAUNCH, Launch, LaunchRequest
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.launch.sandbox import SandboxPaths, in_outer_sandbox, sandbox_paths
from multica_local.providers.launch.users_hooks import with_hook_sandbox
from multica_local.providers.launch.users_servers import variables_apart
from multica_local.providers.tools.claude import direct_programs
from multica_local.providers.tools.claude.project_copy import HOOK_SCRIPTS
from multica_local.providers.tools.claude.setup import SERVERS_FILE, Setup
from multica_local.providers.tools.claude.user_settings import Settings, hook_lines, strings, table

SKILLS = "skills"  # the agent's, in the launch's folder
FILE_TOOLS = ["Edit", "Write", "NotebookEdit"]
UNCONFINED_WRITERS = ["EnterWorktree", "Agent(isolation:worktree)"]
# In its folder. The shell writes in the first. The second would let the run send work to the user's other sessions.
SNAPSHOTS, SESSIONS = "shell-snapshots", "sessions"
TRANSCRIPTS = "projects"
# Lists join those of the user's settings. Only a managed setting can keep their exempt commands in the sandbox.
MANAGED = json.dumps({"sandbox": {"allowManagedExcludedCommandsOnly": True}})
NETWORK_LIMITS = ("deniedDomains", "strictAllowlist")  # without the second, `full` lets any other host through
WITHOUT_ITS_OWN = json.dumps({"sandbox": {"enabled": False}})
STAGING = ".claude/.cc-writes"  # which its own sandbox leaves


def confined(launch: Launch, request: LaunchRequest, sandbox: Sandbox) -> Launch:
    setup = Setup(request, request.launch_folder, request.agent.args)
    sandbox, path = _narrowed(sandbox, setup, request), setup.environment.get("PATH", os.defpath)
    sandbox = replace(sandbox, variables={**sandbox.variables, "PATH": path})
    if request.place.hidden and sys.platform != "darwin":  # a folder of its own takes the place of this one
        sandbox = replace(sandbox, rules=sandbox.rules.without([(setup.config / TRANSCRIPTS).resolve()]))
    sandbox, left = with_placeholders(sandbox, request.place)
    paths = sandbox_paths(sandbox, request.place)
    ours = _file_tool_settings(paths, setup, request)
    # What Claude Code starts by itself, such as git, must be no program that a run wrote.
    safe_path = path_without({"PATH": path}, [*request.place.written, *sandbox.rules.paths(Access.WRITE)])
    launch = replace(
        launch,
        argv=[*launch.argv, "--permission-mode", "acceptEdits" if paths.writable else "dontAsk"],
        env={**launch.env, "PATH": safe_path},
        hidden=sandbox.rules.paths(Access.HIDDEN),
        placeholders=replace(left, always=(*left.always, *launch.placeholders.always)),
    )
    if sys.platform == "darwin":
        launch, shell = _in_its_own_sandbox(launch, setup), sandbox.with_variables
        ours["sandbox"] = _own_sandbox(sandbox, paths, setup, request)
    else:
        _refuse_network_limits(setup, request)
        launch, sandbox = _with_own_processes(launch, sandbox, setup, request)
        shell, ours["sandbox"] = sandbox.wrap([]), {"enabled": False}
    left_out = [entry for entry in path.split(os.pathsep) if entry and entry not in safe_path.split(os.pathsep)]
    launch = setup.starters.with_shell(launch, shell, left_out, request.temp_dir)
    launch, for_hooks = with_hook_sandbox(launch, request, sandbox, setup.config, hook_lines(setup.users))
    launch = setup.starters.with_users_hooks(launch, for_hooks.wrap([]), request.temp_dir)
    return setup.with_confined_project(launch, sandbox, request.temp_dir, ours)


def _refuse_network_limits(setup: Setup, request: LaunchRequest) -> None:
    """Raises `RunFailed` if a `full` run's commands would be kept from some hosts, since our sandbox cannot do that."""
    theirs = setup.limits
    network, rules = table(theirs, "sandbox", "network"), strings(theirs, "permissions", "deny")
    limits = [f"sandbox.network.{key}" for key in NETWORK_LIMITS if network.get(key)]
    limits += [rule for rule in rules if rule.startswith("WebFetch(domain:")]
    if limits and table(theirs, "sandbox").get("enabled") is True:
        raise RunFailed(
            Reason.MISSING_CONFIG,
            f"Claude Code's settings keep commands from some hosts, by `sandbox.enabled` and `{limits[0]}`. Our "
            "sandbox cannot enforce that, so the run did not start.\nTo run under Claude Code's own sandbox and your "
            f"settings alone, give it full permissions {where_to_change(request.name, '--permissions full')}\n"
            "To run under ours, "
            f"without your `sandbox` limits, add to the agent's `args`: {json.dumps(['--settings', WITHOUT_ITS_OWN])}",
        )


def _with_own_processes(
    launch: Launch, sandbox: Sandbox, setup: Setup, request: LaunchRequest
) -> tuple[Launch, Sandbox]:
    """Has all the run's calls share their processes and their /tmp, though each starts a sandbox of its own."""
    private = {setup.config / name: setup.folder / name for name in (SNAPSHOTS, SESSIONS)}
    sandbox = replace(
        sandbox.allowing(Access.WRITE, [setup.config / SNAPSHOTS]),
        own_processes=False,
        stand_ins={**sandbox.stand_ins, bubblewrap.TMP: Path(request.temp_dir)},
        folders=[*sandbox.folders, *private],
    )
    if request.place.hidden:  # another run's transcript may show the answer, and no rule can name one yet to come
        private[setup.config / TRANSCRIPTS] = request.state / TRANSCRIPTS
    texts = direct_programs.confined_files(setup.config, setup.starters.for_user)
    copies = {file: setup.folder / f"users/{number}" for number, file in enumerate(texts)}
    launch = replace(
        launch,
        files={**launch.files, **{str(copies[file]): text for file, text in texts.items()}},
        env={**launch.env, **({"DISABLE_AUTOUPDATER": "1"} if copies else {})},  # it could not replace those files
    )
    return in_outer_sandbox(launch, request, sandbox, private | copies), sandbox


def _in_its_own_sandbox(launch: Launch, setup: Setup) -> Launch:
    staging = setup.directory / STAGING
    left = tuple(str(path) for path in (staging, staging.parent) if not path.exists())
    argv = [*launch.argv, "--managed-settings", MANAGED]
    return replace(launch, argv=argv, placeholders=replace(launch.placeholders, if_empty=left))


def _narrowed(sandbox: Sandbox, setup: Setup, request: LaunchRequest) -> Sandbox:
    """Fits the policy to Claude Code: its login, its hooks' scripts, and what the user's own rules deny."""
    theirs = setup.limits
    home, everywhere = users_home(request.environment), table(theirs, "sandbox").get("enabled") is True

    def denied(tool: str, key: str) -> list[Path]:
        # As under `full`, a rule binds the project's programs only if the user has Claude Code's sandbox on.
        rules = (re.fullmatch(rf"{tool}\((.+)\)", rule) for rule in strings(theirs, "permissions", "deny"))
        named = [re.sub(r"^/(?!/)", "./", rule[1]) for rule in rules if rule]
        named += strings(theirs, "sandbox", "filesystem", key) if everywhere else ()
        outside = [name for name in named if name.startswith(("/", "~"))]
        found = _matches(named if everywhere else outside, setup.directory, home)
        return [path for path in found if not setup.directory.is_relative_to(path)]

    sandbox = sandbox.guarding([*_matches([HOOK_SCRIPTS], setup.directory, home), *denied("Edit", "denyWrite")])
    sandbox = sandbox.allowing(Access.HIDDEN, [setup.config / ".credentials.json", *denied("Read", "denyRead")])
    skills = [setup.folder / SKILLS, *request.skills.values()] if request.skills else []
    return setup.with_copy(replace(sandbox.allowing(Access.READ, skills), folders=[*sandbox.folders, *skills[:1]]))


def _matches(names: Iterable[str], directory: Path, home: Path) -> Iterator[Path]:
    """The files that rules name. A `**` within a name stands for no folder here, since a search could take minutes."""
    for name in names:
        root = home if name.startswith("~/") else Path("/") if name.startswith("/") else directory
        parts = (part for part in name.removeprefix("~/").split("/") if part not in ("", ".", "**"))
        if pattern := re.sub(r"\*+", "*", "/".join(parts)):
            yield from (Path(os.path.realpath(found)) for found in root.glob(pattern))


def _file_tool_settings(paths: SandboxPaths, setup: Setup, request: LaunchRequest) -> Settings:
    """Builds the settings that bind the file tools, and `@path` in a prompt."""
    servers = [CALLBACK_SERVER, *request.mcp, *setup.copy.server_names]
    repository, writable = request.place.repository, [*paths.writable, Path(request.temp_dir).resolve()]
    secrets = f"{literal(setup.folder.parents[1])}/*/{LAUNCH}/{SERVERS_FILE}"
    hidden = [*map(literal, [*paths.hidden, setup.folder / SERVERS_FILE]), secrets]
    allowed = ["Bash", "Read", "WebFetch", "WebSearch", "Skill", *(f"mcp__{name}" for name in servers)]
    opened = [str(path) for path in writable if not (repository and path.is_relative_to(repository.common))]
    permissions = {
        "allow": allowed,
        # Nobody is there to ask. Unlike `deny`, this leaves the tool in place, and reports each attempt.
        "ask": [] if paths.writable else FILE_TOOLS,
        "additionalDirectories": opened,
        "blockWritesOutsideWorkingDirectories": True,
        "deny": [
            *UNCONFINED_WRITERS,
            *(f"Read(/{name})" for name in hidden),
            *(f"Edit(/{name})" for name in (*hidden, *map(literal, paths.protected))),
        ],
    }
    allows_writes = any(rule.startswith(tuple(FILE_TOOLS)) for rule in strings(setup.users, "permissions", "allow"))
    if not (allows_writes or strings(setup.users, "permissions", "additionalDirectories")):
        return {"permissions": permissions}
    # No rule can take back what the user's settings open, or spare the run's own directory inside that. A hook can.
    if merged(setup.users, setup.copy.approved).get("disableAllHooks"):
        return {"permissions": permissions | {"ask": FILE_TOOLS}}  # the shell can still write
    # It runs outside, to see links as the file tools do. So Python must find no module that the run wrote.
    python = [ENV, f"PYTHONPATH={variables_apart(request).get('PYTHONPATH', '')}", *own_command()]
    guard = shlex.join([*python, "_guard_write", str(setup.config / TRANSCRIPTS), *map(str, writable)])
    hook = {
        "matcher": "|".join(FILE_TOOLS),
        "hooks": [{"type": "command", "command": f"{guard} || exit 2 {UNCONFINED}"}],
    }
    return {"permissions": permissions, "hooks": {"PreToolUse": [hook]}}


def _own_sandbox(sandbox: Sandbox, paths: SandboxPaths, setup: Setup, request: LaunchRequest) -> Settings:
    repository = request.place.repository
    # In a worktree, it opens the whole of the repository's data by itself.
    in_data = [path for path in sandbox.rules.paths(Access.READ) if repository and repository.common in path.parents]
    read_only = [*paths.protected, *in_data] if paths.writable else [setup.directory]
    theirs = table(setup.limits, "sandbox", "network")
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "disabled": False,
            "allowWrite": [*map(str, paths.writable), request.temp_dir],
            "denyWrite": [*map(str, dict.fromkeys(read_only))],
            "denyRead": [*map(str, paths.hidden), str(setup.folder / SERVERS_FILE)],
        },
        "network": {
            **{key: theirs[key] for key in NETWORK_LIMITS if key in theirs},
            "allowedDomains": strings(theirs, "allowedDomains") if theirs.get("strictAllowlist") else ["*"],
            "allowLocalBinding": True,
            "allowUnixSockets": [*map(str, paths.writable), request.temp_dir],
        },
    }
