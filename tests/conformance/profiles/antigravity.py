"""How the conformance suite runs Antigravity, and what it expects."""

from tests.conformance.profile import FAKES, Profile

PROFILE = Profile(
    fake=lambda url, _: {
        "executable": str(FAKES / "agy.py"),
        "env": {"SCRIPTED_MODEL_URL": url, "GEMINI_API_KEY": "dummy"},
    },
    tells_exit_codes=False,
    settings={"model": "a-model", "thinking": "low"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("a-model", "low"),
)
