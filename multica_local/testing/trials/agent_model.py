"""One agent's scripted model, which takes its steps and its time from the director."""

import os
import shlex
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from multica_local.model.script import Script, Step
from multica_local.testing.model_server import ModelServer
from multica_local.testing.model_server.replies import command_of
from multica_local.testing.model_server.wire_format import Request
from multica_local.testing.trials.script_driver import Director, Part


class DirectedModel(ModelServer):
    def __init__(
        self, agent: str, script: Script, director: Director, gates: Path, prompt_of: Callable[[str], str]
    ) -> None:
        super().__init__(script)
        self._agent, self._director, self._gates, self._prompt_of = agent, director, gates, prompt_of
        self._keepers: dict[Path, threading.Thread] = {}

    def __exit__(self, *_: object) -> None:
        for gate, keeper in self._keepers.items():
            reader = os.open(gate, os.O_RDONLY | os.O_NONBLOCK)  # in place of a command that never came
            keeper.join()
            os.close(reader)
        super().__exit__()

    def run_of(self, request: Request) -> int:
        """Runs that start together may ask in any order, so each is known by its prompt."""
        parts = self._director.parts_of(self._agent)
        live = [part for part in parts if not part.over] or parts[-1:]
        if len(live) > 1:
            live = [part for part in live if self._prompt_of(part.task_id) in request.text] or live
        task_id = min(live, key=lambda part: part.played).task_id
        return self._director.launched(task_id, "".join(request.texts("user")[-1:])).number

    def steps_of(self, run: int) -> Sequence[Step]:
        return [
            Step(run=f"cat {shlex.quote(str(self._gate(run, number)))}; {command_of(step)}") if step.takes else step
            for number, step in enumerate(self._part(run).steps)
        ]

    def reach(self, run: int, number: int) -> None:
        part, gate = self._part(run), self._gate(run, number)
        part.played = max(part.played, number + 1)
        if (takes := part.steps[number].takes) and gate not in self._keepers:
            os.mkfifo(gate)
            self._keepers[gate] = threading.Thread(target=self._hold, args=[gate, part, takes], daemon=True)
            self._keepers[gate].start()

    def pause(self, run: int, seconds: float) -> bool:
        # A reply that broke off when its run was ended would be a network failure, racing the true reason.
        return self._director.pause(self._part(run), seconds) or not self.closing.wait()

    def _hold(self, gate: Path, part: Part, seconds: float) -> None:
        """The command reads this pipe first, and so waits until it is closed."""
        with gate.open("wb"):
            self._director.pause(part, seconds)

    def _part(self, run: int) -> Part:
        return self._director.parts_of(self._agent)[run]

    def _gate(self, run: int, number: int) -> Path:
        return self._gates / f"gate-{self._agent}-{run}-{number}"
