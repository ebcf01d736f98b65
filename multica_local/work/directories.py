"""Which directories an agent may be given, and the lock that each takes."""

import os
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from multica_local.config.home import Home
from multica_local.config.real_paths import real_folder
from multica_local.config.schema import Config, Project
from multica_local.git.layout import layout_of
from multica_local.model.errors import Invalid, quote
from multica_local.model.text import valid_utf8

OWN_FOLDER = "Choose a project's own folder."
SYSTEM_ROOTS = (
    "/ /Applications /Library /System /Users /Volumes /bin /boot /dev /etc /home /lib /lib64 /media /mnt /opt "
    "/private /proc /root /run /sbin /srv /sys /tmp /usr /usr/bin /usr/lib /usr/local /var /var/tmp"
)


def own_lock(home: Home, name: str) -> str:
    """The lock of a managed directory or a worktree."""
    return f"{_fixed_lock(str(home.work))}{name}/"


def project_of(config: Config, name: str | None, directory: str | None) -> Project | None:
    """The project that an issue names, or else the innermost that holds its directory, in the same repository."""
    if name in config.projects or directory is None:
        return config.projects.get(name or "")
    around = [project for project in config.projects.values() if depth_in(project, directory) is not None]
    return min(around, key=lambda project: depth_in(project, directory) or 0, default=None)


def lock_of(directory: str) -> str:
    """A directory's lock, in one spelling: links are resolved, and case is folded where the file system folds it."""
    parent = lock = "/"
    for name in filter(None, os.path.realpath(directory).split("/")):
        folded = name.casefold() if _is_same(parent + name, parent + name.swapcase()) else name
        lock += unicodedata.normalize("NFC", folded) + "/"
        parent += name + "/"
    return lock


def usable_directory(home: Home, environ: Mapping[str, str], typed: str) -> str:
    """The real path of a directory that an agent may be given."""
    user_home = environ.get("HOME") or os.path.expanduser("~")
    path = user_home + typed[1:] if typed == "~" or typed.startswith("~/") else typed
    if "\0" in path or not os.path.isabs(path):
        raise Invalid(f"The directory {quote(typed)} is not an absolute path.", hint="Start it with / or ~/.")
    if not os.path.isdir(path):
        cause = "is not a directory" if os.path.exists(path) else "does not exist"
        raise Invalid(f"{path[:500]} {cause}.", hint="Create the directory, or choose another.")
    lock = lock_of(path)
    if lock in _system_locks():
        raise Invalid(f"{path} is a system directory.", hint=OWN_FOLDER)
    if _fixed_lock(user_home).startswith(lock):
        raise Invalid(f"{path} is or holds your home directory.", hint=OWN_FOLDER)
    if lock in (_fixed_lock(str(home.root)), _fixed_lock(str(home.work))):
        raise Invalid(f"{path} holds multica-local's own data.", hint=OWN_FOLDER)
    if not os.access(path, os.R_OK | os.X_OK):
        raise Invalid(f"{path} cannot be read.", hint="Mend its permissions, or choose another directory.")
    real = real_folder(path)
    if valid_utf8(real) != real:
        raise Invalid(f"{path} leads to a name that is not UTF-8.", hint="Rename that folder.")
    return real


_fixed_lock = cache(lock_of)


@cache
def _system_locks() -> frozenset[str]:
    return frozenset(map(lock_of, SYSTEM_ROOTS.split()))


def _is_same(one: str, other: str) -> bool:
    try:
        return one != other and os.path.samestat(os.lstat(other), os.lstat(one))
    except OSError:
        return False


def depth_in(project: Project, directory: str) -> int | None:
    """How many folders down in the project a directory is. None if it is outside, or in another repository."""
    root = real_folder(project.path)
    if not Path(directory).is_relative_to(root):
        return None
    depth = len(Path(directory).relative_to(root).parts)
    return depth if not depth or checkout_around(directory) == checkout_around(root) else None


def checkout_around(directory: str) -> Path | None:
    layout = layout_of(Path(directory))
    return layout.top if layout else None
