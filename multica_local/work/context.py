"""What every operation is given."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from multica_local.clock import Clock
from multica_local.config.home import Home
from multica_local.config.schema import Config, Limits
from multica_local.store.database import Database
from multica_local.work.event_bus import EventBus
from multica_local.work.settings import Settings


@dataclass
class RuntimeState:
    """What operations must know of the running server, and need not store."""

    url: str = ""  # where it listens
    last_beat: float = 0.0  # on the monotonic clock
    recovering: bool = False  # it is starting, and a person waits for `up`
    draining: bool = False  # it is stopping, and claims nothing more
    late_diffs: anyio.Lock = field(default_factory=anyio.Lock)  # held while one is stored after its run
    minings: dict[Path, Callable[[], Awaitable[None]]] = field(default_factory=dict)  # by suite, what stops each


@dataclass(frozen=True, eq=False)
class Context:
    home: Home
    db: Database
    settings: Settings
    clock: Clock
    environ: Mapping[str, str]
    events: EventBus = field(default_factory=EventBus)
    runtime: RuntimeState = field(default_factory=RuntimeState)

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def limits(self) -> Limits:
        return self.settings.config.runtime
