"""A run's bounds as Claude Code's settings, and what its sandbox leaves lying about."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from multica_local.git.ignores import literal
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.model.records import Failure
from multica_local.providers.launching.json_settings import merged
from multica_local.providers.launching.sandbox import Bounds

FILE_TOOLS = ["Edit", "Write", "NotebookEdit"]
UNCONFINED_WRITERS = ["EnterWorktree", "Agent(isolation:worktree)", "CronCreate"]

STAGING = ".claude/.cc-writes"
IN_DIRECTORY = """
    .bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc
    .claude/agents .claude/commands .claude/hooks .claude/launch.json .claude/loop.md .claude/output-styles
    .claude/routines .claude/scheduled_tasks.json .claude/settings.json .claude/settings.local.json
    .claude/skills .claude/workflows
"""
IN_GIT = """
    NOTES_MERGE_WORKTREE config.lock config.worktree glab-cli remotes worktrees objects/info/alternates
    info/.claude-sandbox-noreplace lfs/.claude-sandbox-noreplace lfs/tmp/.claude-sandbox-noreplace
    objects/info/.claude-sandbox-noreplace objects/info/commit-graphs/.claude-sandbox-noreplace
"""


def placeholders(bounds: Bounds) -> list[Path]:
    paths = [bounds.directory / name for name in (STAGING, *IN_DIRECTORY.split())]
    if repository := bounds.repository:
        paths += [checkout / STAGING for checkout in (repository.top, repository.common.parent)]
        paths += [folder / name for folder in (repository.own, repository.common) for name in IN_GIT.split()]
    return paths


def settings_for(bounds: Bounds, servers: Sequence[str]) -> dict[str, Any]:
    """`permissions` binds the file tools and `@path` in a prompt; `sandbox` binds the shell."""
    return {
        "permissions": {
            "allow": ["Bash", "Read", "WebFetch", "WebSearch", "Skill", *(f"mcp__{name}" for name in servers)],
            # Nobody is there to ask. Unlike `deny`, this leaves the tool in place, and reports each attempt.
            "ask": [] if bounds.writable else FILE_TOOLS,
            "blockWritesOutsideWorkingDirectories": True,  # whatever the user's own rules allow
            "deny": [
                *UNCONFINED_WRITERS,
                *(f"Read(/{literal(path)})" for path in bounds.hidden),
                *(f"Edit(/{literal(path)})" for path in (*bounds.hidden, *bounds.protected)),
            ],
        },
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "allowWrite": [*map(str, bounds.writable)],
                "denyWrite": [*map(str, bounds.protected if bounds.writable else [bounds.directory])],
                "denyRead": [*map(str, bounds.hidden)],
            },
            "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
        },
    }


def with_settings(args: Sequence[str], ours: dict[str, Any]) -> list[str]:
    """Claude Code reads only the last `--settings`, so an agent's own would turn the sandbox off."""
    kept = []
    words = iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            ours = merged(_parse(value if equals else next(words, "")), ours)
        else:
            kept.append(word)
    return [*kept, "--settings", json.dumps(ours)]


def _parse(text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise Failure(
            Reason.MISSING_CONFIG,
            f"`--settings` in the agent's `args` is {quote(text)}, which cannot be merged with the sandbox's. "
            "Give a JSON object there, or move the settings to ~/.claude/settings.json.",
        ) from None
