"""What a provider is: how to launch a tool, how to read it, and how to judge its end."""

import json
import signal
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct, field

from multica_local.config.schema import Agent
from multica_local.model.records import Denial, Litter, Message, Outcome, Usage
from multica_local.model.words import MessageType

CALLBACK_SERVER = "multica"
TOKEN_VARIABLE = "MULTICA_TOKEN"
ERROR_TAIL = 8000


class Job(Struct, frozen=True, kw_only=True):
    """What a provider is told of one launch."""

    name: str  # the agent's
    agent: Agent
    program: str  # an absolute path
    directory: str
    scratch: str  # the run's private TMPDIR, removed afterwards
    environment: Mapping[str, str]
    prompt: str
    resume: str | None
    earlier_runs: int  # of this agent on this issue
    callback_url: str  # our MCP endpoint, which takes the token in TOKEN_VARIABLE
    caches: Path  # holds a cache folder per directory
    unreadable: Sequence[Path]
    unwritable: Sequence[Path]
    execute: Callable[[Sequence[str]], Awaitable[tuple[int, str]]]
    """Runs a short command as part of the run, in its directory. Gives the exit code and all output."""


class Launch(Struct, frozen=True, kw_only=True):
    """A plan with no effect of its own, so that a dry run can show it."""

    argv: Sequence[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[str] = ()  # made before the launch
    files: Mapping[str, str] = field(default_factory=dict)  # written before it
    litter: Litter = Litter()


class Reader(ABC):
    """Follows the output of one launch. The runner takes `messages`, and watches the other fields."""

    def __init__(self, resume: str | None) -> None:
        self.resume = resume
        self.messages: list[Message] = []
        self.session_id: str | None = None
        self.usage: Usage | None = None
        self.denied: list[Denial] = []
        self.open_calls: dict[str, str] = {}
        self.progress = 0  # grows with each sign of real work; keep-alives and notices are none
        self.concluded = False  # the tool has given its result, and only has to exit
        self.refused = False  # the tool did not resume the session that it was asked to
        self.error_tail = ""

    @abstractmethod
    def read(self, line: str) -> None: ...

    def read_error(self, line: str) -> None:
        self.error_tail = f"{self.error_tail}{line[-ERROR_TAIL:]}\n"[-ERROR_TAIL:]

    @abstractmethod
    def judge(self, code: int) -> Outcome:
        """`code` is negative after a signal, and 0 for a tool that concluded and had to be ended."""

    def say(self, text: str) -> None:
        self._add(Message(MessageType.TEXT, text))

    def think(self, text: str) -> None:
        self._add(Message(MessageType.THINKING, text))

    def open_call(self, call_id: str, tool: str, arguments: object) -> None:
        self.open_calls[call_id] = tool
        self._add(Message(MessageType.TOOL_USE, tool=tool, call_id=call_id, input=arguments))

    def close_call(self, call_id: str, output: str) -> None:
        tool = self.open_calls.pop(call_id, None)
        self._add(Message(MessageType.TOOL_RESULT, tool=tool, call_id=call_id, output=output))

    def notice(self, text: str) -> None:
        """An error or warning, which is shown but is no progress."""
        self.messages.append(Message(MessageType.ERROR, text))

    def exit_report(self, code: int) -> str:
        ending = f"exited with code {code}" if code >= 0 else f"was killed: {signal.strsignal(-code)}"
        return f"The tool {ending}.\n{self.error_tail}".strip()

    def _add(self, message: Message) -> None:
        self.messages.append(message)
        self.progress += 1


class JsonReader(Reader):
    """For a tool that prints one JSON object a line."""

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            if line.strip():
                self.notice(line)
            return
        try:
            self.handle(event)
        except (AttributeError, LookupError, TypeError, ValueError):
            # Tools change their events between versions, and one odd event must not cost a run.
            self.notice(f"Could not read this event: {line}")

    @abstractmethod
    def handle(self, event: dict[str, Any]) -> None: ...


class Provider(ABC):
    reader: ClassVar[type[Reader]]
    program: ClassVar[str | None] = None  # found on PATH, it becomes an agent by itself
    install: ClassVar[str] = ""  # the command that installs it
    honours: ClassVar[frozenset[str]]  # which of an agent's optional settings it acts on
    needs: ClassVar[frozenset[str]] = frozenset()
    sandboxed: ClassVar[bool] = False
    calls_back_by_mcp: ClassVar[bool] = False
    login_overrides: ClassVar[Sequence[str]] = ()  # variables that it prefers to a subscription login
    may_be_quiet: ClassVar[bool] = False  # judged by its processes' work as well as by its output
    has_semantic_timeout: ClassVar[bool] = False
    usage_covers_session: ClassVar[bool] = False

    def program_of(self, agent: Agent) -> str:
        return agent.executable or self.program or ""

    async def check(self, job: Job) -> None:  # noqa: B027
        """Raises `Failure` if the tool could not run here with the agent's permissions."""

    @abstractmethod
    async def launch(self, job: Job) -> Launch: ...
