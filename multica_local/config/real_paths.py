"""Where a path really leads: the one spelling of a folder, and the folders that a path passes through."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path

LONGEST_PATH = 1024  # on macOS


def real_folder(path: str) -> str:
    """Resolves links, and on macOS gives each name the case and the accents that it has on the disk.

    There `~/code` opens `~/Code`, but git, file events and a process's working directory all say the latter.
    """
    real = os.path.realpath(path)
    if request := getattr(fcntl, "F_GETPATH", None):
        try:
            folder = os.open(real, os.O_RDONLY | os.O_DIRECTORY)
            try:
                real = os.fsdecode(fcntl.fcntl(folder, request, bytes(LONGEST_PATH)).partition(b"\0")[0])
            finally:
                os.close(folder)
        except OSError:
            parent, name = os.path.split(real)
            real = os.path.join(real_folder(parent), name) if name else real
    return real


def leads_through(path: str | Path, folders: Iterable[str | Path]) -> bool:
    """Whether an absolute path leads into one of these real folders, even if a link there leads out again."""
    prefixes = tuple(os.path.join(folder, "") for folder in folders)
    return bool(prefixes) and any(step.startswith(prefixes) for step in real_steps(path))


def real_steps(path: str | Path) -> list[str]:
    """The real paths of a path and of each folder above it, each with a closing slash.

    Neither the path nor its real path is enough: a folder may be reached through a link, and a link may lead out of it.
    """
    return [os.path.join(os.path.realpath(step), "") for step in (Path(path), *Path(path).parents)]
