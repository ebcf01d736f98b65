"""Starts a process under a policy. Every process of ours, git included, starts here. It stays light, for the CLI."""

import os
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

PIPE, DEVNULL = subprocess.PIPE, subprocess.DEVNULL
Process = subprocess.Popen[bytes]
Execute = Callable[[Sequence[str]], Awaitable[tuple[int, str]]]
"""Runs a short command in its owner's directory and environment. Gives the exit code, and all that was printed."""


class Command(NamedTuple):
    """A program to start. By default it has our own directory and environment."""

    argv: Sequence[str]
    directory: str | os.PathLike[str] | None = None
    environment: Mapping[str, str] | None = None
    restrict: Callable[[], None] | None = None  # a policy's: the child calls it before the program starts


class Policy(Protocol):
    """What a process may touch."""

    def confine(self, command: Command) -> Command:
        """The command that runs this one within the policy."""


class Unconfined:
    """The policy of a process that has all the user's rights, or that confines itself."""

    def confine(self, command: Command) -> Command:
        return command


UNCONFINED = Unconfined()


class Finished(NamedTuple):
    code: int
    output: bytes
    errors: str


def spawn(command: Command, policy: Policy, **options: Any) -> Process:
    """Starts the command. The options are `Popen`'s."""
    argv, directory, environment, restrict = policy.confine(command)
    if restrict:
        steps = [step for step in (options.get("preexec_fn"), restrict) if step]
        options["preexec_fn"] = lambda: [step() for step in steps]
    return subprocess.Popen(argv, cwd=directory, env=environment, **options)


def run_blocking(command: Command, policy: Policy) -> Finished:
    """Runs the command to its end with no input. It is for a caller with no event loop to hold up."""
    with spawn(command, policy, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process:
        output, errors = process.communicate()
    return Finished(process.returncode, output, errors.decode(errors="replace"))
