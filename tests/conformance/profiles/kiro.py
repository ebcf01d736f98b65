"""How the conformance suite runs Kiro, and what it expects."""

from tests.conformance.profile import FAKES, Profile

PROFILE = Profile(
    fake=lambda url, _: {
        "executable": str(FAKES / "kiro_cli.py"),
        "env": {"SCRIPTED_MODEL_URL": url, "KIRO_API_KEY": "dummy"},
    },
    resumes_after_kill=False,
    tells_exit_codes=False,
    settings={"model": "a-model", "thinking": "high"},
    sent_settings=lambda body: (body["model"], body["reasoning_effort"]) == ("a-model", "high"),
)
