"""Any program: the prompt on stdin, the answer on stdout, and exit code 0 to complete."""

from collections import deque

from multica_local.model.reasons import Reason
from multica_local.model.records import Outcome
from multica_local.model.text import clip
from multica_local.providers.base import ERROR_TAIL, Launch, LaunchRequest, Reader
from multica_local.providers.launch.our_sandbox import WrappedProvider

ANSWER_CHARACTERS = 500_000


class CommandReader(Reader):
    def __init__(self, resume: str | None) -> None:
        super().__init__(resume)
        self._last_lines: deque[str] = deque()
        self._kept = 0
        self._dropped = 0

    def read(self, line: str) -> None:
        self.say(line)
        self._last_lines.append(line)
        self._kept += len(line) + 1
        while self._kept > ANSWER_CHARACTERS and len(self._last_lines) > 1:
            self._kept -= len(self._last_lines.popleft()) + 1
            self._dropped += 1

    def read_error(self, line: str) -> None:
        super().read_error(line)
        self.notice(line)
        self.progress += 1

    def judge(self, code: int) -> Outcome:
        answer = "\n".join(self._last_lines).strip("\n")
        if self._dropped:
            answer = f"[clipped {self._dropped:,} earlier lines]\n{answer}"
        if code:
            return Outcome(
                Reason.PROCESS_FAILURE, f"{self.exit_report(code)}\n{clip(answer, ERROR_TAIL)}".strip(), answer or None
            )
        return Outcome(output=answer)


class Command(WrappedProvider):
    reader = CommandReader
    honours = frozenset({"command", "args"})
    needs = frozenset({"command"})
    runs_as_it_is = True
    may_be_quiet = True

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        return Launch(argv=[request.program, *request.agent.command[1:], *request.agent.args], stdin=request.prompt)


PROVIDER = Command()
