from multica_local.testing.faults import CAUSABLE
from tests.conformance.rig import Rig

RIG = Rig(
    real="hermes",
    faults=CAUSABLE,
    settings={"model": "custom:another-model"},
    sent_settings=lambda body: body["model"] == "another-model",
)
