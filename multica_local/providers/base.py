"""What a provider is: how to launch a tool, how to read it, and how to judge its end."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import astuple

from multica_local.config.schema import Agent, McpServer, where_to_change
from multica_local.confinement.policy import Place
from multica_local.model.enums import MessageType, Permissions
from multica_local.model.reasons import Reason
from multica_local.model.records import Denial, Message, Outcome, Placeholders, RunFailed, Usage
from multica_local.model.slash_commands import SlashCommand
from multica_local.model.text import how_it_ended
from multica_local.model.tool_settings import ToolSettings
from multica_local.model.usage_limits import WindowReport
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.spawn import Command, Execute, Policy
from multica_local.providers.output.failure_reasons import NO_WORDING, Wording
from multica_local.providers.output.text_buffer import TextBuffer

TOKEN_VARIABLE = "MULTICA_TOKEN"
LAUNCH, TAKEOVER = "launch", "takeover"  # folders in a tool's `state`
ERROR_TAIL = 8000
LARGEST_FIGURE = 10**12
LATEST_TIME = 10**10
# What reading an event of an unexpected form raises.
MISREAD = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
Measure = Literal["tokens", "dollars"]


class LaunchRequest(Struct, frozen=True, kw_only=True):
    """What a provider is told of one launch."""

    name: str  # the agent's
    agent: Agent
    program: str  # an absolute path
    directory: str
    temp_dir: str  # the run's private TMPDIR, removed afterwards
    environment: Mapping[str, str]
    prompt: str
    slash_command: SlashCommand | None = None  # that the person's own text starts with
    attachments: Sequence[Path] = ()  # all of its issue's, which it may read
    images: Mapping[Path, str] = field(default_factory=dict)  # those to show the model now, with their types
    resume: str | None
    earlier_runs: int  # of this agent on this issue
    callback_url: str  # our MCP endpoint, which takes the token in TOKEN_VARIABLE
    mcp: Mapping[str, McpServer] = field(default_factory=dict)  # the user's own, with `${NAME}` filled in
    skills: Mapping[str, Path] = field(default_factory=dict)  # each is a folder that holds a SKILL.md
    settings: ToolSettings = ToolSettings()  # the project's, for this tool
    state: Path  # for a tool that needs a private home: the same for every run of this agent on this issue
    place: Place
    sandbox: Sandbox | None  # what the run may touch, whichever sandbox enforces that; None if it is not confined
    execute: Execute  # as part of the run

    @property
    def launch_folder(self) -> Path:
        """The folder for this launch's files, where no run can write."""
        return self.state / LAUNCH

    async def ask_program(self, *words: str) -> tuple[int, str]:
        """Runs the tool with these words outside the project, whose settings it may load even for a short answer."""
        return await self.execute(["/bin/sh", "-c", 'cd / && exec "$0" "$@"', self.program, *words])


class ReopenRequest(Struct, frozen=True, kw_only=True):
    """What a provider is told of a session that a person is to go on with."""

    agent: Agent
    program: str
    session_id: str
    directory: str
    state: Path
    environment: Mapping[str, str]
    settings: ToolSettings
    place: Place
    sandbox: Sandbox | None  # for the project's hooks and servers, whose code a confined run may have written
    temp_dir: str  # that sandbox's TMPDIR, which is not yet made

    @property
    def launch_folder(self) -> Path:
        return self.state / TAKEOVER


Request = LaunchRequest | ReopenRequest


class OutsideServer(Struct, frozen=True):
    """An MCP server or a notifier that we start as the user, on behalf of a tool in a sandbox."""

    name: str
    command: Command


class Launch(Struct, frozen=True, kw_only=True):
    """A plan with no effect of its own, so that a dry run can show it."""

    argv: Sequence[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    removed: Sequence[str] = ()  # what an earlier launch left, removed first
    folders: Sequence[str] = ()  # made before the launch
    copies: Mapping[str, str] = field(default_factory=dict)  # of a session's files, made before it, and their sources
    files: Mapping[str, str] = field(default_factory=dict)  # written before it
    programs: Mapping[str, str] = field(default_factory=dict)  # likewise, and made executable
    links: Mapping[str, str] = field(default_factory=dict)  # symbolic links made before it, and their targets
    placeholders: Placeholders = Placeholders()
    hidden: Sequence[Path] = ()  # from its commands, if the tool's own settings hide more than the policy does
    has_private_home: bool = False  # which these files rebuild, so no other launch may be using it
    sandbox: Policy | None = None  # ours, around the whole process
    outside: Mapping[str, OutsideServer] = field(default_factory=dict)  # by the socket at which each is asked for
    hook_logs: Mapping[str, str] = field(default_factory=dict)  # our folders with logs, and whose they are after it
    hook_failures: str | None = None  # the file in which they are noted
    mcp: Mapping[str, McpServer] | None = None  # the request's servers as the tool must start them, if that differs


class Steer(NamedTuple):
    """A message of the person's, on its way to a running tool."""

    comment_id: int
    content: str
    text: str = ""  # as the model is told it, unless the prompt has it
    stops: bool = False  # the open command is to be cut


def flags(options: Mapping[str, object]) -> list[str]:
    """Returns the command-line words for each option that has a value."""
    return [word for flag, value in options.items() if value for word in (flag, str(value))]


class Reader(ABC):
    """Follows the output of one launch. The runner takes `messages`, and watches the other fields."""

    wording: ClassVar[Wording] = NO_WORDING  # what this tool alone calls its failures

    def __init__(self, resume: str | None) -> None:
        self.resume = resume
        self.messages: list[Message] = []
        self.session_id: str | None = None
        self._usage: Usage | None = None
        self.windows: dict[tuple[str, str], WindowReport] = {}  # by name and model; the runner takes them
        self.denied: list[Denial] = []
        self.open_calls: dict[str, str] = {}
        self._inputs: dict[str, object] = {}  # of the open calls
        self.progress = 0  # grows with each sign of real work; keep-alives and notices are none
        self.concluded = False  # the tool has given its result, and only has to exit
        self.refused = False  # the tool did not resume the session that it was asked to
        self.error_tail = ""
        self.streams: list[TextBuffer] = []
        # For a tool that holds a dialogue. Any other has its stdin closed after the launch's text.
        self.in_dialogue = False
        self.outgoing: list[str] = []
        self.in_handshake = False  # bounded by `dispatch_timeout`
        self.resumable = True
        self.has_begun = False  # the model has had the prompt
        self.steers_in_prompt: list[Steer] = []
        self.delivered: list[int] = []  # the steers that the tool has taken. The runner takes these too

    @property
    def usage(self) -> Usage | None:
        return self._usage

    @usage.setter
    def usage(self, usage: Usage | None) -> None:
        """Stores the usage, unless a figure cannot be true: it could not be stored, or would upset a budget."""
        figures = (0 if figure is None else figure for figure in astuple(usage or Usage()))
        if all(type(figure) in (int, float) and 0 <= figure <= LARGEST_FIGURE for figure in figures):
            self._usage = usage

    @property
    def awaits_call(self) -> bool:
        """Whether the model is waiting for a call, which a stop would cut."""
        return bool(self.open_calls)

    @abstractmethod
    def read(self, line: str) -> None: ...

    def read_error(self, line: str) -> None:
        self.error_tail = f"{self.error_tail}{line[-ERROR_TAIL:]}\n"[-ERROR_TAIL:]

    def ask_to_stop(self) -> bool:
        """Asks the tool to stop in its own protocol. Returns True if it did, and the tool then gets no SIGTERM."""
        return False

    def send(self, steer: Steer) -> bool:
        """Passes a message to the tool in its own way, to `acknowledge` it later. False if it has to be stopped."""
        return False

    def acknowledge(self, steer: Steer) -> None:
        self.delivered.append(steer.comment_id)
        self.messages.append(Message(MessageType.STEER, steer.content))

    def begin(self) -> None:
        """Notes that the model has had the prompt, with the steers in it."""
        self.has_begun = True
        while self.steers_in_prompt:
            self.acknowledge(self.steers_in_prompt.pop(0))

    def wrap_up(self) -> None:
        """Shows held text, and reads what the tool left in files.

        Called once its processes are gone, however it ended.
        """
        self.flush_text()

    @abstractmethod
    def judge(self, code: int) -> Outcome:
        """Decides the run's outcome.

        `code` is negative after a signal, and 0 for a tool that concluded and had to be ended.
        """

    def say(self, text: str) -> None:
        self._add(Message(MessageType.TEXT, text))

    def think(self, text: str) -> None:
        self._add(Message(MessageType.THINKING, text))

    def text_buffer(self, show: Callable[[str], None]) -> TextBuffer:
        """Returns a new buffer for text that comes in pieces. What it holds is shown when the tool pauses."""
        self.streams.append(TextBuffer(show))
        return self.streams[-1]

    def flush_text(self) -> None:
        for stream in self.streams:
            stream.release()

    def open_call(self, call_id: str, tool: str, arguments: object) -> None:
        self.open_calls[call_id], self._inputs[call_id] = tool, arguments
        self._add(Message(MessageType.TOOL_USE, tool=tool, call_id=call_id, input=arguments))

    def deny(self, call_id: str) -> None:
        if call_id in self._inputs:
            self.denied.append(Denial(self.open_calls[call_id], self._inputs.pop(call_id)))

    def close_call(self, call_id: str, output: str, failed: bool) -> None:
        self._inputs.pop(call_id, None)
        tool = self.open_calls.pop(call_id, None)
        self._add(Message(MessageType.TOOL_RESULT, tool=tool, call_id=call_id, output=output, failed=failed))

    def report_window(self, window: WindowReport) -> None:
        """Notes how much of a subscription's window is used, unless a figure cannot be true."""
        if 0 <= window.percent <= LARGEST_FIGURE and 0 < window.resets <= LATEST_TIME:
            self.windows[window.name, window.model] = window

    def notice(self, text: str) -> None:
        """Shows an error or a warning, which does not count as progress."""
        self.messages.append(Message(MessageType.ERROR, text))

    def exit_report(self, code: int) -> str:
        return f"The tool {how_it_ended(code)}.\n{self.error_tail}".strip()

    def _add(self, message: Message) -> None:
        self.begin()
        self.messages.append(message)
        self.progress += 1


class JsonReader(Reader):
    """Reads a tool that prints one JSON object a line."""

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            if line.strip():
                self.notice(line)
            return
        try:
            self.handle(event)
        except MISREAD:
            # Tools change their events between versions, and one odd event must not cost a run.
            self.notice(f"Could not read this event: {line}")

    @abstractmethod
    def handle(self, event: dict[str, Any]) -> None: ...


class Provider(ABC):
    reader: ClassVar[type[Reader]]
    program: ClassVar[str | None] = None  # found on PATH, it becomes an agent by itself
    install: ClassVar[str] = ""  # the command that installs it
    tested_with: ClassVar[str | None] = None  # the version of the real tool that the tests run
    least_version: ClassVar[str | None] = None  # an older one is refused
    honours: ClassVar[frozenset[str]]  # which of an agent's optional settings it acts on
    needs: ClassVar[frozenset[str]] = frozenset()
    thinking_levels: ClassVar[Sequence[str]] = ()  # empty if it passes on any
    sandboxed: ClassVar[bool] = False
    runs_as_it_is: ClassVar[bool] = False  # the user's own program, confined only if `permissions` is written
    takes_approved_settings: ClassVar[bool] = False  # it can be given `settings.approved` in place of the files
    calls_back_by_mcp: ClassVar[bool] = False
    loads_skills: ClassVar[bool] = False  # or else the prompt names their files
    login_overrides: ClassVar[Sequence[str]] = ()  # variables that it prefers to a subscription login
    may_be_quiet: ClassVar[bool] = False  # judged by its processes' work as well as by its output
    has_semantic_timeout: ClassVar[bool] = False
    reports: ClassVar[frozenset[Measure]] = frozenset()  # by the end of a run
    reports_live: ClassVar[frozenset[Measure]] = frozenset()  # during one, so that a per-run cap can stop it
    reports_windows: ClassVar[bool] = False  # those of a subscription
    tells_cost_last: ClassVar[bool] = False  # and not with the tokens, so a run that is cut short has none
    edit_tools: ClassVar[Sequence[str]] = ()  # those whose calls name the files that they change
    unusable_tools: ClassVar[str] = ""  # which promise a later turn and cannot be withheld, so the prompt names them
    loses_last_result: ClassVar[bool] = False  # if it is stopped just after a call, so the next prompt repeats that
    forgets_on_sigterm: ClassVar[bool] = False  # it drops the run from its session, so it is ended with SIGKILL
    usage_covers_session: ClassVar[bool] = False
    reopens_with: ClassVar[Sequence[str] | None] = None  # what precedes a session's id, for its terminal interface

    def settings_for(self, agent: Agent) -> frozenset[str]:
        return self.honours

    def program_of(self, agent: Agent) -> str:
        return agent.command[0] if agent.command else agent.executable or self.program or ""

    def permissions_of(self, agent: Agent) -> Permissions:
        return agent.permissions or (Permissions.FULL if self.runs_as_it_is else Permissions.WORKSPACE)

    async def check(self, request: LaunchRequest) -> None:
        """Raises `RunFailed` if the tool could not run here with the agent's permissions."""
        if fault := self.missing_sandbox(request.name, request.agent):
            raise RunFailed(Reason.MISSING_CONFIG, fault)

    async def why_signed_out(self, request: LaunchRequest) -> str | None:
        """Gives the cause and the fix if the tool surely has no login or key. Most tools have no way to tell."""
        return None

    def missing_sandbox(self, name: str, agent: Agent) -> str | None:
        permissions = self.permissions_of(agent)
        if self.sandboxed or permissions is Permissions.FULL:
            return None
        return (
            f'The {agent.provider} provider can keep to permissions = "{permissions}" only on Linux. '
            f"You can let it run with all your rights {where_to_change(name, '--permissions full')}"
        )

    def unapproved_settings(self, settings: ToolSettings) -> str | None:
        """Says why the tool must not start, if it would obey settings that a confined run wrote."""
        for path, change in () if self.takes_approved_settings else settings.unapproved.items():
            if change.confined:
                return (
                    f"A run of {change.issue_id} changed {path}, which this tool would obey. "
                    f"Review that change. Then undo it, or {change.how_to_accept}."
                )
        return None

    @abstractmethod
    async def launch(self, request: LaunchRequest) -> Launch: ...

    def reopen(self, session: ReopenRequest) -> Launch:
        """Plans the tool's interactive launch on a session.

        The person's own settings apply, since they can be asked.
        """
        return Launch(argv=[session.program, *(self.reopens_with or ()), session.session_id], stdin="")

    def users_defaults(self, request: LaunchRequest) -> dict[str, object]:
        """The model and the instructions that the user's own settings of the tool give every run."""
        return {}

    def users_servers(self, request: LaunchRequest) -> list[str]:
        """The MCP servers of the user's own settings that the tool itself starts, outside the sandbox."""
        return []

    def has_confined_session(self, state: Path) -> bool:
        """Whether the latest session is in a private home, which the tool may use only in the sandbox."""
        return False

    def reader_for(self, request: LaunchRequest, launch: Launch) -> Reader:
        return self.reader(request.resume)
