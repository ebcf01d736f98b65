"""Points GitHub Copilot CLI at the scripted model."""

from pathlib import Path

from multica_local.testing.tool_configs import DUMMY_KEY, Settings


def tool_config(url: str, folder: Path) -> Settings:
    env = {
        "COPILOT_HOME": str(folder),
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": "scripted",
        "COPILOT_PROVIDER_TYPE": "openai",
        "COPILOT_PROVIDER_WIRE_API": "completions",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
    }
    return {"env": env}
