"""How the conformance suite runs Gemini CLI, and what it expects."""

from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="gemini",
    opens_image=("read_file", "file_path"),
    steering="Its hook",
    faults=CAUSABLE,
    tells_exit_codes=False,
    settings={"model": "gemini-3.5-flash-lite", "thinking": "low"},
    sent_settings=lambda body: body["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "LOW",
    mcp_tool="mcp_{server}_{tool}",
)
