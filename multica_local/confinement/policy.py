"""The one policy: what a confined run or command may write, what stays read-only within that, and what is hidden."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from multica_local.config.environment import users_home
from multica_local.config.home import Home
from multica_local.config.schema import Project
from multica_local.confinement import caches, logins
from multica_local.git.environment import settings_variables
from multica_local.git.layout import Layout, layout_of
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access, Rules

TOOL_SETTINGS = (".claude", ".codex", ".mcp.json")  # a later run, or the user's own tool, obeys these
UNSIGNED = {"commit.gpgSign": "false", "tag.gpgSign": "false"}  # a signature would need a hidden key
NO_UPKEEP = {"gc.auto": "0", "maintenance.auto": "false"}  # it would rewrite the user's refs and packs


class Place(NamedTuple):
    """Where confined work happens."""

    home: Home
    config_path: Path
    directory: str
    scratch: str  # its private TMPDIR
    origin: str | None = None  # the user's directory, if the work is in it or in a worktree that stands in for it
    project: Project | None = None
    written: Sequence[str] = ()  # the folders that confined work has been able to write before

    @property
    def repository(self) -> Layout | None:
        """The checkout that the work is in. One that lies around our home is no part of the work in there."""
        found = layout_of(Path(os.path.realpath(self.directory)))
        return None if found and self.is_ours and not found.top.is_relative_to(self.home.root) else found

    @property
    def is_ours(self) -> bool:
        return Path(os.path.realpath(self.directory)).is_relative_to(self.home.root)


def sandbox_for(
    place: Place,
    environment: Mapping[str, str],
    *,
    read_only: bool = False,
    kept: Collection[str] = (),
    needed: Sequence[str | Path] = (),
) -> Sandbox:
    """Works out the sandbox of a run or a command.

    `kept` names the variables that the user gave it on purpose. `needed` is what it reads from outside: its program,
    its skills.
    """
    directory, repository = Path(os.path.realpath(place.directory)), place.repository
    users, cache = users_home(environment), caches.folder_of(place.home, place.origin or place.directory)
    opened = _opened(place, place.project.readable) if place.project else []
    granted = _opened(place, place.project.writable) if place.project else []
    meant = {name: value for name, value in environment.items() if name not in kept}
    mixed = [found for found in logins.mixed_settings(users, environment) if not _within(found[1], opened + granted)]
    secret = [*logins.paths(users, meant), *(file for _, file, _ in mixed)]

    rules = Rules().plus(Access.READ, _parts_of_tmp([*_in_use(place, environment), *needed]))
    rules = rules.plus(Access.HIDDEN, [place.home.root, *_hideable(secret, directory, opened + granted)])
    rules = rules.plus(Access.READ, (path for path in needed if place.home.root in Path(path).parents))
    rules = rules.plus(Access.READ, [repository.top if repository else directory, *opened, *granted])
    rules = rules.plus(Access.WRITE, [place.scratch])
    variables = settings_variables(UNSIGNED | NO_UPKEEP, environment) | {"TMPDIR": place.scratch}
    if not read_only:
        rules = rules.plus(Access.WRITE, [directory, cache, *granted])
        rules = _with_git(rules, repository, place.is_ours) if repository else rules
        guarded = [place.config_path, *filter(os.path.exists, (directory / name for name in TOOL_SETTINGS))]
        rules = rules.plus(Access.READ, (path for path in guarded if _access(rules, path) is Access.WRITE))
        variables |= {name: value for name, value in caches.variables(cache).items() if name not in kept}
    copies = {variable: Path(place.scratch, f".{variable.lower()}") for variable, _, _ in mixed}
    return Sandbox(
        rules=rules,
        variables=variables | {variable: str(copy) for variable, copy in copies.items()},
        unset=logins.variables(meant),
        outside_path=path_without(environment, [*place.written, *rules.paths(Access.WRITE)]),
        folders=[] if read_only else [cache],
        files={copies[variable]: text for variable, _, text in mixed},
    )


def path_without(environment: Mapping[str, str], written: Sequence[str | Path]) -> str:
    """The PATH, less each entry that is relative or is in one of these folders, where a run could put a program."""
    folders = tuple(os.path.join(folder, "") for folder in written)
    entries = filter(os.path.isabs, environment.get("PATH", os.defpath).split(os.pathsep))
    safe = (e for e in entries if not any(f"{path}/".startswith(folders) for path in (e, os.path.realpath(e))))
    return os.pathsep.join(safe) or os.devnull  # an empty PATH would mean the current directory


def _with_git(rules: Rules, repository: Layout, in_our_worktree: bool) -> Rules:
    """Opens what a commit writes. In a worktree of ours, that is neither the user's refs nor their index."""
    common, own = repository.common, repository.own
    if in_our_worktree and own != common:
        rules = rules.plus(Access.WRITE, [common / "objects", *filter(Path.exists, [common / "lfs"])])
        guarded = [common / "objects/info", common / "objects/pack", *repository.users_state()]
    else:
        rules = rules.plus(Access.WRITE, [common])
        guarded = [*filter(Path.exists, [common / "worktrees"])]  # git would prune those whose folders are hidden
    return rules.plus(Access.READ, [*guarded, *repository.controls()]).plus(Access.WRITE, [own])


def _opened(place: Place, paths: Iterable[str]) -> list[Path]:
    """The real paths of a project's key, less any that leads out of the project: a run could have made that link."""
    root = [place.project.path] if place.project else []
    inside = [path for path in paths if any(Path(os.path.normpath(path)).is_relative_to(folder) for folder in root)]
    return [Path(os.path.realpath(path)) for path in paths if path not in inside or _within(path, root)]


def _hideable(paths: Iterable[Path], directory: Path, opened: Sequence[Path]) -> Iterator[Path]:
    """Leaves out what the project opens by name, and what is part of the work, as in a repository of dotfiles."""
    for path in (Path(os.path.realpath(path)) for path in paths if os.path.exists(path)):
        if not (path in opened or path.is_relative_to(directory) or directory.is_relative_to(path)):
            yield path


def _in_use(place: Place, environment: Mapping[str, str]) -> list[str | Path]:
    ours = [sys.executable, sys.prefix, __file__]
    programs = environment.get("PATH", "").split(os.pathsep)
    return [place.directory, place.origin or "", place.home.root, users_home(environment), *programs, *ours]


def _parts_of_tmp(paths: Iterable[str | Path]) -> set[Path]:
    """The entries of /tmp that hold any of these. A process has a /tmp of its own, in which they must still show."""
    parts = (Path(path).parts for path in paths if os.fspath(path).startswith("/tmp/"))
    return {Path(*found[:3]) for found in parts if len(found) > 2}


def _access(rules: Rules, path: Path) -> Access:
    return rules.access(Path(os.path.realpath(path)))


def _within(path: str | Path, folders: Iterable[str | Path]) -> bool:
    return any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)) for folder in folders)
