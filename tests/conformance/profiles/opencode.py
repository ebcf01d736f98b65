"""How the conformance suite runs OpenCode, and what it expects."""

from multica_local.model.reasons import Reason
from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="opencode",
    is_slow=True,
    # No setting shortens the 70 s for which it retries a broken connection.
    faults=tuple(reason for reason in CAUSABLE if reason is not Reason.PROVIDER_NETWORK),
    unknown_session="ses_111111111111AAAAAAAAAAAAAA",
    settings={"model": "scripted/other", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("other", "high"),
    mcp_tool="{server}_{tool}",
)
