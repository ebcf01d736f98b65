"""How the conformance suite runs Kimi Code, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="kimi",
    faults=CAUSABLE,
    unknown_session="session_11111111-2222-4333-8444-555555555555",
    settings={"model": "scripted-thinker", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("scripted-thinker", "high"),
)
