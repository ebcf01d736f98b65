"""A stand-in for an AI tool: a real child process that plays the agent's `script`."""

import os
from typing import Any

import msgspec

from multica_local.config.home import own_command
from multica_local.config.schema import Agent
from multica_local.model.durations import Duration
from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.model.script import Step, steps_for
from multica_local.providers.base import Job, JsonReader, Launch, Provider

DEFAULT_SCRIPT = (
    Step(think="I am a scripted agent, so I will look around and change nothing."),
    Step(run="ls"),
    Step(wait=Duration(1)),
    Step(say="This answer is scripted: no model was asked. Give this agent a `script` to change what it does."),
)


class ScriptedReader(JsonReader):
    _answer = ""
    _failure: Reason | None = None

    def handle(self, event: dict[str, Any]) -> None:
        match event:
            case {"session": session_id}:
                self.session_id = session_id
            case {"think": text}:
                self.think(text)
            case {"say": text}:
                self._answer = text
                self.say(text)
            case {"call": call_id, "tool": tool, "input": arguments}:
                self.open_call(call_id, tool, arguments)
            case {"call": call_id, "output": output}:
                self.close_call(call_id, output)
            case {"fail": reason}:
                self._failure = Reason(reason)

    def judge(self, code: int) -> Outcome:
        if self._failure:
            return Outcome(self._failure, "The script fails here.")
        if code:
            return Outcome(Reason.PROCESS_FAILURE, self.exit_report(code))
        if not self._answer.strip():
            return Outcome(Reason.EMPTY_OR_UNPARSEABLE_OUTPUT, "The script has no `say` step to answer with.")
        return Outcome(output=self._answer)


class Scripted(Provider):
    reader = ScriptedReader
    honours = frozenset({"script"})
    runs_as_it_is = True

    def program_of(self, agent: Agent) -> str:
        return own_command()[0]

    async def launch(self, job: Job) -> Launch:
        steps = steps_for(job.agent.script or DEFAULT_SCRIPT, job.earlier_runs)
        path = os.path.join(job.scratch, "script.json")
        return Launch(
            argv=[*own_command(), "_play", path, *([job.resume] if job.resume else [])],
            stdin=job.prompt,
            files={path: msgspec.json.encode(steps, enc_hook=float).decode()},
        )


PROVIDER = Scripted()
