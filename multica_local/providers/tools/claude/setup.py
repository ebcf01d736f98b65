"""Starts Claude Code on a copy of the project's settings, for a run or for a takeover."""

import json
import os
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.environment import past_any_proxy
from multica_local.model.errors import quote
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import Launch, Request
from multica_local.providers.launch.json_settings import merged
from multica_local.providers.launch.users_servers import empty_folder
from multica_local.providers.tools.claude import direct_programs, user_settings
from multica_local.providers.tools.claude.project_copy import ProjectCopy
from multica_local.providers.tools.claude.starters import Starters
from multica_local.providers.tools.claude.user_settings import Settings, hook_lines, table

SERVERS_FILE = "mcp.json"  # in the launch's folder
# The user's settings would beat our variables, but not these.
PINNED = ("PATH", "CLAUDE_CODE_SHELL", "CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_ENV_FILE")


class Setup:
    def __init__(self, request: Request, folder: Path, args: Sequence[str] = ()) -> None:
        self._request = request
        self.folder, self.directory = Path(os.path.realpath(folder)), Path(request.directory).resolve()
        self.config = Path(os.path.realpath(user_settings.config_folder(request.environment)))
        self._args, self._agents = _apart_from_settings(args)
        self.users: Settings = merged(user_settings.read(self.config / "settings.json"), self._agents)
        # A variable in those settings beats the process's own.
        self.environment = {**request.environment, **{k: str(v) for k, v in table(self.users, "env").items()}}
        self.copy = ProjectCopy(request.settings, self.directory, self.folder / "project")
        safe_path = request.sandbox.outside_path if request.sandbox else None
        self.starters = Starters(self.folder / "bin", self.directory, self.environment, safe_path)

    @property
    def limits(self) -> Settings:
        """The user's settings, with the project's refusals and its `sandbox`, and the agent's last."""
        projects = {"permissions": self.copy.refusals, "sandbox": self.copy.sandbox}
        return reduce(merged, [projects, self._agents], self.users)

    def unconfined(self, launch: Launch) -> Launch:
        return self._finished(self.copy.add_to(launch, None, self.config), {}, [])

    def with_confined_project(self, launch: Launch, sandbox: Sandbox, temp_dir: str, ours: Settings) -> Launch:
        """Filters the copy, and puts its hooks and servers in the sandbox. `ours` beats all other settings."""
        sandbox = self.with_copy(sandbox)
        launch = self.starters.with_project(launch, sandbox.wrap([]), self.copy.variables, temp_dir)
        launch = replace(
            launch,
            folders=[*launch.folders, *map(str, dict.fromkeys(sandbox.folders)), empty_folder(self._request)],
            files={**{str(path): text for path, text in sandbox.files.items()}, **launch.files},
        )
        launch = self.copy.add_to(launch, self.starters.for_project, self.config)
        return self._finished(launch, ours, self.starters.server_lines(self._request))

    def with_copy(self, sandbox: Sandbox) -> Sandbox:
        """The sandbox, able to read the copy and the scripts."""
        ours = [self.copy.folder, self.starters.folder]
        return replace(sandbox.allowing(Access.READ, ours), folders=[*sandbox.folders, *ours])

    def _finished(self, launch: Launch, ours: Settings, for_servers: Sequence[str]) -> Launch:
        hooks = [*hook_lines(self.users), *hook_lines(ours)]
        launch = self.starters.with_prefix(launch, self.copy.folder, for_servers, hooks)
        pinned = {name: value for name, value in launch.env.items() if name in PINNED}
        pinned |= past_any_proxy({**self.environment, **self.copy.variables})
        ours = merged({"env": pinned, "permissions": self.copy.refusals}, ours)
        starter = self.starters.for_user
        agents = direct_programs.started_by(starter, self._agents) if starter in launch.programs else self._agents
        return replace(launch, argv=[*launch.argv, *self._args, "--settings", json.dumps(merged(agents, ours))])


def _apart_from_settings(args: Sequence[str]) -> tuple[list[str], Settings]:
    """Takes `--settings` out of the agent's `args`. Claude Code reads only the last, so they must join ours."""
    kept, settings, words = [], Settings(), iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--settings":
            settings = merged(settings, _parse(value if equals else next(words, "")))
        else:
            kept.append(word)
    return kept, settings


def _parse(text: str) -> Settings:
    try:
        return {**json.loads(text)}
    except (TypeError, ValueError):
        raise RunFailed(
            Reason.MISSING_CONFIG,
            f"`--settings` in the agent's `args` is {quote(text)}, which cannot be merged with ours. "
            "Give a JSON object there, or move the settings to ~/.claude/settings.json.",
        ) from None
