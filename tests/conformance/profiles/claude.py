"""How the conformance suite runs Claude Code, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="claude",
    steering="Its input",
    faults=CAUSABLE,
    settings={"model": "claude-opus-4-6", "thinking": "low"},
    sent_settings=lambda body: (body["model"], body["output_config"]["effort"]) == ("claude-opus-4-6", "low"),
)
