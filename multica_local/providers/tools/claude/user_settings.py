"""Reads the user's own settings for Claude Code, since a confined run must know what they open and deny."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from multica_local.config.environment import users_home

Settings = dict[str, Any]


def config_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or users_home(environment) / ".claude")


def parsed(content: bytes | None) -> Settings:
    """The object in a settings file. Claude Code passes over one that is not valid, and so do we."""
    try:
        settings = json.loads(content or b"{}")
    except (ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def read(path: Path) -> Settings:
    try:
        return parsed(path.read_bytes() if path.is_file() else None)
    except OSError:
        return {}


def table(settings: object, *keys: str) -> Settings:
    """The object under these keys, or an empty one if there is anything else."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def strings(settings: object, *keys: str) -> list[str]:
    """The texts in the list under these keys."""
    found = table(settings, *keys[:-1]).get(keys[-1])
    return [entry for entry in found if isinstance(entry, str)] if isinstance(found, list) else []


def hook_lines(settings: Settings) -> list[str]:
    """The commands of the hooks in these settings."""
    groups = (group for listed in table(settings, "hooks").values() if isinstance(listed, list) for group in listed)
    lists = (table(group).get("hooks") for group in groups)
    return [str(table(hook).get("command", "")) for listed in lists if isinstance(listed, list) for hook in listed]
