"""How the conformance suite runs GitHub Copilot CLI, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="copilot",
    faults=CAUSABLE,
    settings={"model": "other-model", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("other-model", "high"),
    mcp_tool="{server}-{tool}",
)
