"""The policy of a confined process."""

import os
import shlex
import shutil
import stat
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from multica_local.config.executable import own_command
from multica_local.process.sandbox import bubblewrap, landlock, seatbelt
from multica_local.process.sandbox.rules import Access, Rules, StandIns
from multica_local.process.spawn import Command

ENV = "/usr/bin/env"
SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin"
QUIET = "</dev/null >/dev/null 2>&1"
# These could make `env` or the back end load a file that a run wrote, so they are set only once inside.
LOADER_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT")


class Sandbox(Struct, frozen=True, kw_only=True):
    """What a confined process may touch. As a `Policy` it enforces that, and a tool's own sandbox can be told it."""

    rules: Rules
    variables: Mapping[str, str] = field(default_factory=dict)  # set inside
    unset: Sequence[str] = ()  # kept out
    outside_path: str  # the PATH for whatever starts outside: no confined run can have written in it
    stand_ins: StandIns = field(default_factory=dict)  # on Linux only
    lockable: Path | None = None  # a file in a read-only folder, beside which git must be able to make a lock
    folders: Sequence[Path] = ()  # to make first
    files: Mapping[Path, str] = field(default_factory=dict)  # to write first
    links: Sequence[Path] = ()  # in a writable folder, and not to be replaced; on Linux only
    own_processes: bool = True  # or else it sees those of its caller, which is then in an `OuterSandbox`

    def allowing(self, access: Access, paths: Iterable[str | Path]) -> "Sandbox":
        """This sandbox, with more paths that are writable, only readable, or hidden."""
        return replace(self, rules=self.rules.plus(access, paths))

    def guarding(self, paths: Iterable[Path]) -> "Sandbox":
        """This sandbox, unable to write these. It reveals nothing, even if one is a link to a hidden path."""
        real = (Path(os.path.realpath(path)) for path in paths)
        return self.allowing(Access.READ, [path for path in real if self.rules.access(path) is Access.WRITE])

    @property
    def back_end(self) -> str | None:
        """The program that enforces it, if that is installed."""
        return seatbelt.PROGRAM if sys.platform == "darwin" else shutil.which("bwrap", path=self.outside_path)

    @property
    def with_variables(self) -> list[str]:
        """The words that give a command the sandbox's variables, and nothing more of it."""
        unset = (word for name in self.unset for word in ("-u", name))
        seen_as = {str(ours): theirs for theirs, ours in self.stand_ins.items() if sys.platform != "darwin"}
        seen_as.pop(self.variables.get("TMPDIR", ""), None)  # a tool outside finds that only by its real path
        return [ENV, *unset, *(f"{name}={seen_as.get(value, value)}" for name, value in self.variables.items())]

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """The command line that runs this one inside, for a tool to start: a hook, an MCP server, a shell.

        It keeps its caller's directory. With no `argv`, it is a prefix for any. Each start has a /tmp of its own, and
        sees only its own processes, which may outlive it. Whoever starts it must not let a run choose its variables.
        """
        if sys.platform == "darwin":
            rules = self.rules.plus(Access.WRITE, [f"{self.lockable}.lock"] if self.lockable else [])
            return [*self.with_variables, *seatbelt.prefix(rules, self.variables.get("TMPDIR")), *argv]
        coming = {Path(os.path.realpath(path)) for path in (*self.folders, *self.files)}
        arguments = bubblewrap.arguments(self.rules, self.stand_ins, self.lockable, coming, self.own_processes)
        return _in_bubblewrap(self.back_end, self.with_variables[1:], arguments, argv)

    def wrap_for_terminal(self, argv: Sequence[str]) -> list[str]:
        """Like `wrap`, but the keys that interrupt reach the command alone. `terminal.become` must start it."""
        return [ENV, "--ignore-signal=INT,QUIT", *self.wrap([ENV, "--default-signal=INT,QUIT,PIPE,XFSZ", *argv])]

    def confine(self, command: Command) -> Command:
        environment = dict(command.environment or {})
        loader = [f"{name}={environment.pop(name)}" for name in LOADER_VARIABLES if name in environment]
        argv = self.wrap([ENV, *loader, *command.argv] if loader else command.argv)
        argv = [*_pinning(self.back_end, self.links, 1), *argv] if self.links else argv
        return Command(argv, command.directory, environment, landlock.abstract_socket_guard())


class OuterSandbox(Struct, frozen=True):
    """The policy, on Linux, of a tool that keeps the user's rights to files, and starts each command in a sandbox.

    Those commands see each other's processes and abstract sockets, and none but the run's.
    """

    back_end: str | None
    rules: Rules = field(default_factory=Rules)  # the few that bind the tool too
    stand_ins: StandIns = field(default_factory=dict)
    lockable: Path | None = None
    links: Sequence[Path] = ()

    def wrap(self, argv: Sequence[str]) -> list[str]:
        arguments = bubblewrap.outer_arguments(self.rules, self.stand_ins, self.lockable)
        return _in_bubblewrap(self.back_end, [], arguments, argv)

    def confine(self, command: Command) -> Command:
        argv = [*(_pinning(self.back_end, self.links, 2) if self.links else ()), *self.wrap(command.argv)]
        return command._replace(argv=argv, restrict=landlock.abstract_socket_guard())


def _pinning(program: str | None, links: Sequence[Path], depth: int) -> list[str]:
    """The words before a sandbox that pin these links. They then drop the right to mount, which bubblewrap refuses.

    A limit on namespaces or an AppArmor profile may forbid that. So they first try it, around `depth` nested sandboxes.
    """
    setpriv = shutil.which("setpriv", path=SYSTEM_PATH)
    if not (program and setpriv) or os.stat(program).st_mode & stat.S_ISUID:  # such a bubblewrap grants no right
        return []
    pin = shlex.join([ENV, "-i", *own_command(), "_pin_links", *map(str, links)])  # no variable may lead to a module
    namespace = [program, "--unshare-user", "--cap-add", "CAP_SYS_ADMIN", "--dev-bind", "/", "/", "--"]
    dropping = [setpriv, "--inh-caps=-sys_admin", "--ambient-caps=-sys_admin"]
    outer = [program, *bubblewrap.outer_arguments(Rules(), {}, None), "--"] * (depth - 1)
    trial = [*namespace, *dropping, *outer, program, *bubblewrap.SYSTEM, "--", "/bin/sh", "-c", ":"]
    pinning = [*namespace, "/bin/sh", "-c", f'{pin} {QUIET}; exec {shlex.join(dropping)} "$@"', "sh"]
    script = f'{shlex.join(trial)} {QUIET} && exec {ENV} --ignore-signal=TERM {shlex.join(pinning)} "$@"; exec "$@"'
    return ["/bin/sh", "-c", script, "sh"]


def _in_bubblewrap(program: str | None, changes: Sequence[str], arguments: list[str], argv: Sequence[str]) -> list[str]:
    # SIGTERM to the group must reach the command, and not end bubblewrap while the command cleans up.
    outer = [ENV, "--ignore-signal=TERM", *changes, program or "/usr/bin/bwrap"]
    inner = [ENV, "--default-signal=TERM", "/bin/sh", "-c", 'exec "$@"', "sh"]
    return [*outer, *arguments, "--", *inner, *argv]
