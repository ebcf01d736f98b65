"""Writes Codex's settings, which are TOML."""

import json
from collections.abc import Mapping


def overrides(settings: Mapping[str, object]) -> list[str]:
    """The command-line words that give these settings."""
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def as_file(settings: Mapping[str, object]) -> str:
    return "".join(f"{_toml(key)}={_toml(value)}\n" for key, value in settings.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
