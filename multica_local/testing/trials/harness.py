"""Sets a trial up: its repositories, its copy of the configuration, and who plays each agent."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import field
from msgspec.structs import replace

from multica_local.config.environment import agent_environment
from multica_local.config.home import Home
from multica_local.config.load import resolve_name
from multica_local.config.schema import Agent, Config
from multica_local.model.enums import Permissions, ProviderName
from multica_local.model.errors import Invalid, quote
from multica_local.model.eval_mining import Finding
from multica_local.model.records import RunFailed
from multica_local.model.script import Step, check_script, runs_of
from multica_local.model.validation import Schema
from multica_local.providers.registry import locate, provider_of
from multica_local.skills.cache import SkillCache
from multica_local.skills.library import Library
from multica_local.testing.clock import moved_clock
from multica_local.testing.servers import MovedServer
from multica_local.testing.temp_environment import inside, make_temp_environment, write_files
from multica_local.testing.tool_configs import has_tool_config
from multica_local.testing.trials.agent_model import AgentModel
from multica_local.testing.trials.isolation import Isolation, copy_skills
from multica_local.testing.trials.script_driver import ScriptDriver
from multica_local.work.permissions import confinement
from multica_local.work.settings import Settings

# A Monday. A watch compares the engine's time with the files' own, so it must not be in the past.
START = datetime(2046, 1, 1, 9, tzinfo=ZoneInfo("UTC"))


class Setup(Schema, frozen=True, omit_defaults=True):
    alone: str | None = None  # the one agent to keep, without squads or autopilots
    files_from: str | None = None
    own_commands: tuple[Literal["when", "setup", "check", "command"], ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, tuple[Step | tuple[Step, ...], ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for script in self.scripts.values():
            check_script(script)
            for path in (step.write for steps in runs_of(script) for step in steps if step.write is not None):
                if os.path.normpath(path).startswith(("/", "~", "../../")):
                    raise ValueError(f"a script writes {quote(path)}, outside the test. Give a path in the repository.")


class Harness:
    """Sets up and holds the parts of a trial. All that it starts ends with `stack`."""

    def __init__(self, stack: ExitStack, config: Path, setup: Setup, real_tools: bool, home: Home) -> None:
        settings = Settings(config.absolute(), {"PATH": os.environ.get("PATH", os.defpath)}, {})
        self.config = _only(settings.config, setup.alone)
        self.scripts = {self.agent_name(name, "scripts"): script for name, script in setup.scripts.items()}
        if len(self.scripts) < len(setup.scripts):
            raise Invalid.at("scripts", "two names are spellings of one agent.", hint="Give it one script.")
        self.projects = list(self.config.projects) or ["repository"]
        self.models: dict[str, AgentModel] = {}
        self.mined: dict[Path, list[Finding]] = {}  # by suite, from its last mining
        self.unscripted: set[str] = set()  # the agents that need no script from the trial
        self.divergence: str | None = None  # why the stand-ins have gone another way than the tools would
        self.temp_env = stack.enter_context(make_temp_environment())
        self.clock = stack.enter_context(moved_clock(self._start(real_tools)))
        self.server = MovedServer(self.temp_env.home, self.temp_env.environ, self.clock)
        self.driver = ScriptDriver(self.config.agents, self.scripts, self.clock)
        self._stack, self._setup, self._real_tools = stack, setup, real_tools
        self._isolation = Isolation(self.config, self.temp_env, setup.own_commands)
        self.left_out = self._isolation.left_out
        self.left_out += (omission.text for omission in settings.omissions)
        self._port = stack.enter_context(self.driver.serving_steps())
        self.agents = {name: self._isolated_agent(name, agent) for name, agent in self.config.agents.items()}
        self._confine_fallbacks()
        self.server.configure(**self._isolation.tables(self.agents))
        copy_skills(self.agents, home, self.server.home)
        self._fill_repositories()

    def agent_name(self, typed: str, place: str) -> str:
        return resolve_name(place, self.config.agent_name, typed)

    def file(self, typed: str, folder: Path | None = None) -> Path:
        """Resolves a path that a scenario names.

        `PROJECT:PATH` is in that project. A bare path is in `folder`, or else the first project.
        """
        project, colon, path = typed.partition(":")
        if colon and "/" not in project:
            name = resolve_name(f"{quote(typed)}, read as PROJECT:PATH", self.config.project_name, project)
            return inside(self.temp_env.project(name), path)
        return inside(folder or self.temp_env.project(self.projects[0]), typed)

    def prompt_of(self, task_id: str) -> str:
        """Returns the task's prompt, which is empty if it has not launched its tool."""
        return str(self.server.request("GET", f"tasks/{task_id}/launch")[1].get("prompt", "")).strip()

    def prompts_of(self, task_id: str) -> list[str]:
        """Returns all of the task's prompts. The engine keeps only the first, and not those that ask for a repair."""
        return [self.prompt_of(task_id), *(script_run.prompt for script_run in self.driver.launches_of(task_id)[1:])]

    def skills_of(self, agent: str) -> list[str]:
        """Lists the agent's skills, which are known once it has run."""
        entries, folder = self.agents[agent].skills, self.server.home.skills
        library = Library(folder, self.clock)
        its_own = (cached for cached in SkillCache(folder).all() if library.is_named(cached, entries))
        return [name for cached in its_own for name in cached.manifest.descriptions]

    def _start(self, real_tools: bool) -> datetime:
        """The next Monday if the real Claude Code is told of a window: it ignores one that resets over a year ahead."""
        for name, script in self.scripts.items() if real_tools else ():
            is_claude = self.config.agents[name].provider is ProviderName.CLAUDE
            if is_claude and any(step.window for steps in runs_of(script) for step in steps):
                today = datetime.now(UTC).date()
                return datetime.combine(today + timedelta(7 - today.weekday()), START.timetz())
        return START

    def _isolated_agent(self, name: str, agent: Agent) -> Agent:
        if name not in self.scripts:
            if provider_of(agent.provider).runs_as_it_is and "command" in self._setup.own_commands:
                self.unscripted.add(name)
                return self._isolation.own_program(name)
        elif fault := provider_of(agent.provider).missing_sandbox(name, agent):
            raise Invalid(f"agents.{name} could not start. {fault}", f"agents.{name}.permissions")
        elif self._real_tools and has_tool_config(agent.provider):
            return self._real_tool(name)
        elif self._real_tools and agent.provider is not ProviderName.SCRIPTED:
            self.left_out.append(f"agents.{name} had the stand-in: {agent.provider} takes no scripted model.")
        return self._isolation.stand_in(name, self._port)

    def _confine_fallbacks(self) -> None:
        """Gives a stand-in its agent's permissions where it is the fallback of a confined tool."""
        confined = [agent for agent in self.agents.values() if confinement(agent) is not Permissions.FULL]
        for name in (name for agent in confined for name in agent.fallback):
            if confinement(self.agents[name]) is Permissions.FULL:
                self.agents[name] = replace(self.agents[name], permissions=confinement(self.config.agents[name]))
                confined.append(self.agents[name])

    def _real_tool(self, name: str) -> Agent:
        model = AgentModel(name, self.scripts[name], self.driver, self.temp_env.root, self.prompt_of)
        self.models[name] = self._stack.enter_context(model)
        agent = self._isolation.real_tool(name, model.url, self.scripts[name])
        try:
            locate(agent, agent_environment(agent, self.temp_env.environ), str(self.temp_env.root))
        except RunFailed as failure:
            raise Invalid.at(f"agents.{name}", failure) from None
        return agent

    def _fill_repositories(self) -> None:
        if self._setup.files_from:
            self.temp_env.copy_in(Path(self._setup.files_from), self.projects[0])
        write_files({self.file(path): text for path, text in self._setup.files.items()})
        for project in self.projects:
            self.temp_env.commit(project)


def _only(config: Config, alone: str | None) -> Config:
    if alone is None:
        return config
    name = resolve_name("alone", config.agent_name, alone)
    return replace(config, agents={name: replace(config.agents[name], fallback=())}, squads={}, autopilots={})
