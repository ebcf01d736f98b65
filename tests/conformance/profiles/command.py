"""How the conformance suite runs the `command` provider, and what it expects."""

import sys

from tests.conformance.profile import AT_TURNS_END, FAKES, Profile

PROFILE = Profile(
    fake=lambda url, _: {"command": [sys.executable, str(FAKES / "plain_agent.py"), url]},
    faults=(),  # whatever a program says as it fails, that is a process failure
    resumes=False,
    steering=AT_TURNS_END,
    shows_calls=False,
)
