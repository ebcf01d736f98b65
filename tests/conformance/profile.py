"""How one provider takes part in the conformance suite. Each module of `profiles/` exports one as `PROFILE`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from multica_local.model.enums import ProviderName
from multica_local.model.reasons import Reason
from multica_local.model.script import Step
from multica_local.testing.model_server.faults import CAUSABLE

FAKES = Path(__file__).with_name("fakes")
LIVE_STEERING, AT_TURNS_END = ("Its input", "Its hook"), "At the turn's end"
DECISIVE_FAULTS = (Reason.PROVIDER_QUOTA_LIMIT, Reason.PROVIDER_NETWORK)  # these lead to a wait and to a retry
COMMON_FAULTS = tuple(
    reason
    for reason in CAUSABLE
    if reason not in (Reason.RUNTIME_VERSION_UNSUPPORTED, Reason.AGENT_TIMEOUT, Reason.UNKNOWN)
)


@dataclass(frozen=True)
class Profile:
    real: str | None = None
    """The real tool's program, in the folder of `scripts/install-tools`."""

    fake: Callable[[str, Path], dict] | None = None
    """Or else: an agent's settings for a stand-in, given the scripted model's URL and a folder to write in."""

    faults: tuple[Reason, ...] = COMMON_FAULTS
    """The failures that the scripted model can make this tool show."""

    is_slow: bool = False
    """It takes seconds to start, so only `DECISIVE_FAULTS` are played, unless `EVERY_FAULT` is set."""

    asks_model: bool = True
    """Or else it is handed the script, and nothing shows what it was told."""

    long_work: tuple[Step, ...] = (Step(run="setsid -f sleep 601; sleep 602"),)
    """Leaves `sleep 601` running in a session of its own, and waits in `sleep 602`."""

    steering: str = "Stop and resume"
    """How a person's message reaches it in mid-run: this, one of `LIVE_STEERING`, or `AT_TURNS_END`."""

    resumes: bool = True
    resumes_after_kill: bool = True  # or else a killed tool leaves its session locked
    shows_calls: bool = True
    tells_exit_codes: bool = True  # or else a command that fails is a call that succeeded
    unknown_session: str = "11111111-2222-4333-8444-555555555555"

    settings: Mapping[str, object] = field(default_factory=dict)
    """The `model` and `thinking` to try, where it honours them."""

    sent_settings: Callable[[dict], bool] | None = None
    """Whether a request's body shows those settings."""

    opens_image: tuple[str, str] | None = None
    """For a real tool that is given only an image's path: the call that shows it to the model, and its argument."""

    mcp_tool: str = "mcp__{server}__{tool}"
    """How the model must name a tool of an MCP server."""

    @property
    def played_faults(self):
        is_sampled = self.is_slow and not os.environ.get("EVERY_FAULT")
        return [reason for reason in self.faults if reason in DECISIVE_FAULTS or not is_sampled]


def profile_of(provider: str) -> Profile:
    return import_module(f"tests.conformance.profiles.{provider}").PROFILE


PROVIDERS = [
    name.value for name in ProviderName if Path(__file__).with_name("profiles").joinpath(f"{name}.py").exists()
]
