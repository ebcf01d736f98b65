"""Hands each run its steps, whoever plays them, and times its pauses on the moved clock."""

import json
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from multica_local.config.schema import Agent
from multica_local.model.enums import Permissions
from multica_local.model.script import Script, Step, steps_for
from multica_local.providers.registry import provider_of
from multica_local.providers.tools.scripted import cue_for
from multica_local.testing.clock import MovedClock

ROUNDING = 1e-6


@dataclass
class Part:
    """One run's way through its steps."""

    task_id: str
    agent: str
    number: int  # among its agent's runs, from 0
    steps: Sequence[Step]
    prompt: str = ""
    played: int = 0
    pause: tuple[float, float] | None = None  # from and until, in the clock's skipped seconds
    over: bool = False


class Director:
    def __init__(self, agents: Mapping[str, Agent], scripts: Mapping[str, Script], clock: MovedClock) -> None:
        self.parts: dict[str, Part] = {}  # each task's latest
        self.longest_silence: dict[str, float] = {}  # by agent, outside a tool call
        self._cast: list[Part] = []
        self._agents, self._scripts, self._clock = agents, scripts, clock
        self._moved = threading.Condition()

    def cast(self, task_id: str, agent: str) -> None:
        with self._moved:
            number = len(self.parts_of(agent))
            self.parts[task_id] = Part(task_id, agent, number, steps_for(self._scripts.get(agent, ()), number))
            self._cast.append(self.parts[task_id])

    def launched(self, task_id: str, prompt: str) -> Part:
        """A tool that is launched again, to repair what failed a check, plays its agent's next run."""
        part = self.parts[task_id]
        if not part.over and 0 < part.played == len(part.steps) and not part.steps[-1].fail:
            part.over = True
            self.cast(task_id, part.agent)
        part = self.parts[task_id]
        part.prompt = part.prompt or prompt
        return part

    def launches_of(self, task_id: str) -> list[Part]:
        return [part for part in self._cast if part.task_id == task_id]

    def parts_of(self, agent: str) -> list[Part]:
        return [part for part in self._cast if part.agent == agent]

    def end(self, *task_ids: str) -> None:
        for task_id in self.parts.keys() & set(task_ids):
            self.parts[task_id].over = True
        self.wake()

    def wake(self) -> None:
        """Time has passed, or a run has ended."""
        with self._moved:
            for part in self.parts.values():
                if part.pause and not part.over and part.steps[part.played - 1].run is None:
                    silence = min(self._clock.skipped, part.pause[1]) - part.pause[0]
                    self.longest_silence[part.agent] = max(silence, self.longest_silence.get(part.agent, 0))
            self._moved.notify_all()

    def pause(self, part: Part, seconds: float) -> bool:
        """False if the run has ended meanwhile. Only skipped time counts, so a slow computer changes nothing."""
        with self._moved:
            part.pause = (self._clock.skipped, self._clock.skipped + seconds)
            self._moved.wait_for(lambda: not self.rest_of_pause(part))
            part.pause = None
        return not part.over

    def rest_of_pause(self, part: Part) -> float:
        rest = pause[1] - self._clock.skipped if (pause := part.pause) and not part.over else 0
        return rest if rest > ROUNDING else 0

    @contextmanager
    def prompting(self) -> Iterator[int]:
        """Answers the `scripted` provider's players, at this port."""
        closing = False

        def accept() -> None:
            while (connection := listener.accept()[0]) and not closing:
                threading.Thread(target=self._prompt, args=[connection], daemon=True).start()
            connection.close()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            accepting = threading.Thread(target=accept, daemon=True)
            accepting.start()
            try:
                yield listener.getsockname()[1]
            finally:
                closing = True
                socket.create_connection(listener.getsockname()).close()
                accepting.join()

    def _prompt(self, connection: socket.socket) -> None:
        with suppress(OSError, ValueError, KeyError), connection, connection.makefile("rb") as questions:
            part = self.launched(*json.loads(questions.readline()))
            for seconds in map(json.loads, questions):
                cue = None
                if seconds is not None and not self.pause(part, seconds):
                    continue  # it stays silent until it is ended
                if seconds is None and part.played < len(part.steps):
                    cue = self._cue(part.steps[part.played], self._agents[part.agent])
                    part.played += 1
                connection.sendall(json.dumps(cue, default=str).encode() + b"\n")

    def _cue(self, step: Step, agent: Agent) -> dict[str, Any]:
        """The stand-in has no sandbox, so it acts as if it had the tool's."""
        cue = cue_for(step)
        if provider_of(agent.provider).runs_as_it_is or agent.permissions is Permissions.FULL:
            return cue
        read_only = agent.permissions is Permissions.READ_ONLY
        if step.write is not None and (read_only or ".." in step.write.split("/")):
            return cue | {"denied": True, "output": f'Denied by permissions = "{agent.permissions}".'}
        return cue | {"in_copy": read_only}
