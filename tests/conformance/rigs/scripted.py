from tests.conformance.rig import Rig

RIG = Rig(fake=lambda url, folder: {}, asks_model=False)
