"""A project's own settings, for a run in which Codex must not read them from the files.

Codex starts a trusted project's servers and hooks outside its sandbox, and reads them where a run can write. So it is
told that the project is not trusted, and is given the person's version of what can be given safely.
"""

import os
import tomllib
from fnmatch import fnmatchcase
from functools import reduce
from pathlib import Path
from typing import Any

from multica_local.config.environment import users_home
from multica_local.git.layout import layout_of
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import Request
from multica_local.providers.launch.json_settings import merged

Table = dict[str, Any]
# None of these starts a program or opens a path.
HARMLESS = """
    developer_instructions model model_auto_compact_token_limit model_context_window model_reasoning_effort
    model_reasoning_summary model_verbosity personality web_search
"""
FILTERS = ("inherit", "exclude", "include_only", "filters", "ignore_default_excludes")
INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
MOST_INSTRUCTIONS = 32 << 10  # Codex's own limit


def are_withheld(request: Request) -> bool:
    settings = request.settings
    return bool(settings.unapproved or (request.sandbox and (settings.approved or settings.present)))


def distrust(directory: str) -> Table:
    return {"projects": {str(folder): {"trust_level": "untrusted"} for folder in _trust_keys(Path(directory))}}


def codex_home(request: Request) -> Path:
    return Path(request.environment.get("CODEX_HOME") or users_home(request.environment) / ".codex")


def users_config(request: Request) -> Table:
    return parsed(path.read_bytes() if (path := codex_home(request) / "config.toml").is_file() else None)


def approved_files(request: Request, pattern: str = "config.toml") -> dict[Path, bytes]:
    """The person's version of these files in each `.codex`, the nearest last, if they trust the project."""
    if not (are_withheld(request) and _is_trusted(request)):
        return {}
    files = request.settings.approved
    folders = (folder / ".codex" for folder in _from_top(Path(request.directory)))
    return {
        path: files[path]
        for folder in folders
        for path in sorted(files)
        if folder in path.parents and fnmatchcase(str(path.relative_to(folder)), pattern)
    }


def approved(request: Request) -> Table:
    """The keys of the project's configuration that Codex can be given."""
    config: Table = reduce(merged, map(parsed, approved_files(request).values()), {})
    return harmless(config) | {"mcp_servers": config.get("mcp_servers", {})}


def harmless(config: Table) -> Table:
    """The keys that cannot widen a run, with those that turn a feature off or keep a variable from commands."""
    kept = {key: config[key] for key in HARMLESS.split() if key in config}
    features, variables = (config.get(key) for key in ("features", "shell_environment_policy"))
    if isinstance(features, dict) and (off := {name: on for name, on in features.items() if on is False}):
        kept["features"] = off
    if isinstance(variables, dict) and (filters := {key: variables[key] for key in FILTERS if key in variables}):
        kept["shell_environment_policy"] = filters
    return kept


def in_checkout(path: Path, request: Request) -> Path:
    """The same file in the user's checkout, for which the run's directory may stand in."""
    origin = Path(request.place.origin or request.directory)
    return _from_top(origin)[0] / path.relative_to(_from_top(Path(request.directory))[0])


def _is_trusted(request: Request) -> bool:
    projects = users_config(request).get("projects", {})
    keys = [*_trust_keys(Path(request.directory)), *_trust_keys(Path(request.place.origin or request.directory))]
    levels = [projects[name].get("trust_level") for name in map(str, keys) if isinstance(projects.get(name), dict)]
    return levels[:1] == ["trusted"]


def instructions(request: Request) -> str:
    """The project's instruction files, which Codex leaves out once it is told not to trust the project."""
    text = ""
    for folder in _from_top(Path(request.directory)):
        path = next((folder / name for name in INSTRUCTION_FILES if (folder / name).is_file()), None)
        if path and not (request.sandbox and request.sandbox.rules.access(path.resolve()) is Access.HIDDEN):
            with path.open(errors="replace") as file:
                text += f"\n\n## The project's instructions, from {path}\n\n{file.read(MOST_INSTRUCTIONS)}"
    return text


def _from_top(directory: Path) -> list[Path]:
    directory = Path(os.path.realpath(directory))
    top = layout.top if (layout := layout_of(directory)) else directory
    return [folder for folder in [*reversed(directory.parents), directory] if folder.is_relative_to(top)]


def _trust_keys(directory: Path) -> list[Path]:
    """The folders by which Codex may look up its trust in this one, the nearest first."""
    layout = layout_of(Path(os.path.realpath(directory)))
    return [directory, *reversed(_from_top(directory)), *([layout.common.parent] if layout else [])]


def parsed(content: bytes | None) -> Table:
    try:
        return tomllib.loads((content or b"").decode())
    except (ValueError, RecursionError):
        return {}
