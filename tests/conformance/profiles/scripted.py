"""How the conformance suite runs the `scripted` provider, and what it expects."""

from tests.conformance.profile import Profile

PROFILE = Profile(fake=lambda url, folder: {}, asks_model=False)
