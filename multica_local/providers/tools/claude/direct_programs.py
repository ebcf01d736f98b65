"""Confines what Claude Code starts with no shell, and so past our prefix: hooks with `args`, and language servers.

It is shown a copy of each of the user's files that names one, in which our script comes first. Only Linux can do that.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from multica_local.providers.tools.claude.front_matter import Document
from multica_local.providers.tools.claude.user_settings import parsed, read, strings, table

# In the user's folder, a plugin or a marketplace.
FILES = """
    settings.json hooks/*.json .lsp.json .claude-plugin/*.json skills/*/SKILL.md agents/**/*.md commands/**/*.md
    skills/*/hooks/*.json skills/*/.lsp.json skills/*/.claude-plugin/*.json
"""
LANGUAGES = "extensionToLanguage"  # every language server has this key


def confined_files(config: Path, starter: str) -> dict[Path, str]:
    """Gives the new text of each file that starts such a program, by its real path."""
    texts = {}
    for path in {path for root in _roots(config) for pattern in FILES.split() for path in root.glob(pattern)}:
        if path.is_file() and os.access(path, os.R_OK) and (text := _confined_text(path, starter)):
            texts[path.resolve()] = text
    return texts


def started_by(starter: str, value: Any) -> Any:
    """Gives these settings, with the starter before each such program."""
    if isinstance(value, list):
        return [started_by(starter, entry) for entry in value]
    if not isinstance(value, dict):
        return value
    if "command" in value and (LANGUAGES in value or (value.get("type") == "command" and "args" in value)):
        return value | {"command": starter, "args": [value["command"], *strings(value, "args")]}
    return {key: started_by(starter, inner) for key, inner in value.items()}


def _confined_text(path: Path, starter: str) -> str | None:
    content = path.read_bytes()
    if path.suffix == ".json":
        settings = parsed(content)
        return json.dumps(changed) if (changed := started_by(starter, settings)) != settings else None
    if b"args" not in content or "hooks" not in (document := Document(content.decode(errors="surrogateescape"))):
        return None
    hooks = document.value("hooks")
    return document.text_with({"hooks": changed}) if (changed := started_by(starter, hooks)) != hooks else None


def _roots(config: Path) -> Iterator[Path]:
    yield config
    markets = read(config / "plugins/known_marketplaces.json")
    for name, installs in table(read(config / "plugins/installed_plugins.json"), "plugins").items():
        folders = [table(it).get("installPath") for it in (installs if isinstance(installs, list) else [installs])]
        yield from (Path(folder) for folder in folders if isinstance(folder, str))
        plugin, _, market = name.rpartition("@")
        if isinstance(location := table(markets, market).get("installLocation"), str):
            listed = read(Path(location, ".claude-plugin/marketplace.json")).get("plugins")
            for entry in map(table, listed if isinstance(listed, list) else ()):
                if entry.get("name") == plugin:  # it may define the plugin, or have it loaded from where it lies
                    yield Path(location)
                    yield from [Path(location, source)] if isinstance(source := entry.get("source"), str) else ()
