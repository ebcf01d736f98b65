"""OpenClaw, as an embedded agent that needs no Gateway.

A state folder serves one process at a time, and the user's Gateway usually holds theirs. So `agent --local` gets
a folder of ours, where it can resume but finds no stored login. A user who has one gets `agent exec`, which reads
their logins and cannot resume. An agent whose own `env` names a state folder runs in that.
"""

import json
import re
import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.config.schema import McpServer
from multica_local.providers.base import Launch, LaunchRequest, Reader, ReopenRequest, Request, flags
from multica_local.providers.launch import tool_logins, users_servers
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.launch.mcp_servers import escaped_servers
from multica_local.providers.launch.private_home import ToolFolder
from multica_local.providers.launch.tool_logins import NeedsFull
from multica_local.providers.launch.wrapped_tool import WrappedTool
from multica_local.providers.tools.openclaw.events import OpenClawReader

STATE, CONFIG, ROOTS = "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "OPENCLAW_INCLUDE_ROOTS"
KEPT_IN_STATE = (".env", "skills", "agents/main/agent/settings.json")  # the user's settings outside the config file
STORED_LOGIN = re.compile(r"\bprovider\W+[\w.-]+\W+mode\W+(api_key|token|oauth)\b")  # under `auth.profiles`, in JSON5
SESSIONS = "multica-sessions"
DATABASES = "state/openclaw.sqlite agents/*/agent/openclaw-agent.sqlite"
LOGIN_TABLES = ("config_machine_state", "auth_profile_store")
# Each needs the Gateway, to wake the session later or to reach a person.
WITHHELD = """agents_wait ask_user automations conversations_send conversations_turn create_goal gateway get_goal
    message openclaw secrets sessions_send sessions_spawn sessions_yield subagents update_goal"""
COMPILED = "NODE_COMPILE_CACHE"
REFERENCE = re.compile(r"\$\{[A-Z_][A-Z0-9_]*\}")


class Install(NamedTuple):
    """Where the user's own OpenClaw keeps its files."""

    state: Path
    config: Path

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Install":
        home = users_home(environment)

        def path(variable: str, default: Path) -> Path:
            return home / environment[variable].removeprefix("~/") if environment.get(variable) else default

        profile = environment.get("OPENCLAW_PROFILE") or "default"
        name = ".openclaw" if profile == "default" else f".openclaw-{profile}"
        state = path(STATE, path("OPENCLAW_HOME", home) / name)
        return cls(state, path(CONFIG, state / "openclaw.json"))

    def roots(self, environment: Mapping[str, str]) -> str:
        roots = (self.config.parent, self.config.resolve().parent, environment.get(ROOTS))
        return ":".join(str(root) for root in roots if root)

    def under(self, ours: dict[str, object], directory: str) -> dict[str, object]:
        """Returns the user's configuration, with these settings and this directory laid over it."""
        ours = {"agents": {"defaults": {"workspace": directory, "cwd": directory, "skipBootstrap": True}}, **ours}
        return {"$include": str(self.config), **ours} if self.config.exists() else ours

    def has_stored_login(self) -> bool:
        return self.config.exists() and bool(STORED_LOGIN.search(self.config.read_text(errors="replace")))

    def refreshing_login(self) -> Path | None:
        """Finds a database with a stored login that refreshes itself."""
        for path in (path for pattern in DATABASES.split() for path in self.state.glob(pattern)):
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
                for table in LOGIN_TABLES:
                    with suppress(sqlite3.OperationalError):  # each database has only one of them
                        if tool_logins.REFRESH_TOKEN.search(str(database.execute(f"SELECT * FROM {table}").fetchall())):
                            return path
        return self.config if "oauth" in STORED_LOGIN.findall(tool_logins.text_of(self.config)) else None


class OpenClaw(WrappedTool):
    reader = OpenClawReader
    program = "openclaw"
    install = "npm install -g openclaw"
    least_version = tested_with = "2026.9.6"
    honours = frozenset({"model", "thinking", "executable", "args", "mcp"})
    thinking_levels = ("off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max", "ultra")
    calls_back_by_mcp = True
    loads_skills = True
    reopens_with = ("tui", "--local", "--session")
    may_be_quiet = True
    reports = frozenset({"tokens", "dollars"})

    def folders(self, request: Request) -> Sequence[ToolFolder]:
        logs = DATABASES.replace(".sqlite", ".sqlite-*")
        return [ToolFolder(request.state, sessions=DATABASES, caches=logs, unshown="*")]

    def check_login(self, request: LaunchRequest) -> None:
        users = Install.of(request.environment)
        if request.agent.env.get(STATE):
            cause = f"The agent's {STATE} names a folder whose logins a confined run could not save."
            raise NeedsFull(request.name, cause, "remove that variable")
        if users.has_stored_login() and (database := users.refreshing_login()):
            raise NeedsFull.to_refresh(request.name, database, "keep only API keys in OpenClaw")

    def confined_variables(self, request: Request) -> Mapping[str, str]:
        """Moves its compiled code to the run's caches, since a `full` run would load what is in the usual place."""
        assert request.sandbox
        caches = request.sandbox.variables.get("XDG_CACHE_HOME", request.temp_dir)
        return {} if COMPILED in request.environment else {COMPILED: f"{caches}/openclaw-compiled"}

    async def plain_launch(self, request: LaunchRequest) -> Launch:
        users = Install.of(request.environment)
        config, prompt = f"{request.temp_dir}/openclaw.json", f"{request.temp_dir}/prompt.md"
        files = {config: json.dumps(_config(request, users)), prompt: request.prompt}
        env = {
            CONFIG: config,
            ROOTS: users.roots(request.environment),
            # By default it lies in TMPDIR, which is new for each run.
            COMPILED: request.environment.get(COMPILED) or str(request.place.home.cache / "openclaw"),
        }
        links = {}
        if users.has_stored_login() and not request.agent.env.get(STATE):
            argv = [request.program, "agent", "exec", "--cwd", request.directory]
        else:
            session = request.resume or str(uuid.uuid4())
            argv = [request.program, "agent", "--local", "--session-id", session]
            if not request.resume:
                files[str(request.state / SESSIONS / session)] = ""
            if not request.agent.env.get(STATE):
                env[STATE] = str(request.state)
                links = {
                    str(request.state / name): str(path)
                    for name in KEPT_IN_STATE
                    if (path := users.state / name).exists()
                }
        argv += ["--json", "--timeout", "0", "--message-file", prompt]
        argv += flags({"--model": request.agent.model, "--thinking": request.agent.thinking})
        return Launch(argv=[*argv, *request.agent.args], stdin="", env=env, files=files, links=links)

    def with_users_servers(self, launch: Launch, request: LaunchRequest) -> Launch:
        """Lays each script over the user's entry, since their file is included and not copied."""
        users, config = Install.of(request.environment).config, launch.env[CONFIG]
        settings = users_servers.read(tool_logins.text_of(users), users)
        entries = users_servers.entries_in(settings, "mcp.servers")
        launch, changes = users_servers.with_entries(launch, request, entries, Path(request.temp_dir))
        ours = merged({"mcp": {"servers": changes}}, json.loads(launch.files[config]))
        return replace(launch, files={**launch.files, config: json.dumps(ours)})

    def plain_reopen(self, session: ReopenRequest) -> Launch:
        users, config = Install.of(session.environment), f"{session.temp_dir}/openclaw.json"
        env = {CONFIG: config, ROOTS: users.roots(session.environment)}
        return Launch(
            argv=[session.program, *self.reopens_with, f"agent:main:explicit:{session.session_id}"],
            stdin="",
            env=env if session.agent.env.get(STATE) else env | {STATE: str(session.state)},
            files={config: json.dumps(users.under({}, session.directory))},
        )

    def reader_for(self, request: LaunchRequest, launch: Launch) -> Reader:
        reader = OpenClawReader(request.resume)
        if "--session-id" in launch.argv:
            reader.follow(launch.argv[launch.argv.index("--session-id") + 1], request.state / SESSIONS)
        else:
            reader.resumable, reader.refused = False, bool(request.resume)
        return reader


def _config(request: LaunchRequest, users: Install) -> dict[str, object]:
    servers = escaped_servers(request, lambda value: REFERENCE.sub(r"$\g<0>", value))
    ours: dict[str, object] = {
        "skills": {"load": {"extraDirs": [str(folder) for folder in request.skills.values()], "watch": False}},
        "tools": {
            "toolSearch": False,  # or the tools that the prompt names would be hidden behind a search
            "deny": WITHHELD.split(),
            "exec": {"notifyOnExit": False},
        },
        "mcp": {"servers": {name: _server(server) for name, server in servers.items()}},
    }
    return users.under(ours, request.directory)


def _server(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"url": server.url, "transport": server.type or "streamable-http", "headers": server.headers}
    return {"command": server.command, "args": server.args, "env": server.env}


PROVIDER = OpenClaw()
