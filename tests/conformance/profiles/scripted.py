from tests.conformance.profile import Rig

RIG = Rig(fake=lambda url, folder: {}, asks_model=False)
