"""How the conformance suite runs Codex, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="codex",
    faults=CAUSABLE,
    settings={"model": "gpt-5.6-sol", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning"]["effort"]) == ("gpt-5.6-sol", "high"),
)
