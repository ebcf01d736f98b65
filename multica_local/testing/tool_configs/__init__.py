"""The settings that point a real tool at a scripted model, with a dummy key and few retries. A module per tool."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from multica_local.model.enums import ProviderName
from multica_local.model.errors import Invalid

DUMMY_KEY = "scripted-dummy-key"
PRICES = {"input": 3, "output": 15}  # dollars a million tokens: with none, no run could have a cap in dollars
Settings = dict[str, Any]


def has_tool_config(provider: str) -> bool:
    return find_spec(f"{__name__}.{ProviderName(provider)}") is not None


def tool_config_for(url: str, provider: str, folder: Path) -> Settings:
    """Returns the agent settings that point a tool at this model.

    A tool that needs a file has it written in `folder`, never in its own home.
    """
    if not has_tool_config(provider):
        raise Invalid(f"The scripted model cannot serve the {provider} provider.", hint="Use a tool that it can.")
    settings: Settings = import_module(f"{__name__}.{ProviderName(provider)}").tool_config(url, folder)
    return settings
