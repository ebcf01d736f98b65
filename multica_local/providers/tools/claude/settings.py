"""Writes a run's sandbox paths as Claude Code's settings, and lists the placeholders that its sandbox leaves."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from multica_local.git.ignores import literal
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.launch.sandbox import TOOL_SETTINGS, SandboxPaths

FILE_TOOLS = ["Edit", "Write", "NotebookEdit"]
UNCONFINED_WRITERS = ["EnterWorktree", "Agent(isolation:worktree)", "CronCreate"]
# Lists join those of the user's settings. Only a managed setting can keep their exempt commands in the sandbox.
MANAGED = json.dumps({"sandbox": {"allowManagedExcludedCommandsOnly": True}})

OWN_FOLDER = ".claude"  # kept read-only as a whole, which spares it a dozen placeholders
STAGING = f"{OWN_FOLDER}/.cc-writes"
IN_DIRECTORY = """
    .bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc
"""
IN_GIT = """
    NOTES_MERGE_WORKTREE config.lock config.worktree glab-cli remotes worktrees objects/info/alternates
    info/.claude-sandbox-noreplace lfs/.claude-sandbox-noreplace lfs/tmp/.claude-sandbox-noreplace
    objects/info/.claude-sandbox-noreplace objects/info/commit-graphs/.claude-sandbox-noreplace
"""


def placeholder_folders(paths: SandboxPaths) -> list[str]:
    """Lists the empty folders to create where a guarded path is missing.

    The sandbox would otherwise put an empty file there, which the user's git would show and add. Git passes over an
    empty folder.
    """
    folders = (paths.directory / name for name in (OWN_FOLDER, TOOL_SETTINGS, *IN_DIRECTORY.split()))
    return [str(path) for path in folders if paths.writable and not os.path.lexists(path)]


def placeholders(paths: SandboxPaths) -> list[Path]:
    found = [paths.directory / name for name in (STAGING, *IN_DIRECTORY.split())]
    if repository := paths.repository:
        found += [checkout / STAGING for checkout in (repository.top, repository.common.parent)]
        found += [folder / name for folder in (repository.own, repository.common) for name in IN_GIT.split()]
    return found


def sandbox_settings(paths: SandboxPaths, servers: Sequence[str]) -> dict[str, Any]:
    """Builds the settings that confine a run.

    `permissions` binds the file tools and `@path` in a prompt; `sandbox` binds the shell.
    """
    return {
        "permissions": {
            "allow": ["Bash", "Read", "WebFetch", "WebSearch", "Skill", *(f"mcp__{name}" for name in servers)],
            # Nobody is there to ask. Unlike `deny`, this leaves the tool in place, and reports each attempt.
            "ask": [] if paths.writable else FILE_TOOLS,
            "blockWritesOutsideWorkingDirectories": True,  # whatever the user's own rules allow
            "deny": [
                *UNCONFINED_WRITERS,
                *(f"Read(/{literal(path)})" for path in paths.hidden),
                *(f"Edit(/{literal(path)})" for path in (*paths.hidden, *paths.protected)),
            ],
        },
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "disabled": False,
                "allowWrite": [*map(str, paths.writable)],
                "denyWrite": [*map(str, paths.protected if paths.writable else [paths.directory])],
                "denyRead": [*map(str, paths.hidden)],
            },
            "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
        },
    }


def joined(args: Sequence[str], ours: dict[str, Any]) -> list[str]:
    """Merges the agent's own `--settings` with ours.

    Claude Code reads only the last, so the agent's would turn the sandbox off.
    """
    kept = []
    words = iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            ours = merged(_parse(value if equals else next(words, "")), ours)
        else:
            kept.append(word)
    return [*kept, "--settings", json.dumps(ours), "--managed-settings", MANAGED]


def _parse(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise RunFailed(
            Reason.MISSING_CONFIG,
            f"`--settings` in the agent's `args` is {quote(text)}, which cannot be merged with the sandbox's. "
            "Give a JSON object there, or move the settings to ~/.claude/settings.json.",
        ) from None
