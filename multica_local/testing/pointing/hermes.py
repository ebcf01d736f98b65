import json
from pathlib import Path

from multica_local.testing.pointing import DUMMY_KEY, Settings


def point(url: str, folder: Path) -> Settings:
    model = {"provider": "custom", "default": "scripted", "base_url": f"{url}/v1", "api_key": DUMMY_KEY}
    config = {
        "model": model | {"context_length": 1_000_000},
        "agent": {"api_max_retries": 1},
        "auxiliary": {"title_generation": {"enabled": False}},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},  # each would download something
    }
    home = folder / "hermes"
    home.mkdir(exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config))
    return {"env": {"HERMES_HOME": str(home), "HERMES_STREAM_RETRIES": "0"}}
