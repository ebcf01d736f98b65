"""How the conformance suite runs Pi, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="pi",
    faults=CAUSABLE,
    settings={"model": "scripted/other-model", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("other-model", "high"),
)
