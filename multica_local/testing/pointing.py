"""The settings that point a real tool at a scripted model, with a dummy key and no retries."""

import json
from typing import TypedDict

from multica_local.model.errors import Invalid
from multica_local.model.words import ProviderName
from multica_local.providers.codex import overrides

DUMMY_KEY = "scripted-dummy-key"


class Pointer(TypedDict):
    env: dict[str, str]
    args: tuple[str, ...]


def point_at(url: str, provider: str) -> Pointer:
    """For `Agent(provider=provider, **point_at(model.url, provider))`."""
    match provider:
        case ProviderName.CLAUDE:
            env = {
                "ANTHROPIC_BASE_URL": url,
                **{f"CLAUDE_CODE_USE_{cloud}": "0" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")},
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",  # tells prompts and side requests apart
                "CLAUDE_CODE_MAX_RETRIES": "0",
            }
            # The `env` of the user's own settings would beat the process's.
            return Pointer(env=env | {"ANTHROPIC_API_KEY": DUMMY_KEY}, args=("--settings", json.dumps({"env": env})))
        case ProviderName.CODEX:
            scripted = {
                "name": "scripted",
                "base_url": f"{url}/v1",
                "wire_api": "responses",
                "env_key": "SCRIPTED_API_KEY",
                "request_max_retries": 0,
                "stream_max_retries": 0,
            }
            settings = {"model_provider": "scripted", "model_providers.scripted": scripted}
            return Pointer(env={"SCRIPTED_API_KEY": DUMMY_KEY}, args=tuple(overrides(settings)))
    raise Invalid(f"The scripted model cannot serve the {provider} provider. Use claude or codex.")
