"""Merges our settings with the user's, for a tool that takes them as one JSON document."""

import json
import re
from typing import Any

from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed

STRING = r'("(?:\\.|[^"\\])*")'
COMMENT = re.compile(rf"{STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
LAST_COMMA = re.compile(rf"{STRING}|,(?=\s*[]}}])")


def parse(text: str, source: object) -> dict[str, Any]:
    """Parses a JSON object. People write these by hand, so comments and trailing commas are allowed."""
    try:
        settings = json.loads(LAST_COMMA.sub(r"\1", COMMENT.sub(r"\1", text)).strip() or "{}")
    except ValueError as error:
        raise RunFailed(Reason.MISSING_CONFIG, f"{source} is not valid JSON ({error}). Correct it.") from None
    if not isinstance(settings, dict):
        raise RunFailed(Reason.MISSING_CONFIG, f"{source} must hold a JSON object. Correct it.")
    return settings


def merged(under: Any, over: Any) -> Any:
    """Lays `over` on `under`: objects merge and lists join."""
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: merged(under.get(key), value) for key, value in over.items()}
    return under + over if isinstance(under, list) and isinstance(over, list) else over


class Variables:
    """Moves values into the environment, so that the settings hold no secret and nothing in them is expanded."""

    def __init__(self) -> None:
        self.env: dict[str, str] = {}

    def name_for(self, value: str) -> str:
        name = f"MULTICA_SECRET_{len(self.env)}"
        self.env[name] = value
        return name
