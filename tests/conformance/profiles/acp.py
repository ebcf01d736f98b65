import sys

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import FAKES, Profile

PROFILE = Profile(
    fake=lambda url, folder: {"command": [sys.executable, str(FAKES / "acp_agent.py"), url, str(folder)]},
    faults=CAUSABLE,
    tells_exit_codes=False,
    settings={"model": "fancy", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("fancy", "high"),
)
