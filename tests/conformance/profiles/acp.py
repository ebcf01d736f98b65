"""How the conformance suite runs any tool that speaks ACP, and what it expects."""

import sys

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import FAKES, Profile


def fake(url, folder):
    (sessions := folder / "acp_agent").mkdir(exist_ok=True)
    command = [sys.executable, str(FAKES / "acp_agent.py"), url, str(sessions)]
    return {"command": command, "env": {"XDG_DATA_HOME": str(folder)}}


PROFILE = Profile(
    fake=fake,
    faults=CAUSABLE,
    tells_exit_codes=False,
    settings={"model": "fancy", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("fancy", "high"),
)
