"""What `multica.toml` may hold."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from multica_local.config.autopilots import Autopilot, CommandLine, check_command
from multica_local.config.editor import Editor
from multica_local.config.server import Server
from multica_local.model.durations import Duration, show_duration
from multica_local.model.enums import Mode, OnLimit, Permissions, ProviderName
from multica_local.model.errors import BadValue, Invalid, did_you_mean, quote
from multica_local.model.globs import Globs
from multica_local.model.reasons import Reason
from multica_local.model.script import Step, check_script
from multica_local.model.validation import HIDDEN, BadKey, Schema, about, checking

Count = Annotated[int, Meta(ge=1, le=1000)]
Amount = Annotated[int, Meta(ge=1, le=10**15)]
Dollars = Annotated[float, Meta(gt=0, le=10**9)]
MOST_FALLBACKS, MOST_PATHS = 20, 200
Fallbacks = Annotated[tuple[str, ...], Meta(max_length=MOST_FALLBACKS)]
Paths = Annotated[tuple[Annotated[str, Meta(max_length=4096)], ...], Meta(max_length=MOST_PATHS)]
CALLBACK_SERVER = "multica"
LONGEST_NAME = 64
NAME = re.compile(rf"\w[\w.-]{{0,{LONGEST_NAME - 1}}}")
NAME_RULE = f"Use up to {LONGEST_NAME} letters, digits, _, - and ."

HOW_TO_GET_AN_AGENT = (
    "Install Claude Code or Codex, and add it on the Agents page or with `multica-local agent create claude "
    "--provider claude`. Or try one that needs no AI tool: "
    "`multica-local agent create demo --provider scripted`."
)


def _duration(default: str) -> Duration:
    """Makes a default duration through a factory, since msgspec cannot put a plain one into the JSON Schema."""
    duration: Duration = field(default_factory=lambda: Duration.parse(default))
    return duration


def where_to_change(agent: str, options: str) -> str:
    """Ends a sentence that asks for a change to an agent. `options` make that change in the terminal."""
    return f"on the Agents page, or with `multica-local agent update {agent} {options}`"


class Limits(Schema, frozen=True):
    """The `[runtime]` table."""

    max_concurrent_tasks: Annotated[Count, about("The most runs at once.")] = 8
    agent_timeout: Annotated[Duration, about("The longest that a run may take.")] = _duration("0")
    idle_watchdog: Annotated[Duration, about("The longest that a tool may be silent.")] = _duration("30m")
    tool_watchdog: Annotated[Duration, about("The longest silence with a tool call open.")] = _duration("2h")
    codex_semantic_inactivity_timeout: Annotated[Duration, about("The longest Codex may stall.")] = _duration("10m")
    dispatch_timeout: Annotated[
        Duration, about("The longest that preparing a run, with its `setup`, or a step of review may take.")
    ] = _duration("5m")
    queued_timeout: Annotated[Duration, about("The longest wait while paused or down.")] = _duration("2h")
    heartbeat: Annotated[Duration, about("How often a busy runtime records that it is alive.")] = _duration("15s")
    exit_grace: Annotated[Duration, about("How long a tool may stay after its result.")] = _duration("3s")
    kill_grace: Annotated[Duration, about("From SIGTERM to SIGKILL.")] = _duration("5s")
    retry_delay: Annotated[Duration, about("The wait before a third or later attempt.")] = _duration("5s")
    wake_grace: Annotated[Duration, about("How long after waking a network failure spends no attempt.")] = _duration(
        "2m"
    )
    max_chain_runs: Annotated[Count, about("The runs that one action of yours may cause.")] = 25
    max_autopilot_failures: Annotated[Count, about("The failures in a row that pause an autopilot.")] = 5
    max_awaiting_review: Annotated[Count, about("An autopilot's issues in review at which its ticks are skipped.")] = 3
    max_watch_follow_ups: Annotated[Count, about("The follow-ups in a row after which a watch waits.")] = 5
    command_timeout: Annotated[Duration, about("The longest that a `when` or `notify` may take.")] = _duration("1m")
    check_timeout: Annotated[Duration, about("The longest that a project's `check` may take.")] = _duration("30m")
    dev_idle_timeout: Annotated[Duration, about("How long a project's `dev` runs unused.")] = _duration("1h")
    max_check_repairs: Annotated[int, Meta(ge=0, le=100), about("How often a failed check goes back to the agent.")] = 2
    attempts: Annotated[dict[Reason, Count], about("Attempts in all, by reason.")] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.heartbeat < 0.1:
            raise BadValue("`heartbeat` cannot be off.", hint='Set it to "100ms" or more.')
        for reason in self.attempts.keys() & {Reason.CANCELLED, Reason.AGENT_BLOCKED}:
            raise BadValue(f"`attempts` cannot name {reason}: only a person can go on from there.", hint="Remove it.")


class McpServer(Schema, frozen=True, omit_defaults=True):
    """A program that speaks MCP on stdio, or an address that speaks it over HTTP."""

    command: Annotated[str | None, about("The program.")] = None
    args: Annotated[tuple[str, ...], about("Its arguments.")] = ()
    env: Annotated[dict[str, str], about("Its variables.")] = field(default_factory=dict)
    url: Annotated[str | None, about("The address, in place of `command`.")] = None
    headers: Annotated[dict[str, str], about("Sent to that address.")] = field(default_factory=dict)
    type: Annotated[
        Literal["stdio", "local", "http", "streamable-http", "streamableHttp", "remote", "sse"] | None,
        about("As in a tool's own file. Only `sse` has to be written."),
    ] = None
    cwd: Annotated[str | None, about("Where the program starts. `.` is where the run works.")] = None
    disabled: Annotated[bool, about("Leaves the server out of runs.")] = False
    name: Annotated[str | None, about("A label for yourself. The tools call the server by its key.")] = None
    description: Annotated[str | None, about("A note for yourself.")] = None

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise BadValue("an MCP server has a `command` or a `url`.", hint="Give one of them.")
        if self.type and not getattr(self, needed := "command" if self.type in ("stdio", "local") else "url"):
            raise BadKey("type", f"a server of the type {self.type} has a `{needed}`.", hint="Remove `type`.")
        if (self.url and (self.args or self.env or self.cwd)) or (self.command and self.headers):
            raise BadValue(
                "`args`, `env` and `cwd` go with `command`, and `headers` with `url`.", hint="Remove the other kind."
            )
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise BadValue("`url` is not a web address.", hint="It must start with http:// or https://.")


def check_server_name(name: str) -> None:
    if name == CALLBACK_SERVER or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII):
        rule = f"Use letters, digits, _ and -, and not {CALLBACK_SERVER!r}, which is ours."
        raise BadKey("mcp", f"{quote(name)} cannot name an MCP server.", hint=rule)


class Budget(Schema, frozen=True, omit_defaults=True):
    """Tokens are input and output, less those read from the cache. A day is the computer's calendar day."""

    runs_per_day: Annotated[Amount | None, about("Runs that start in a day.")] = None
    tokens_per_day: Annotated[Amount | None, about("Tokens in a day.")] = None
    dollars_per_day: Annotated[Dollars | None, about("Dollars in a day, by the tool's own figures.")] = None
    tokens_per_run: Annotated[Amount | None, about("Tokens in one run.")] = None
    dollars_per_run: Annotated[Dollars | None, about("Dollars in one run.")] = None
    window_percent: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None, about("The share of a subscription's window past which tasks wait.")
    ] = None


NO_BUDGET = Budget()


class Agent(Schema, frozen=True, omit_defaults=True):
    provider: Annotated[ProviderName, about("The tool.")]
    instructions: Annotated[str, about("Sent with every issue.")] = ""
    instructions_file: Annotated[str | None, about("A file to use as `instructions`, read for each run.")] = None
    permissions: Annotated[
        Permissions | None,
        about("What a run may write: `workspace` by default, but `full` for `command` and `scripted`."),
    ] = None
    model: Annotated[str | None, about("By default, the tool's own choice.")] = None
    thinking: Annotated[str | None, about("The tool's own name for a level of reasoning effort.")] = None
    executable: Annotated[str | None, about("The tool, if it is not on PATH.")] = None
    args: Annotated[tuple[str, ...], about("Added to the command line.")] = ()
    env: Annotated[dict[str, str], about("Added variables. `${NAME}` is the server's.")] = field(default_factory=dict)
    unset_env: Annotated[tuple[str, ...], about("Variables to keep from the run.")] = ()
    skills: Annotated[tuple[str, ...], about("Skills, by name or source.")] = ()
    mcp: Annotated[dict[str, McpServer], about("Your MCP servers, by name.")] = field(default_factory=dict)
    account: Annotated[str | None, about("A name for its login. A tool's agents share limits by account.")] = None
    on_limit: Annotated[OnLimit, about("What a task does at a usage limit with a reset time.")] = OnLimit.WAIT
    fallback: Annotated[Fallbacks, about("The agents that take over at a usage limit, in order.")] = ()
    budget: Annotated[Budget, about("Caps on runs, tokens, dollars or a window's share.")] = NO_BUDGET
    max_concurrent_tasks: Annotated[Count, about("The most runs of this agent at once.")] = 6
    max_turns: Annotated[Annotated[int, Meta(ge=1)] | None, about("The tool's turn cap.")] = None
    command: Annotated[tuple[str, ...], about("For `command` and `acp`: a program and its arguments.")] = ()
    script: Annotated[tuple[Step | tuple[Step, ...], ...], about("For `scripted`: the steps to play.")] = ()
    found_on_path: Annotated[bool, about("We added this agent, so it causes no warning until work needs it.")] = False

    def __post_init__(self) -> None:
        for name in self.env:
            if not name or "=" in name:
                raise BadKey("env", f"{quote(name)} cannot name a variable.", hint='Write env = { NAME = "value" }.')
        passed = (self.model, self.executable, *self.args, *self.command, *self.env, *self.env.values())
        if any("\0" in text for text in passed if text):
            raise BadValue("a command line or variable cannot hold a NUL character.", hint="Remove it.")
        if self.account is not None and not NAME.fullmatch(self.account):
            raise BadKey("account", f"{quote(self.account)} is not a name.", hint=NAME_RULE)
        for name in self.mcp:
            check_server_name(name)
        if self.script:
            with checking("script"):
                check_script(self.script)

    def without_secrets(self) -> "Agent":
        def hidden(values: dict[str, str]) -> dict[str, str]:
            return dict.fromkeys(values, HIDDEN)

        servers = {name: replace(s, env=hidden(s.env), headers=hidden(s.headers)) for name, s in self.mcp.items()}
        return replace(self, env=hidden(self.env), mcp=servers)


class Project(Schema, frozen=True, omit_defaults=True):
    path: Annotated[str, about("The directory. `--project NAME` stands for it.")]
    mode: Annotated[Mode, about("Where the project's issues work.")] = Mode.IN_PLACE
    plan: Annotated[bool, about("Its new issues plan first, unless they say otherwise.")] = False
    copy: Annotated[tuple[str, ...], about("Globs of files to copy into each new worktree.")] = ()
    setup: Annotated[CommandLine | None, about("A command that runs in each new worktree.")] = None
    check: Annotated[CommandLine | None, about("A command that checks each completed run that changed files.")] = None
    dev: Annotated[CommandLine | None, about("A command that serves a workspace on `$PORT`, to try it.")] = None
    auto_push: Annotated[bool, about("A fix for a pull request's checks or comments is pushed by itself.")] = False
    reviewer: Annotated[str | None, about("The agent that reviews each issue's work, once the check passes.")] = None
    auto_merge: Annotated[bool, about("Approved work goes into the merge queue by itself.")] = False
    writable: Annotated[Paths, about("More paths that confined runs and commands may write.")] = ()
    readable: Annotated[Paths, about("Hidden paths that confined runs and commands may read.")] = ()
    command_permissions: Annotated[
        Literal["workspace", "full"],
        about("`full` runs `setup`, `check` and `dev` unconfined, even on a confined run's work."),
    ] = "workspace"

    def __post_init__(self) -> None:
        check_command("setup", self.setup)
        check_command("check", self.check)
        check_command("dev", self.dev)
        needed = {"a `check`": self.check, "a `reviewer`": self.reviewer, "worktree mode": self.mode is Mode.WORKTREE}
        if self.auto_merge and (lacking := " and ".join(name for name, has in needed.items() if not has)):
            raise BadKey("auto_merge", f"it needs {lacking}.", hint="Set that too, or turn `auto_merge` off.")
        for key, paths in (("writable", self.writable), ("readable", self.readable)):
            for path in (path for path in paths if not path or "\0" in path):
                raise BadKey(key, f"{quote(path)} is not a path.", hint=f'Write {key} = ["~/.gradle"].')
        if self.copy:
            with checking("copy"):
                Globs(self.copy)


class Squad(Schema, frozen=True, omit_defaults=True):
    leader: Annotated[str, about("The agent that is woken for the squad.")]
    members: Annotated[dict[str, str], about("Each other agent, with its role.")] = field(default_factory=dict)
    instructions: Annotated[str, about("Sent to the leader.")] = ""


class Inbox(Schema, frozen=True, omit_defaults=True):
    notify: Annotated[CommandLine | None, about("A command that gets each new item as JSON on stdin.")] = None

    def __post_init__(self) -> None:
        check_command("notify", self.notify)


class Config(Schema, frozen=True):
    runtime: Limits = field(default_factory=Limits)
    agents: dict[str, Agent] = field(default_factory=dict)
    squads: dict[str, Squad] = field(default_factory=dict)
    projects: dict[str, Project] = field(default_factory=dict)
    autopilots: dict[str, Autopilot] = field(default_factory=dict)
    inbox: Inbox = field(default_factory=Inbox)
    editor: Editor = field(default_factory=Editor)
    server: Server = field(default_factory=Server)

    def __post_init__(self) -> None:
        tables = {"agents and squads": self.assignees, "projects": self.projects, "autopilots": self.autopilots}
        for table, names in tables.items():
            folded: dict[str, str] = {}
            for name in names:
                if not NAME.fullmatch(name):
                    raise BadKey("name", f"{table}: {quote(name)} is not a name.", hint=NAME_RULE)
                if twin := folded.get(name.casefold()):
                    clash = f"two are called {name!r}" if twin == name else f"{twin!r} and {name!r} differ only in case"
                    raise BadKey("name", f"{table}: {clash}.", hint="Rename one.")
                folded[name.casefold()] = name

    @property
    def assignees(self) -> list[str]:
        return [*self.agents, *self.squads]

    def lead(self, name: str, assignee: str | None = None) -> tuple[str, str | None]:
        """Returns the agent that answers to a name, and the squad that it leads, on an issue with this assignee."""
        if name in self.squads:
            return self.squads[name].leader, name
        return name, assignee if assignee in self.squads and self.squads[assignee].leader == name else None

    def works_on(self, agent: str, assignee: str | None) -> bool:
        squad = self.squads.get(assignee or "")
        return agent in (squad.leader, *squad.members) if squad else agent == assignee

    def users_of(self, assignee: str) -> list[str]:
        """The entries that name an agent or a squad, each in words such as `the squad core`."""
        return [
            *(f"the squad {key}" for key in self.squads if self.works_on(assignee, key)),
            *(f"the agent {key}" for key, it in self.agents.items() if assignee in it.fallback),
            *(f"the project {key}" for key, it in self.projects.items() if assignee == it.reviewer),
            *(f"the autopilot {key}" for key, it in self.autopilots.items() if assignee == it.assignee),
        ]

    def without_secrets(self) -> "Config":
        return replace(
            self,
            agents={name: agent.without_secrets() for name, agent in self.agents.items()},
            autopilots={name: autopilot.without_secrets() for name, autopilot in self.autopilots.items()},
        )

    def assignee_name(self, typed: str) -> str:
        return _find(
            "agent or squad" if self.squads else "agent", typed.removeprefix("@"), self.assignees, HOW_TO_GET_AN_AGENT
        )

    def squad_name(self, typed: str) -> str:
        return _find(
            "squad",
            typed.removeprefix("@"),
            list(self.squads),
            "Add one on the Squads page, or with `multica-local squad create`.",
        )

    def autopilot_name(self, typed: str) -> str:
        return _find(
            "autopilot",
            typed,
            list(self.autopilots),
            "Add one on the Autopilots page, or with `multica-local autopilot create`.",
        )

    def agent_name(self, typed: str) -> str:
        return _find("agent", typed.removeprefix("@"), list(self.agents), HOW_TO_GET_AN_AGENT)

    def default_agent(self) -> str:
        if not self.agents:
            raise Invalid("There is no agent yet.", hint=HOW_TO_GET_AN_AGENT)
        return next(iter(self.agents))

    def project_name(self, typed: str) -> str:
        return _find(
            "project",
            typed,
            list(self.projects),
            "Add one on the Projects page, or with `multica-local project create`.",
        )


def plain_data(settings: object) -> Any:
    """Converts settings to plain data, as they would be written in the file."""
    return msgspec.to_builtins(
        settings, enc_hook=lambda seconds: f"{seconds:g}s" if seconds % 1 else show_duration(seconds), str_keys=True
    )


def duration_schema(_: type) -> dict[str, Any]:
    return {"type": ["string", "integer"], "examples": ["90s", "30m", "1h30m", 0]}


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Config, schema_hook=duration_schema)
    schema["$defs"]["Reason"]["enum"] += [reason.name.lower() for reason in Reason if "." in reason]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _find(noun: str, typed: str, names: list[str], fix_for_none: str) -> str:
    for name in names:
        if name.casefold() == typed.strip().casefold():
            return name
    hint = did_you_mean(typed, names) if names else fix_for_none
    raise Invalid(f"There is no {noun} {quote(typed)}.", hint=hint)
