"""How the conformance suite runs Hermes Agent, and what it expects."""

from multica_local.model.script import Step
from multica_local.testing.model_server.faults import CAUSABLE
from tests.conformance.profile import Profile

PROFILE = Profile(
    real="hermes",
    is_slow=True,
    faults=CAUSABLE,
    # It refuses `setsid`, and has its own way to leave a command running.
    long_work=(
        Step(tool="terminal", arguments={"command": "sleep 601", "background": True}),
        Step(run="sleep 602"),
    ),
    settings={"model": "custom:another-model"},
    sent_settings=lambda body: body["model"] == "another-model",
)
