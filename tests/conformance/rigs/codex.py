from multica_local.testing.faults import CAUSABLE
from tests.conformance.rig import Rig

RIG = Rig(real="codex", faults=CAUSABLE)
