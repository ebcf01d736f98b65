"""The one policy: what a confined run or command may write, what stays read-only within that, and what is hidden."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from multica_local.config.environment import users_home
from multica_local.config.home import Home
from multica_local.config.real_paths import leads_through, real_folder
from multica_local.config.schema import Project
from multica_local.confinement import caches, logins
from multica_local.git.environment import settings_variables
from multica_local.git.layout import Layout, layout_of
from multica_local.model.errors import Conflict
from multica_local.process.sandbox.policy import Sandbox
from multica_local.process.sandbox.rules import Access, Rules
from multica_local.process.temporary import temporary_root

# In place, the user's own tool would obey a change to these at once. In a worktree a merge must be able to bring one.
GUARDED_IN_PLACE = (".claude", ".codex", ".mcp.json")
UNSIGNED = {"commit.gpgSign": "false", "tag.gpgSign": "false"}  # a signature would need a hidden key
PART_OF_RUN = re.compile(r"(/run/(user/\d+/|(?!user/))[^/.][^/]*)/")
NO_UPKEEP = {"gc.auto": "0", "maintenance.auto": "false"}  # it would rewrite the user's refs and packs


class CannotConfine(Conflict):
    """Work needs a sandbox, and cannot be given one."""


class Place(NamedTuple):
    """Where confined work happens."""

    home: Home
    config_path: Path
    directory: str
    temp_dir: str  # its private TMPDIR
    origin: str | None = None  # the user's directory, if the work is in it or in a worktree that stands in for it
    project: Project | None = None
    written: Sequence[str] = ()  # the folders that confined work has been able to write before
    cache_key: str | None = None  # a path that names its caches, if they are not to be the project's
    hidden: Sequence[Path] = ()  # where the answer to an eval's case is. Nothing opens these

    @property
    def repository(self) -> Layout | None:
        """The checkout that the work is in. One that lies around our home is no part of the work in there."""
        found = layout_of(Path(os.path.realpath(self.directory)))
        if found is None or not (found.common / "HEAD").is_file():
            return None
        return None if self.is_ours and not found.top.is_relative_to(self.home.work.resolve()) else found

    @property
    def is_ours(self) -> bool:
        return Path(self.directory).is_relative_to(self.home.work)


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
    if place.is_ours and _is_linked(Path(place.directory), place.home.work):
        raise CannotConfine(f"{place.directory} is reached through a link.", hint="Put a folder in the link's place.")
    readable, writable = (_opened(place, key) for key in ("readable", "writable"))
    inherited = {name: value for name, value in environment.items() if name not in kept}
    users, opened = users_home(environment), [*readable, *writable]
    mixed = [found for found in logins.mixed_settings(users, environment) if found[1].resolve() not in opened]
    secret = [*logins.paths(users, inherited), *(file for _, file, _ in mixed)]
    copies = {variable: Path(place.temp_dir, f".{variable.lower()}") for variable, _, _ in mixed}

    rules = Rules().plus(Access.READ, parts_of_tmp([*_in_use(place, environment), *needed]))
    rules = rules.plus(Access.READ, _programs_in_run(environment))
    rules = rules.plus(Access.HIDDEN, [place.home.root, temporary_root(), *_hideable(secret, directory)])
    ours = (path for path in map(Path, needed) if place.home.root in path.parents)
    rules = rules.plus(Access.READ, (path for path in ours if not _is_linked(path, place.home.work)))
    rules = rules.plus(Access.READ, [repository.top if repository else directory, *opened])
    sandbox = Sandbox(
        rules=rules.plus(Access.WRITE, [place.temp_dir]),
        variables=settings_variables(UNSIGNED | NO_UPKEEP, environment)
        | {"TMPDIR": place.temp_dir, **{variable: str(copy) for variable, copy in copies.items()}},
        unset=logins.variables(inherited),
        outside_path=path_without(environment, [*place.written, *([] if read_only else [directory, *writable])]),
        files={copies[variable]: text for variable, _, text in mixed},
    )
    if not read_only:
        sandbox = _with_caches(_with_work(sandbox, place, writable), place, environment, kept)
    return _without_answers(_with_logins_covered(sandbox, place, environment, opened), place)


def _without_answers(sandbox: Sandbox, place: Place) -> Sandbox:
    """Hides `place.hidden`, and closes all that was opened in there but our own folders."""
    if not place.hidden:
        return sandbox

    def is_ours(path: Path) -> bool:
        return path.is_relative_to(place.home.root) or path.is_relative_to(place.temp_dir)

    hidden = [path for path in map(Path.resolve, place.hidden) if path.exists() and not is_ours(path)]
    inside = (path for path in sandbox.rules if any(map(path.is_relative_to, hidden)) and not is_ours(path))
    return replace(sandbox, rules=sandbox.rules.without(inside).plus(Access.HIDDEN, hidden))


def _with_logins_covered(
    sandbox: Sandbox, place: Place, environment: Mapping[str, str], opened: Sequence[Path]
) -> Sandbox:
    """Shows a copy in place of each settings file that holds a login. Only Linux can."""
    repository = place.repository
    configs = (path for path in repository.controls() if path.name == "config") if repository else ()
    found = logins.covered_settings(users_home(environment), environment, configs)
    work = repository.top if repository else Path(os.path.realpath(place.directory))
    # One that is part of the work, as in a repository of dotfiles, would seem edited.
    apart = (
        file for file in found if not file.is_relative_to(work) or (repository and repository.common in file.parents)
    )
    files = [file for file in apart if file not in opened and sandbox.rules.access(file) is Access.READ]
    if not files or sys.platform == "darwin":
        return sandbox
    folder = Path(os.path.realpath(place.temp_dir), ".settings")
    copies = {file: folder / str(number) for number, file in enumerate(files)}
    return replace(
        sandbox.allowing(Access.READ, [folder]).allowing(Access.HIDDEN, files),
        stand_ins={**sandbox.stand_ins, **copies},
        folders=[*sandbox.folders, folder],
        files={**sandbox.files, **{copies[file]: found[file] for file in files}},
    )


def _with_work(sandbox: Sandbox, place: Place, granted: Sequence[Path]) -> Sandbox:
    """Opens the directory, git's data and the project's `writable`. Whatever is obeyed later stays read-only."""
    directory, repository = Path(os.path.realpath(place.directory)), place.repository
    work = repository.top if repository and place.is_ours else directory  # a merge may touch any file of a worktree
    rules = sandbox.rules.plus(Access.WRITE, [work, *granted])
    rules = _with_git(rules, repository, place.is_ours) if repository else rules
    settings = () if place.is_ours else (directory / name for name in GUARDED_IN_PLACE)
    # Git locks this file to delete any ref, even a worktree's own. Without the lock, a rebase never quite ends.
    is_shut = repository and rules.access(repository.common) is Access.READ
    lockable = repository.common / "packed-refs" if repository and is_shut else None
    sandbox = replace(sandbox, rules=rules, lockable=lockable, folders=[*filter(_can_be_made, granted)])
    return sandbox.guarding([place.config_path, *filter(os.path.exists, settings)])


def _with_caches(sandbox: Sandbox, place: Place, environment: Mapping[str, str], kept: Collection[str]) -> Sandbox:
    usual = place.project.path if place.project else place.origin or place.directory
    ours = caches.caches_for(place.home, place.cache_key or usual, environment)
    variables = {name: value for name, value in ours.variables.items() if name not in kept}
    # One that the project has opened is used as it is.
    closed = (theirs for theirs in ours.stand_ins if sandbox.rules.access(theirs.resolve()) is Access.READ)
    stand_ins = {theirs: ours.stand_ins[theirs] for theirs in closed if os.path.isdir(theirs) or _can_be_made(theirs)}
    return replace(
        sandbox.allowing(Access.WRITE, ours.roots),
        variables={**sandbox.variables, **variables},
        stand_ins=stand_ins,
        folders=[*ours.roots, *sandbox.folders, *stand_ins],
        files={**sandbox.files, **ours.files},
    )


def path_without(environment: Mapping[str, str], written: Sequence[str | Path]) -> str:
    """The PATH, less each entry that is relative or is in one of these folders, where a run could put a program."""
    entries = filter(os.path.isabs, environment.get("PATH", os.defpath).split(os.pathsep))
    safe = (entry for entry in entries if not leads_through(entry, written))
    return os.pathsep.join(safe) or os.devnull  # an empty PATH would mean the current directory


def _with_git(rules: Rules, repository: Layout, in_our_worktree: bool) -> Rules:
    """Opens what a commit writes. In a worktree of ours, that is neither the user's refs nor their index."""
    common, own = repository.common, repository.own
    if in_our_worktree and own != common:
        stores = (common / "objects", common / "lfs")
        rules = rules.plus(Access.WRITE, (path for path in stores if path.exists() and not path.is_symlink()))
        guarded = [common / "objects/info", common / "objects/pack", *repository.users_state()]
    else:
        rules = rules.plus(Access.WRITE, [common])
        guarded = [*filter(Path.exists, [common / "worktrees"])]  # git would prune those whose folders are hidden
    # One of these could be a link that a run made to something hidden.
    real = (Path(os.path.realpath(path)) for path in (*guarded, *repository.controls()))
    visible = [path for path in real if rules.access(path) is not Access.HIDDEN]
    return rules.plus(Access.READ, visible).plus(Access.WRITE, [own])


def _is_linked(path: Path, folder: Path) -> bool:
    """Whether a path in this folder leads through a link in there."""
    return any(part.is_symlink() for part in (path, *path.parents) if folder in part.parents)


def _opened(place: Place, key: str) -> list[Path]:
    """The real paths of a project's key, less any that leads out of a folder in which a run could have made a link."""
    if place.project is None:
        return []
    roots, found = [place.project.path, *place.project.writable], []
    for path in map(Path, map(os.path.normpath, getattr(place.project, key))):
        real = Path(real_folder(str(path)))
        if all(real.is_relative_to(real_folder(root)) for root in roots if Path(root) in path.parents):
            found.append(real)
    return found


def _hideable(paths: Iterable[Path], directory: Path) -> Iterator[Path]:
    """Leaves out what is part of the work, as in a repository of dotfiles, since it would seem deleted."""
    for path in (Path(os.path.realpath(path)) for path in paths if os.path.exists(path)):
        if not (path.is_relative_to(directory) or directory.is_relative_to(path)):
            yield path


def _can_be_made(folder: Path) -> bool:
    return not os.path.lexists(folder) and os.access(next(filter(os.path.lexists, folder.parents)), os.W_OK)


def _in_use(place: Place, environment: Mapping[str, str]) -> list[str | Path]:
    ours = [sys.executable, sys.prefix, __file__]
    programs = environment.get("PATH", "").split(os.pathsep)
    return [place.directory, place.origin or "", place.home.root, users_home(environment), *programs, *ours]


def _programs_in_run(environment: Mapping[str, str]) -> list[str]:
    """The entries of /run, or of the user's folder there, that hold a part of PATH, as fnm's does for Node."""
    found = (PART_OF_RUN.match(entry) for entry in environment.get("PATH", "").split(os.pathsep))
    return [part[1] for part in found if part and not os.path.islink(part[1])]


def parts_of_tmp(paths: Iterable[str | Path]) -> set[Path]:
    """The entries of /tmp that hold any of these. A process has a /tmp of its own, in which they must still show."""
    parts = (Path(path).parts for path in paths if os.fspath(path).startswith("/tmp/"))
    return {Path(*found[:3]) for found in parts if len(found) > 2}
