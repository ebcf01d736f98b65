"""Writes Codex's settings, which are TOML."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise


def overrides(settings: Mapping[str, object]) -> list[str]:
    """The command-line words that give these settings."""
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]


def settings_among(args: Sequence[str]) -> list[str]:
    """Picks the words that give settings, which each of Codex's commands takes."""
    pairs = (pair for pair in pairwise(args) if pair[0] in ("-c", "--config", "--enable", "--disable"))
    return [word for pair in pairs for word in pair]


def as_file(settings: Mapping[str, object]) -> str:
    return "".join(f"{_toml(key)}={_toml(value)}\n" for key, value in settings.items())


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
