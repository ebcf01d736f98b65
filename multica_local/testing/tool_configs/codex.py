"""Points Codex at the scripted model."""

from pathlib import Path

from multica_local.providers.tools.codex.overrides import overrides
from multica_local.testing.tool_configs import DUMMY_KEY, Settings


def tool_config(url: str, folder: Path) -> Settings:
    scripted = {
        "name": "scripted",
        "base_url": f"{url}/v1",
        "wire_api": "responses",
        "env_key": "SCRIPTED_API_KEY",
        "request_max_retries": 0,
        "stream_max_retries": 0,
    }
    settings: Settings = {"model_provider": "scripted", "model_providers.scripted": scripted}
    settings |= {"analytics.enabled": False, "features.plugins": False}  # each would go online
    return {"env": {"SCRIPTED_API_KEY": DUMMY_KEY}, "args": tuple(overrides(settings))}
