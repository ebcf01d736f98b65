"""OpenClaw keeps logins in a state folder that only one process may hold."""

import json
import subprocess

import pytest

from multica_local.model.script import Step

KEY = "stored-dummy-key"


@pytest.mark.parametrize("name", ["openclaw"])
def test_a_login_that_the_tool_has_stored_applies(harness):
    issue = harness.start([Step(write="made.txt", content="made\n"), Step(say="Done.")], assignee=None)
    home = harness.root / "pointing"
    path = home / ".openclaw/openclaw.json"
    config = json.loads(path.read_text())
    del config["models"]["providers"]["scripted"]["apiKey"]
    path.write_text(
        json.dumps(config | {"gateway": {"port": int(harness.model.url.rpartition(":")[2])}})
    )  # not the user's
    login = ["openclaw", "models", "auth", "paste-api-key", "--provider", "scripted"]
    environment = harness.environment | {"OPENCLAW_HOME": str(home), "OPENCLAW_OFFLINE": "1"}
    subprocess.run(login, input=KEY, text=True, env=environment, cwd=home, check=True)

    harness.server.update(issue, assignee="a")
    assert harness.completed(issue)["output"] == "Done."
    request = harness.model.turns(0)[-1]
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "multica__add_comment" in str(request.body["tools"])
    assert harness.git("status", "--porcelain", "--ignored") == "?? made.txt\n"
