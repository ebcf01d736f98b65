"""Points Gemini CLI at the scripted model."""

import json
from pathlib import Path

from multica_local.testing.tool_configs import DUMMY_KEY, Settings

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-3.8-flash"},  # `auto` would ask the model which model to use
    "general": {"maxAttempts": 1, "enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
}


def tool_config(url: str, folder: Path) -> Settings:
    (folder / ".gemini").mkdir(exist_ok=True)
    (folder / ".gemini/settings.json").write_text(json.dumps(SETTINGS))
    return {"env": {"GEMINI_CLI_HOME": str(folder), "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY}}
