"""Looks at the files that an autopilot's globs match. It blocks, so it runs in a thread."""

import hashlib
import os
import stat
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from multica_local.config.environment import settings_folder
from multica_local.git.layout import layout_of
from multica_local.model.globs import Globs
from multica_local.store.watched_files import Seen

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MOST_ENTRIES = 200_000
TEMPORARY_FILES = [
    "*~",
    ".*.sw[a-p]",
    ".*.swx",
    "4913",
    ".#*",
    "#*#",
    "*.tmp",
    "*.tmp.*",
    "*___jb_*___",
    ".goutputstream-*",
    "*.kate-swp",
    "*.crswap",
    ".~lock.*",
    "~$*",
    ".DS_Store",
    "._*",
    "*.crdownload",
    "*.part",
    "*.partial",
]
Ignores = Sequence[tuple[str, "GitIgnoreSpec"]]
"""Each file's rules, outermost first, with the folder that they are relative to."""


class Tree(NamedTuple):
    folders: Mapping[str, Ignores]  # absolute: those that must be watched, with the rules that hold in each
    stamps: dict[str, str]  # by relative path
    problem: str | None = None


def scan(root: str, globs: Globs, home: str) -> Tree:
    folders, stamps = {}, {}
    pending: list[tuple[tuple[str, ...], Ignores]] = [((), _outer_ignores(root))]
    while pending:
        parts, ignores = pending.pop()
        folder = os.path.join(root, *parts)
        try:
            entries = [entry for entry in os.scandir(folder) if _is_text(entry.name)]
        except OSError:
            continue
        if any(entry.name == ".gitignore" for entry in entries):
            ignores = [*ignores, *_rules(Path(folder, ".gitignore"), folder)]
        folders[folder] = ignores
        for entry in entries:
            path = (*parts, entry.name)
            if entry.is_dir(follow_symlinks=False):
                if is_entered(globs, path, entry.path, ignores, home):
                    pending.append((path, ignores))
            elif is_wanted(globs, path) and (stamp := stamp_of(entry.path)):
                stamps["/".join(path)] = stamp
        if len(folders) + len(stamps) > MOST_ENTRIES:
            return Tree({}, {}, f"Its globs cover over {MOST_ENTRIES:,} files and folders. Narrow them.")
    return Tree(folders, stamps, _missing_base(root, globs, folders))


def is_entered(globs: Globs, path: Sequence[str], folder: str, ignores: Ignores, home: str) -> bool:
    """Whether a scan goes into a folder, given as its relative parts and in full, under its parent's rules."""
    if path[-1] == ".git" or folder == home or not globs.may_match_in(path):
        return False
    return globs.names(path) or not _is_ignored(folder, ignores)


def is_wanted(globs: Globs, path: Sequence[str]) -> bool:
    return globs.matches(path) and not any(fnmatchcase(path[-1], pattern) for pattern in (".git", *TEMPORARY_FILES))


def stamp_of(path: str) -> str | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return f"{found.st_ino} {found.st_size} {found.st_ctime_ns}" if stat.S_ISREG(found.st_mode) else None


def stamps_of(root: str, paths: Iterable[str]) -> dict[str, str | None]:
    return {path: stamp_of(os.path.join(root, path)) for path in paths}


def changed_at(stamp: str) -> float:
    return int(stamp.rpartition(" ")[2]) / 1e9


def read(root: str, stamps: Mapping[str, str]) -> dict[str, Seen]:
    """Hashes the files, leaving out any that has changed again since its stamp was taken."""
    seen = {}
    for path, stamp in stamps.items():
        full, digest = os.path.join(root, path), b""
        with suppress(OSError), open(os.open(full, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        if stamp_of(full) == stamp:
            seen[path] = Seen(stamp, digest)
    return seen


def _missing_base(root: str, globs: Globs, folders: Container[str]) -> str | None:
    for base in (os.path.normpath(os.path.join(root, base)) for base in ("", *globs.bases())):
        if base not in folders:
            cause = "is a link, or cannot be read" if os.path.isdir(base) else "does not exist"
            return f"The watched folder {base} {cause}. Watching goes on once that is mended."
    return None


def _outer_ignores(root: str) -> Ignores:
    repository = layout_of(Path(root))
    if repository is None:
        return []
    between = [folder for folder in reversed(Path(root).parents) if folder.is_relative_to(repository.top)]
    top = str(repository.top)
    files = [(settings_folder(os.environ) / "git/ignore", top), (repository.common / "info/exclude", top)]
    files += [(folder / ".gitignore", str(folder)) for folder in between]
    return [rules for file, folder in files for rules in _rules(file, folder)]


def _rules(file: Path, folder: str) -> Ignores:
    from pathspec import GitIgnoreSpec  # only a server with a watch loads it

    with suppress(OSError, ValueError):
        if file.is_file():
            return [(folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]
    return []


def _is_ignored(folder: str, ignores: Ignores) -> bool:
    """Tells whether a folder is ignored by its own name. A glob may have named an ignored one above it."""
    for base, rules in reversed(ignores):
        relative = folder[len(base) + 1 :]
        verdict = rules.check_file(f"{relative}/")
        above = rules.check_file(f"{os.path.dirname(relative)}/") if "/" in relative else None
        if verdict.include is not None and not (above and above.index == verdict.index):
            return verdict.include
    return False


def _is_text(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
