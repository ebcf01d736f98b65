"""How the conformance suite runs Cursor, and what it expects."""

from tests.conformance.profile import FAKES, Profile

PROFILE = Profile(
    fake=lambda url, _: {
        "executable": str(FAKES / "cursor_agent.py"),
        "env": {"SCRIPTED_MODEL_URL": url, "CURSOR_API_KEY": "dummy"},
    },
    tells_exit_codes=False,
    settings={"model": "a-model"},
    sent_settings=lambda body: body["model"] == "a-model",
)
