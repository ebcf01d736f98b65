"""The script that the `scripted` provider and the scripted model server both play."""

from collections.abc import Sequence

from multica_local.model.durations import Duration
from multica_local.model.reasons import Reason
from multica_local.model.shapes import Shape

ACTIONS = ("think", "say", "run", "write", "wait", "hang", "fail")


class Step(Shape, frozen=True, omit_defaults=True):
    think: str | None = None
    say: str | None = None  # the last thing said is the answer
    run: str | None = None  # a shell command
    write: str | None = None  # a path, which is given `content`
    content: str = ""
    wait: Duration | None = None
    hang: bool = False
    fail: Reason | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, action) is not None and getattr(self, action) is not False for action in ACTIONS) != 1:
            raise ValueError(f"a step does exactly one of: {', '.join(ACTIONS)}.")
        if self.content and self.write is None:
            raise ValueError("`content` goes with `write`.")


Script = Sequence[Step | Sequence[Step]]
"""Steps for every run, or a list of steps per run, of which the last repeats."""


def steps_for(script: Script, run: int) -> Sequence[Step]:
    """What the run with this number, counted from 0, plays."""
    if all(isinstance(entry, Step) for entry in script):
        return [entry for entry in script if isinstance(entry, Step)]
    entry = script[min(run, len(script) - 1)]
    return [entry] if isinstance(entry, Step) else entry
