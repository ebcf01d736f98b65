from tests.conformance.profile import Profile

PROFILE = Profile(fake=lambda url, folder: {}, asks_model=False)
