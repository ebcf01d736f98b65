"""An AI tool that has no sandbox of its own. On Linux it runs whole in ours, with a private home."""

import sys
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.config.executable import own_command
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access
from multica_local.providers.base import Launch, LaunchRequest, Provider, ReopenRequest, Request
from multica_local.providers.launch import private_home, tool_logins, users_servers
from multica_local.providers.launch.our_sandbox import WrappedProvider, with_sandbox_files, wrapped
from multica_local.providers.launch.private_home import ToolFolder


class WrappedTool(WrappedProvider):
    # Only Linux can show a process another folder in place of the user's.
    sandboxed = sys.platform == "linux"
    key_variable: ClassVar[str | None] = None  # for a tool that has no other way to be signed in while confined

    @abstractmethod
    def folders(self, request: Request) -> Sequence[ToolFolder]:
        """Lists the folders in which the tool writes."""

    def check_login(self, request: LaunchRequest) -> None:
        """Raises `NeedsFull` if the tool would use a login that does not work confined."""
        if self.key_variable and not request.environment.get(self.key_variable):
            cause = f"The login of `{self.program}` refreshes itself, so a confined run cannot use it."
            raise tool_logins.NeedsFull(request.name, cause, f"set {self.key_variable}")

    def guarded_settings(self, request: LaunchRequest) -> Sequence[Path]:
        """Lists the project's settings that stay read-only. In place, the user's tool would obey a change at once."""
        return [] if request.place.is_ours else [*request.settings.present]

    def confined_variables(self, request: Request) -> Mapping[str, str]:
        return {}

    def with_users_servers(self, launch: Launch, request: LaunchRequest) -> Launch:
        """Has the MCP servers of the user's own settings start outside the sandbox."""
        for folder in self.folders(request):
            for name, key in folder.servers.items():
                launch = users_servers.with_file(launch, request, self.on_disk(request, folder.path / name), key)
        return launch

    def plain_reopen(self, session: ReopenRequest) -> Launch:
        """Plans the interactive launch as if there were no sandbox."""
        return Provider.reopen(self, session)

    async def check(self, request: LaunchRequest) -> None:
        await Provider.check(self, request)
        await super().check(request)
        if request.sandbox:
            self.check_login(request)

    async def launch(self, request: LaunchRequest) -> Launch:
        if request.sandbox is None:
            launch = await self.plain_launch(request)
            return replace(launch, removed=[*launch.removed, str(private_home.root_of(request.state))])
        request = replace(request, sandbox=request.sandbox.guarding(self.guarded_settings(request)))
        request, servers = users_servers.with_agents_servers(request, Path(request.temp_dir))
        launch = users_servers.with_scripts(replace(await self.plain_launch(request), mcp=request.mcp), servers)
        launch = self._with_private_home(wrapped(launch, request), request, request.resume)
        return self.with_users_servers(launch, request)

    def reopen(self, session: ReopenRequest) -> Launch:
        """Opens a confined run's session in the same sandbox, since the tool may start what that run wrote."""
        launch = self.plain_reopen(session)
        if not self.has_confined_session(session.state):
            return launch
        launch = replace(with_sandbox_files(launch, session), sandbox=session.sandbox)
        launch = self._with_private_home(launch, session, None)
        assert isinstance(launch.sandbox, Sandbox)
        argv = [*own_command(), "_in_terminal", *launch.sandbox.wrap_for_terminal(launch.argv)]
        return replace(launch, argv=argv, folders=[session.temp_dir, *launch.folders], sandbox=None)

    def has_confined_session(self, state: Path) -> bool:
        return private_home.root_of(state).exists()

    def on_disk(self, request: LaunchRequest, path: Path) -> Path:
        """Where we find a file that the tool finds at this path."""
        for folder in (
            private_home.folders_to_replace(self.folders(request), request.sandbox.rules) if request.sandbox else ()
        ):
            for name in filter(path.is_relative_to, (folder.path, folder.path.resolve())):
                return private_home.private_copy_of(folder.path, request.state) / path.relative_to(name)
        return path

    def _with_private_home(self, launch: Launch, request: Request, resume: str | None) -> Launch:
        sandbox = launch.sandbox
        assert isinstance(sandbox, Sandbox)
        folders = private_home.folders_to_replace(self.folders(request), sandbox.rules)
        root = private_home.root_of(request.state)
        spared = [*(folder.path.resolve() for folder in folders), Path(request.directory).resolve()]
        logins = (path.resolve() for path in tool_logins.of_any_program(users_home(request.environment)))
        closed = (path for path in logins if path not in sandbox.rules and sandbox.rules.access(path) is Access.READ)
        sandbox = sandbox.allowing(
            Access.HIDDEN, [path for path in closed if not any(map(path.is_relative_to, spared))]
        )
        if "XDG_CACHE_HOME" not in {*sandbox.variables, *request.agent.env}:  # a run that only reads has no caches
            variables = {**sandbox.variables, "XDG_CACHE_HOME": f"{request.temp_dir}/cache"}
            sandbox = replace(sandbox, variables=variables)
        sandbox = replace(sandbox, variables={**sandbox.variables, **self.confined_variables(request)})
        launch = replace(launch, folders=[*launch.folders, str(root)], sandbox=sandbox, has_private_home=True)
        for folder in folders:
            launch = private_home.with_private_folder(launch, folder, request.state, resume)
        assert isinstance(launch.sandbox, Sandbox)
        # The private folders show none of these, and the tool must be able to make its own in their place.
        replaced = [folder.path.resolve() for folder in folders]
        sessions = (path.resolve() for path in request.place.hidden if path.resolve().parent in replaced)
        return replace(launch, sandbox=replace(launch.sandbox, rules=launch.sandbox.rules.without(sessions)))


def folder_named(request: Request, variable: str, usual: str) -> Path:
    """The folder that a variable names, or else the usual one in the user's home."""
    home, named = users_home(request.environment), request.environment.get(variable)
    return Path(request.directory, home / named[2:] if named.startswith("~/") else named) if named else home / usual


def xdg_folders(request: Request, name: str) -> tuple[Path, Path, Path]:
    """A program's folders for settings, data and state."""
    return (
        folder_named(request, "XDG_CONFIG_HOME", ".config") / name,
        folder_named(request, "XDG_DATA_HOME", ".local/share") / name,
        folder_named(request, "XDG_STATE_HOME", ".local/state") / name,
    )
