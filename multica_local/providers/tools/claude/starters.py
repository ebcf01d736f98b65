"""The shell scripts through which Claude Code starts a run's commands, hooks and MCP servers."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from multica_local.config.executable import own_command
from multica_local.confinement.hook_failures import UNCONFINED
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed
from multica_local.process.sandbox import bubblewrap
from multica_local.providers.base import Launch, Request
from multica_local.providers.launch import users_servers
from multica_local.providers.launch.users_hooks import noting_failures

SHELLS = ("bash", "zsh")  # the only ones that Claude Code takes, and it knows them by name


class Starters:
    def __init__(self, folder: Path, directory: Path, environment: Mapping[str, str], safe_path: str | None) -> None:
        """`safe_path` is the PATH in which no run has written."""
        self.folder, self._directory, self._environment = folder, shlex.quote(str(directory)), environment
        named = (environment.get(name, "") for name in ("CLAUDE_CODE_SHELL", "SHELL"))
        wanted = [name for name in named if any(shell in os.path.basename(name) for shell in SHELLS)]
        found = (shutil.which(name, path=safe_path or environment.get("PATH")) for name in (*wanted, *SHELLS))
        self._shell = next(filter(None, found), "/bin/bash")
        self.for_project = str(folder / "confined")  # starts a hook or a server of the project's
        self.for_user = str(folder / "confined-hook")  # starts a hook or a language server of the user's

    def with_prefix(self, launch: Launch, copy: Path, for_servers: Sequence[str], hooks: Sequence[str]) -> Launch:
        """Adds the script that Claude Code puts before every command line.

        It starts hooks and servers in the copy, the user's too, and calls that the project. This takes them back.
        `for_servers` are the lines that it then runs for a server, and `hooks` are those of the user's settings.
        """
        if " -" in str(self.folder):
            fault = f"Claude Code cannot start a program in {self.folder}, since it splits the path at ` -`."
            raise RunFailed(Reason.MISSING_CONFIG, f"{fault} Move multica-local's home to a path without that.")
        theirs = self._environment.get("CLAUDE_CODE_SHELL_PREFIX", "")
        program, dash, options = theirs.rpartition(" -")
        users = shlex.quote(program) + dash + options if program else shlex.quote(theirs)
        prefix, quoted = str(self.folder / "prefix"), shlex.quote(str(copy))
        runs = f'{users} "$1"' if theirs else '"$shell" -c "$1"'
        for_hooks = users if theirs else shlex.join(hook_shell())
        script = _script(
            f"export CLAUDE_PROJECT_DIR={self._directory} MULTICA_SETTINGS={quoted}",
            f"shell={shlex.quote(self._shell)}",
            f"if [ . -ef {quoted} ]; then cd {self._directory} || exit; shell=/bin/sh",
            *(['if [ -z "$CLAUDE_PID" ]; then', *for_servers, "fi"] if for_servers else []),  # only a hook has that
            *([self._hook_line(for_hooks, hooks)] if self.for_user in launch.programs else []),
            "fi",
            f"exec {runs}",
        )
        return _with(launch, {prefix: script}, CLAUDE_CODE_SHELL_PREFIX=prefix)

    def _hook_line(self, shell: str, hooks: Sequence[str]) -> str:
        """Gives the line that sends a hook of the user's into the sandbox. The project's enter it by themselves.

        The mark counts only on one of these lines, since a plugin or a skill may be a stranger's, or a run's work.
        """
        marked = (shlex.quote(line) for line in hooks if line.endswith(UNCONFINED))
        as_it_is = "|".join([f"{shlex.quote(shlex.quote(self.for_project))}*", *marked])
        confined = f'exec {shlex.quote(self.for_user)} {shell} "$1"'
        return f'[ -z "$CLAUDE_PID" ] || case "$1" in {as_it_is}) ;; *) {confined};; esac'

    def server_lines(self, request: Request) -> list[str]:
        """Gives the lines that start a server of the user's apart from the run's files, or else in the sandbox."""
        apart, folders = users_servers.variables_apart(request), users_servers.run_folders(request)
        dropped = [name for name in request.environment if name not in apart and name.isidentifier()]
        changed = {name: it for name, it in apart.items() if it != request.environment.get(name) and name != "PATH"}
        starter, is_apart = shlex.quote(self.for_project), shlex.join([*own_command(), "_is_apart"])
        return [
            f"cd {shlex.quote(users_servers.empty_folder(request))} || exit",
            "go_apart() {",
            shlex.join(["unset", "OLDPWD", *dropped]),
            *(shlex.join(["export", f"{name}={value}"]) for name, value in changed.items() if name.isidentifier()),
            "}",
            f'case "$1" in {starter}*|{shlex.quote(starter)}*) ;; *)',  # one of the project's enters it by itself
            f'(go_apart; exec {is_apart} "$1" {self._directory} {shlex.join(folders)} </dev/null) ||',
            f'    exec {starter} /bin/sh -c "$1"',
            "go_apart;; esac",
        ]

    def with_project(self, launch: Launch, words: Sequence[str], variables: Mapping[str, str], temp_dir: str) -> Launch:
        """Adds `for_project`, which puts these words before a command. The variables are set only after them."""
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items() if name.isidentifier()]
        starter = self._starter(words, temp_dir)
        return _with(launch, {self._inside: _script(*exports, 'exec "$@"'), self.for_project: starter})

    def with_users_hooks(self, launch: Launch, words: Sequence[str], temp_dir: str) -> Launch:
        """Adds `for_user`, which puts these words before a command."""
        return noting_failures(_with(launch, {self.for_user: self._starter(words, temp_dir)}), self.for_user)

    def _starter(self, words: Sequence[str], temp_dir: str) -> str:
        return _script(
            f"cd {self._directory} || exit",
            f"export CLAUDE_PROJECT_DIR={self._directory} CLAUDE_ENV_FILE={_hook_variables(temp_dir)}",
            *bubblewrap.script([*words, self._inside]),
        )

    def with_shell(self, launch: Launch, words: Sequence[str], first_on_path: Sequence[str], temp_dir: str) -> Launch:
        """Adds the shell for every call: the user's, with these words before it."""
        shell, before = str(self.folder / os.path.basename(self._shell)), str(self.folder / "before-each-call")
        # Claude Code reads this last, and outside the sandbox. So it is ours, and only names what hooks have written.
        loaded = [
            *map(shlex.quote, filter(None, [self._environment.get("CLAUDE_ENV_FILE")])),
            _hook_variables(temp_dir),
        ]
        lines = [f'export PATH={shlex.quote(os.pathsep.join(first_on_path))}:"$PATH"'] if first_on_path else []
        lines += [f"if [ -f {file} ]; then . {file}; fi" for file in loaded]
        programs = {shell: _script(*bubblewrap.script([*words, self._inside, self._shell])), before: "\n".join(lines)}
        return _with(launch, programs, CLAUDE_CODE_SHELL=shell, CLAUDE_ENV_FILE=before)

    @property
    def _inside(self) -> str:
        return str(self.folder / "inside")


def hook_shell() -> list[str]:
    """Gives the words that run a confined hook's line. Dash exits with 2 after a refused write, which means "block"."""
    is_dash = os.path.realpath("/bin/sh").endswith("dash") and os.path.exists("/bin/bash")
    return ["/bin/bash", "--posix", "--norc", "-c"] if is_dash else ["/bin/sh", "-c"]


def _hook_variables(temp_dir: str) -> str:
    return shlex.quote(os.path.join(temp_dir, ".hook-variables"))


def _with(launch: Launch, programs: Mapping[str, str], **env: str) -> Launch:
    return replace(launch, programs={**launch.programs, **programs}, env={**launch.env, **env})


def _script(*lines: str) -> str:
    return "\n".join(["#!/bin/sh", *lines, ""])
