"""Makes a copy of a configuration that leads to nothing real. What is not known to be harmless is left out."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from multica_local.clock import Clock
from multica_local.config.environment import REFERENCE, secrets_in
from multica_local.config.home import Home
from multica_local.config.schema import LONGEST_NAME, Agent, Budget, Config, McpServer, plain_data
from multica_local.config.skill_sources import is_name, parse_source
from multica_local.model.enums import ProviderName
from multica_local.model.errors import Invalid
from multica_local.model.script import Script, runs_of
from multica_local.providers.registry import provider_of
from multica_local.providers.scripted_process import DRIVER_PORT_VARIABLE
from multica_local.skills.cache import SkillCache
from multica_local.skills.library import Library
from multica_local.testing.temp_environment import TempEnvironment
from multica_local.testing.tool_configs import DUMMY_KEY, claude, tool_config_for

# The tools' homes, endpoints and logins, and what changes how any program loads or connects.
UNSAFE_VARIABLE = re.compile(
    r"""(ANTHROPIC|CLAUDE|CLOUD|AWS|AZURE|GOOGLE|VERTEX|OPENAI|CODEX|GEMINI|OPENCODE|COPILOT|GH|GITHUB|PI|HERMES|KIMI
    |OPENCLAW|XDG|GIT|SSH|LD|DYLD|SCRIPTED)_.* | .*_PROXY | HOME | NODE_OPTIONS | (BASH_)?ENV""",
    re.VERBOSE | re.IGNORECASE,
)
OUTSIDE_PATH = re.compile(r"(^|[\s=:,'\"])(/|~|\.\./)")  # a path out of the directory, or a URL
HARMLESS_FLAG = re.compile(
    r"--(append-)?system-prompt|--(dis)?allowed-?tools|--tools|--effort|--max-turns|--verbose|--strict-mcp-config"
    r"|(-c|--config)[= ](model_reasoning_\w+|model_verbosity|developer_instructions)",
    re.IGNORECASE,
)
# For the others, a model's name also chooses who is asked.
ONE_PROVIDER = (ProviderName.CLAUDE, ProviderName.CODEX, ProviderName.GEMINI)
COMMANDS = {"autopilots": ("when",), "projects": ("setup", "check", "dev")}


class Isolation:
    def __init__(self, config: Config, temp_env: TempEnvironment, own_commands: Collection[str]) -> None:
        self._config, self._temp_env, self._own_commands = config, temp_env, own_commands
        self.left_out: list[str] = []
        spellings = {
            spelling: str(temp_env.project(name))
            for name, project in config.projects.items()
            for path in (os.path.normpath(project.path), os.path.realpath(project.path))
            for spelling in (path, *(path.replace(str(Path.home()), home, 1) for home in ("~", "${HOME}", "$HOME")))
        }
        self._path_rewrites = dict(sorted(spellings.items(), key=lambda move: -len(move[0])))

    def tables(self, agents: Mapping[str, Agent]) -> dict[str, Any]:
        """Returns the tables of the isolated configuration, with these agents."""
        tables = _without_none(plain_data(replace(self._config, agents=dict(agents))))
        del tables["inbox"]  # its `notify` would tell the user of made-up events
        for name, project in tables["projects"].items():
            project["path"] = str(self._temp_env.project(name))
            for key in ("writable", "readable"):  # they name the user's own folders
                project.pop(key, None)
        for autopilot in tables["autopilots"].values():
            autopilot |= {"timezone": "UTC"} if "cron" in autopilot and "timezone" not in autopilot else {}
            autopilot |= {"secret": DUMMY_KEY} if "secret" in autopilot else {}
        for table, keys in COMMANDS.items():
            for name, entry in tables[table].items():
                for key in (key for key in keys if entry.get(key)):
                    command = entry.pop(key)
                    if key not in (*self._own_commands, "dev"):  # that one runs only when a test asks for it
                        self.left_out.append(f'{table}.{name}.{key} was not run. `own_commands = ["{key}"]` runs it.')
                    elif isinstance(command, str):
                        entry[key] = self._rewrite_paths(command)
                    else:
                        entry[key] = [*map(self._rewrite_paths, command)]
        return tables

    def stand_in(self, name: str, port: int) -> Agent:
        agent = self._config.agents[name]
        tool = agent.provider if provider_of(agent.provider).program else None
        account = ".".join(filter(None, (tool, agent.account)))[:LONGEST_NAME]  # shared as the tool's would be
        return Agent(
            ProviderName.SCRIPTED,
            model=agent.model if tool or agent.account else None,
            account=account or None,
            instructions=agent.instructions,
            instructions_file=agent.instructions_file,
            skills=agent.skills,
            env=self._agent_variables(agent) | {DRIVER_PORT_VARIABLE: str(port)},
            unset_env=tuple(variable for variable in agent.unset_env if not UNSAFE_VARIABLE.fullmatch(variable)),
            on_limit=agent.on_limit,
            fallback=agent.fallback,
            budget=Budget(runs_per_day=agent.budget.runs_per_day, window_percent=agent.budget.window_percent),
            max_concurrent_tasks=agent.max_concurrent_tasks,
        )

    def own_program(self, name: str) -> Agent:
        """Isolates a `command` or `scripted` agent, which runs its own program."""
        agent = self._config.agents[name]
        words = tuple(map(self._rewrite_paths, (*agent.command, *agent.args)))
        return replace(agent, command=words, args=(), env=self._agent_variables(agent), unset_env=())

    def real_tool(self, name: str, model_url: str, script: Script) -> Agent:
        agent, folder = self._config.agents[name], self._temp_env.root / "tools" / name
        folder.mkdir(parents=True)
        tool_config = tool_config_for(model_url, agent.provider, folder)
        if agent.provider is ProviderName.CLAUDE and any(step.resets_in for steps in runs_of(script) for step in steps):
            tool_config["env"] = claude.as_subscriber(tool_config["env"])
        if agent.provider not in ONE_PROVIDER and (agent.model or agent.thinking):
            self.left_out.append(f"agents.{name}: `model` and `thinking` gave way to the scripted model's.")
            agent = replace(agent, model=None, thinking=None)
        return replace(
            agent,
            model=tool_config.get("model", agent.model),
            executable=self._executable(name, agent),
            args=(*self._arguments(name, agent.args), *tool_config.get("args", ())),
            env=self._agent_variables(agent) | tool_config["env"],
            unset_env=tuple(variable for variable in agent.unset_env if not UNSAFE_VARIABLE.fullmatch(variable)),
            mcp=dict(self._servers(name, agent)),
        )

    def _executable(self, name: str, agent: Agent) -> str | None:
        """Returns the agent's executable, unless it is a wrapper, which could choose a home or a login of its own."""
        program = provider_of(agent.provider).program
        found = agent.executable and shutil.which(agent.executable, path=self._temp_env.environ.get("PATH"))
        if found and os.path.basename(found) != program:
            with open(found, "rb") as file:
                if file.read(2) == b"#!":
                    self.left_out.append(f"agents.{name}.executable is a wrapper, so `{program}` itself was run.")
                    return None
        return agent.executable

    def _arguments(self, name: str, args: Sequence[str]) -> Iterator[str]:
        options: list[list[str]] = []
        for word in args:
            if word.startswith("-") or not options:
                options.append([])
            options[-1].append(word)
        for option in options:
            known = HARMLESS_FLAG.match(" ".join(option))
            if known and " ".join(option)[known.end() :][:1] in ("", " ", "="):
                yield from option
            else:
                flag = option[0].partition("=")[0]
                self.left_out.append(f"agents.{name}.args: `{flag}` was left out, as it might lead out of the test.")

    def _servers(self, name: str, agent: Agent) -> Iterator[tuple[str, McpServer]]:
        for key, server in agent.mcp.items():
            if server.disabled:
                continue
            if server.command:
                command, *args = _with_dummy_keys(map(self._expand_variables, (server.command, *server.args)))
                cwd = server.cwd and self._expand_variables(server.cwd)
                yield key, McpServer(command, tuple(args), self._variables(server.env), cwd=cwd)
            elif server.url and urlsplit(server.url).hostname in ("127.0.0.1", "localhost"):
                [url] = _with_dummy_keys([self._expand_variables(server.url)])
                yield key, McpServer(url=url, headers=dict.fromkeys(server.headers, DUMMY_KEY), type=server.type)
            else:
                self.left_out.append(f"agents.{name}.mcp.{key} was left out, as it is not on this computer.")

    def _agent_variables(self, agent: Agent) -> dict[str, str]:
        return {
            name: value for name, value in self._variables(agent.env).items() if not UNSAFE_VARIABLE.fullmatch(name)
        }

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        def harmless(name: str, typed: str) -> str:
            value = self._expand_variables(typed)
            leads_out = name != "PATH" and OUTSIDE_PATH.search(value.replace(str(self._temp_env.root), "root"))
            return DUMMY_KEY if leads_out or any(secrets_in({name: value})) else value

        return {name: harmless(name, value) for name, value in env.items()}

    def _expand_variables(self, text: str) -> str:
        """Fills in each `${NAME}`. A variable that the trial lacks gets its default, or a dummy value."""
        known = self._temp_env.environ
        return REFERENCE.sub(
            lambda found: found[0] if found[1] else known.get(found[2], DUMMY_KEY if found[3] is None else found[3]),
            self._rewrite_paths(text),
        )

    def _rewrite_paths(self, text: str) -> str:
        """Replaces each real project's path with that of its temporary repository."""
        paths = "|".join(map(re.escape, self._path_rewrites))
        if not paths:
            return text
        return re.sub(rf"(?<![\w.-])(?:{paths})(?![\w.-])", lambda found: self._path_rewrites[found[0]], text)


def copy_skills(agents: Mapping[str, Agent], source: Home, target: Home) -> None:
    """Copies the agents' added or fetched skills from the user's home, since a trial fetches nothing."""
    library, cache = Library(source.skills, Clock()), SkillCache(source.skills)
    for name, agent in agents.items():
        for entry in agent.skills:
            if not is_name(entry) and parse_source(entry, Path("/")).location.startswith("/"):
                continue
            cached = next((cached for cached in cache.all() if library.is_named(cached, [entry])), None)
            if cached is None or not cached.is_whole():
                fix = "Add it, or let a real run fetch it. A folder, written ./NAME, needs neither."
                raise Invalid.at(f"agents.{name}.skills", f"{source.root} has no copy of {entry}.", hint=fix)
            shutil.copytree(cached.path, target.skills / cached.path.relative_to(source.skills), dirs_exist_ok=True)


def _with_dummy_keys(words: Iterable[str]) -> Iterator[str]:
    """Replaces the secrets in these words.

    A secret follows a name that says so, as in `--token X` and `?key=X`, or is a URL's password.
    """
    for before, word in pairwise(("", *words)):
        named = {before: word} if before.startswith("-") else {"": word}
        named |= dict(re.findall(r"([\w-]+)=([^&\s]+)", word))
        for secret in secrets_in({name.replace("-", "_"): value for name, value in named.items()}):
            word = word.replace(secret, DUMMY_KEY)
        yield word


def _without_none(tables: dict[str, Any]) -> dict[str, Any]:
    """Drops the keys whose value is None, which TOML cannot write."""
    kept = {key: value for key, value in tables.items() if value is not None}
    return {key: _without_none(value) if isinstance(value, dict) else value for key, value in kept.items()}
