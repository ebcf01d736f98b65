"""One agent's scripted model, which takes its steps and its time from the script driver."""

import os
import shlex
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from multica_local.model.script import Script, Step
from multica_local.runtime.run.prompt import STEERING
from multica_local.testing.model_server import ModelServer
from multica_local.testing.model_server.replies import command_of
from multica_local.testing.model_server.wire_format import Request
from multica_local.testing.trials.script_driver import ScriptDriver, ScriptRun


class AgentModel(ModelServer):
    def __init__(
        self, agent: str, script: Script, driver: ScriptDriver, pipe_folder: Path, prompt_of: Callable[[str], str]
    ) -> None:
        super().__init__(script)
        self._agent, self._driver, self._pipe_folder, self._prompt_of = agent, driver, pipe_folder, prompt_of
        self._pipe_threads: dict[Path, threading.Thread] = {}

    def __exit__(self, *_: object) -> None:
        for pipe, thread in self._pipe_threads.items():
            reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)  # in place of a command that never came
            thread.join()
            os.close(reader)
        super().__exit__()

    def now(self) -> float:
        return self._driver.now()

    def run_of(self, request: Request) -> int:
        """Finds a request's run by its prompt, since runs that start together may ask in any order."""
        script_runs = self._driver.runs_of_agent(self._agent)
        live = [script_run for script_run in script_runs if not script_run.over] or script_runs[-1:]
        if len(live) > 1:
            live = [script_run for script_run in live if self._prompt_of(script_run.task_id) in request.text] or live
        task_id = min(live, key=lambda script_run: script_run.played).task_id
        told = (entry.text for entry in reversed(request.history) if entry.role == "user" or STEERING in entry.text)
        return self._driver.launched(task_id, next(told, "")).number

    def steps_of(self, run: int) -> Sequence[Step]:
        script_run = self._script_run(run)
        steps = script_run.steps[: script_run.played] if script_run.steered else script_run.steps
        playable = [
            Step(run=f"cat {shlex.quote(str(self._pipe_path(run, number)))}; {command_of(step)}")
            if step.takes
            else step
            for number, step in enumerate(steps)
        ]
        if script_run.steered:
            # A real model takes longer to reply than we take to stop its tool. Only a tool that shows no steps goes on.
            playable.append(Step(hang=True) if self._driver.shows_steps(self._agent) else Step(say="Paused."))
        return playable

    def reach(self, run: int, number: int) -> None:
        script_run, pipe = self._script_run(run), self._pipe_path(run, number)
        if script_run.steered:
            return
        script_run.played = max(script_run.played, number + 1)
        if (takes := script_run.steps[number].takes) and pipe not in self._pipe_threads:
            os.mkfifo(pipe)
            self._pipe_threads[pipe] = threading.Thread(
                target=self._block_command, args=[pipe, script_run, takes], daemon=True
            )
            self._pipe_threads[pipe].start()

    def pause(self, run: int, seconds: float) -> bool:
        # A reply that broke off when its run was ended would be a network failure, racing the true reason.
        return self._driver.pause(self._script_run(run), seconds) or not self.closing.wait()

    def _block_command(self, pipe: Path, script_run: ScriptRun, seconds: float) -> None:
        """Holds a pipe open for a step's `takes`. The command reads the pipe first, and so waits until it is closed."""
        with pipe.open("wb"):
            self._driver.pause(script_run, seconds)

    def _script_run(self, run: int) -> ScriptRun:
        return self._driver.runs_of_agent(self._agent)[run]

    def _pipe_path(self, run: int, number: int) -> Path:
        return self._pipe_folder / f"pipe-{self._agent}-{run}-{number}"
