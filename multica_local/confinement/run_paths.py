"""Tells whether a command line names a run's files, and so may run what the run wrote. It stays light, for a script."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from multica_local.config.real_paths import leads_through


def names_run_path(argv: Iterable[str], directory: str, folders: Sequence[str]) -> bool:
    """Whether a word is a relative path that exists in the run's directory, or any path into these real folders."""
    for word in _words(argv):
        path = Path(os.path.expanduser(word))
        if not path.is_absolute():
            # A bare name, such as `run` or `docker`, is a folder of the project only by chance.
            if ("/" in word or "." in word) and os.path.lexists(Path(directory, path)):
                return True
        elif set(word).isdisjoint(":,\0") and leads_through(path, folders):  # a container's mount is no path
            return True
    return False


def exit_unless_apart(line: str, directory: str, *folders: str) -> None:
    """Fails if a shell's line names a run's files."""
    sys.exit(names_run_path([os.path.expandvars(line)], directory, folders))


def _words(argv: Iterable[str]) -> Iterator[str]:
    """Gives each argument, an option's value, and the words of one that is a shell's line."""
    for argument in argv:
        yield argument
        yield argument.partition("=")[2]
        with suppress(ValueError):
            if len(inner := shlex.split(argument)) > 1:
                yield from _words(word.rstrip(";") for word in inner if word != argument)
