"""What `multica.toml` may hold."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from multica_local.config.autopilots import Autopilot, Command, check_command
from multica_local.model.durations import Duration, show_duration
from multica_local.model.errors import Invalid, quote, suggest
from multica_local.model.globs import Globs
from multica_local.model.reasons import Reason
from multica_local.model.script import Step, check_script
from multica_local.model.shapes import HIDDEN, Shape
from multica_local.model.words import Mode, OnLimit, Permissions, ProviderName

Count = Annotated[int, Meta(ge=1, le=1000)]
Amount = Annotated[int, Meta(ge=1, le=10**15)]
Dollars = Annotated[float, Meta(gt=0, le=10**9)]
CALLBACK_SERVER = "multica"
NAME = re.compile(r"\w[\w.-]{0,63}")

HOW_TO_GET_AN_AGENT = (
    "Install Claude Code or Codex and run `multica-local config reload`, or try one that needs no AI tool: "
    "`multica-local agent create demo --provider scripted`."
)


def _lasting(default: str) -> Duration:
    """A factory, since msgspec cannot put a plain `Duration` default into the JSON Schema."""
    duration: Duration = field(default_factory=lambda: Duration.parse(default))
    return duration


class Limits(Shape, frozen=True):
    """The `[runtime]` table."""

    max_concurrent_tasks: Count = 8
    agent_timeout: Duration = _lasting("0")
    idle_watchdog: Duration = _lasting("30m")
    tool_watchdog: Duration = _lasting("2h")
    codex_semantic_inactivity_timeout: Duration = _lasting("10m")
    dispatch_timeout: Duration = _lasting("5m")
    queued_timeout: Duration = _lasting("2h")
    heartbeat: Duration = _lasting("15s")
    exit_grace: Duration = _lasting("3s")
    kill_grace: Duration = _lasting("5s")
    retry_delay: Duration = _lasting("5s")
    wake_grace: Duration = _lasting("2m")
    max_chain_runs: Count = 25
    max_autopilot_failures: Count = 5
    max_awaiting_review: Count = 3
    max_watch_follow_ups: Count = 5
    command_timeout: Duration = _lasting("1m")
    check_timeout: Duration = _lasting("30m")
    max_check_repairs: Annotated[int, Meta(ge=0, le=100)] = 2
    attempts: dict[Reason, Count] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.heartbeat < 0.1:
            raise ValueError('`heartbeat` cannot be off. Set it to "100ms" or more.')
        for reason in self.attempts.keys() & {Reason.CANCELLED, Reason.AGENT_BLOCKED}:
            raise ValueError(f"`attempts` cannot name {reason}: only a person can go on from there.")


class McpServer(Shape, frozen=True, omit_defaults=True):
    """A program that speaks MCP on stdio, or an address that speaks it over HTTP."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server has a `command` or a `url`. Give one of them.")
        if (self.url and (self.args or self.env)) or (self.command and self.headers):
            raise ValueError("`args` and `env` go with `command`, and `headers` with `url`. Remove the other kind.")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://.")


class Budget(Shape, frozen=True, omit_defaults=True):
    """Tokens are input and output, less those read from the cache. A day is the computer's calendar day."""

    runs_per_day: Amount | None = None
    tokens_per_day: Amount | None = None
    dollars_per_day: Dollars | None = None
    tokens_per_run: Amount | None = None
    dollars_per_run: Dollars | None = None


NO_BUDGET = Budget()


class Agent(Shape, frozen=True, omit_defaults=True):
    provider: ProviderName
    instructions: str = ""
    instructions_file: str | None = None
    permissions: Permissions = Permissions.WORKSPACE
    model: str | None = None
    thinking: str | None = None
    executable: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    unset_env: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    mcp: dict[str, McpServer] = field(default_factory=dict)
    on_limit: OnLimit = OnLimit.FAIL
    budget: Budget = NO_BUDGET
    max_concurrent_tasks: Count = 6
    max_turns: Annotated[int, Meta(ge=1)] | None = None
    command: tuple[str, ...] = ()
    script: tuple[Step | tuple[Step, ...], ...] = ()

    def __post_init__(self) -> None:
        for name in self.env:
            if not name or "=" in name:
                raise ValueError(f'{quote(name)} cannot name a variable. Write env = {{ NAME = "value" }}.')
        passed = (self.model, self.executable, *self.args, *self.command, *self.env, *self.env.values())
        if any("\0" in text for text in passed if text):
            raise ValueError("a command line or variable cannot hold a NUL character. Remove it.")
        for name in self.mcp:
            if name == CALLBACK_SERVER or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII):
                rule = f"Use letters, digits, _ and -, and not {CALLBACK_SERVER!r}, which is ours."
                raise ValueError(f"{quote(name)} cannot name an MCP server. {rule}")
        check_script(self.script)

    def without_secrets(self) -> "Agent":
        def hidden(values: dict[str, str]) -> dict[str, str]:
            return dict.fromkeys(values, HIDDEN)

        servers = {name: replace(s, env=hidden(s.env), headers=hidden(s.headers)) for name, s in self.mcp.items()}
        return replace(self, env=hidden(self.env), mcp=servers)


class Project(Shape, frozen=True, omit_defaults=True):
    path: str
    mode: Mode = Mode.IN_PLACE
    copy: tuple[str, ...] = ()
    setup: Command | None = None
    check: Command | None = None

    def __post_init__(self) -> None:
        check_command(self.setup)
        check_command(self.check)
        if self.copy:
            Globs(self.copy)


class Squad(Shape, frozen=True, omit_defaults=True):
    leader: str
    members: dict[str, str] = field(default_factory=dict)  # each agent's role
    instructions: str = ""


class Inbox(Shape, frozen=True, omit_defaults=True):
    notify: Command | None = None

    def __post_init__(self) -> None:
        check_command(self.notify)


class Config(Shape, frozen=True):
    runtime: Limits = field(default_factory=Limits)
    agents: dict[str, Agent] = field(default_factory=dict)
    squads: dict[str, Squad] = field(default_factory=dict)
    projects: dict[str, Project] = field(default_factory=dict)
    autopilots: dict[str, Autopilot] = field(default_factory=dict)
    inbox: Inbox = field(default_factory=Inbox)

    def __post_init__(self) -> None:
        tables = {"agents and squads": self.assignees, "projects": self.projects, "autopilots": self.autopilots}
        for table, names in tables.items():
            folded: dict[str, str] = {}
            for name in names:
                if not NAME.fullmatch(name):
                    raise ValueError(f"{table}: {quote(name)} is not a name. Use letters, digits, _, - and .")
                if twin := folded.get(name.casefold()):
                    raise ValueError(f"{table}: {twin!r} and {name!r} differ only in case, or not at all. Rename one.")
                folded[name.casefold()] = name

    @property
    def assignees(self) -> list[str]:
        return [*self.agents, *self.squads]

    def lead(self, name: str, assignee: str | None = None) -> tuple[str, str | None]:
        """The agent that answers to a name, and the squad that it leads there, on an issue with this assignee."""
        if name in self.squads:
            return self.squads[name].leader, name
        return name, assignee if assignee in self.squads and self.squads[assignee].leader == name else None

    def works_on(self, agent: str, assignee: str | None) -> bool:
        squad = self.squads.get(assignee or "")
        return agent in (squad.leader, *squad.members) if squad else agent == assignee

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
        return _find("squad", typed.removeprefix("@"), list(self.squads), "Add one with `multica-local squad create`.")

    def autopilot_name(self, typed: str) -> str:
        return _find("autopilot", typed, list(self.autopilots), "Add one with `multica-local autopilot create`.")

    def agent_name(self, typed: str) -> str:
        return _find("agent", typed.removeprefix("@"), list(self.agents), HOW_TO_GET_AN_AGENT)

    def default_agent(self) -> str:
        if not self.agents:
            raise Invalid(f"There is no agent yet. {HOW_TO_GET_AN_AGENT}")
        return next(iter(self.agents))

    def project_name(self, typed: str) -> str:
        return _find("project", typed, list(self.projects), "Add one with `multica-local project create`.")


def plain_data(settings: object) -> Any:
    """As it would be written in the file."""
    return msgspec.to_builtins(
        settings, enc_hook=lambda seconds: f"{seconds:g}s" if seconds % 1 else show_duration(seconds), str_keys=True
    )


def json_schema() -> dict[str, Any]:
    duration = {"type": ["string", "integer"], "description": 'Such as "90s", "30m" or "1h30m". 0 is off.'}
    schema = msgspec.json.schema(Config, schema_hook=lambda _: duration)
    schema["$defs"]["Reason"]["enum"] += [reason.name.lower() for reason in Reason if "." in reason]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _find(noun: str, typed: str, names: list[str], fix_for_none: str) -> str:
    for name in names:
        if name.casefold() == typed.strip().casefold():
            return name
    raise Invalid(f"There is no {noun} {quote(typed)}. {suggest(typed, names) if names else fix_for_none}")
