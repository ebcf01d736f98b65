"""How the conformance suite runs OpenClaw, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import AT_TURNS_END, Profile

PROFILE = Profile(
    real="openclaw",
    is_slow=True,
    opens_image=("read", "path"),
    steering=AT_TURNS_END,
    shows_calls=False,
    faults=CAUSABLE,
    settings={"model": "scripted/other-model", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("other-model", "high"),
    mcp_tool="{server}__{tool}",
)
