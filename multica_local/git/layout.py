"""Where a directory's repository keeps its data."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple


class Layout(NamedTuple):
    top: Path  # of the checkout
    own: Path  # holds its index and HEAD
    common: Path  # holds objects, refs, hooks and config; differs from `own` in a linked worktree

    def id_length(self) -> int:
        return 64 if self._is_set(rb"objectformat\s*=\s*sha256") else 40

    def data_of(self, worktree: Path) -> list[Path]:
        """Finds the folders that git keeps about a linked worktree, even once the worktree is gone."""
        entry = worktree.resolve() / ".git"
        return [path.parent for path in self.common.glob("worktrees/*/gitdir") if target_of(path) == entry]

    def users_state(self) -> list[Path]:
        """Lists the refs and the main checkout's own data.

        A linked worktree with a detached HEAD commits without them.
        """
        names = ("HEAD", "index", "refs", "packed-refs", "reftable", "logs", "info", "modules")
        return [path for name in names if (path := self.common / name).exists()]

    def controls(self) -> list[Path]:
        """Lists the paths that can make git run a program, or look for its settings elsewhere."""
        repositories = [self.common, *_repositories_under(self.common / "modules")]
        worktrees = [self.common, *sorted(self.common.glob("worktrees/*"))]
        pointers = [folder / name for folder in worktrees for name in ("config.worktree", "commondir", "gitdir")]
        obeyed = ["config.worktree"] if self._is_set(rb"worktreeconfig") else []  # even if it is not there yet
        return [
            *(folder / name for folder in repositories for name in ("hooks", "config")),
            *(path for path in (*pointers, self.top / ".git") if path.is_file() or path.name in obeyed),
        ]

    def has_submodules(self) -> bool:
        return (self.own / "modules").is_dir() and not (self.own / "modules").is_symlink()

    def copy_submodules(self, target: Path) -> None:
        """Copies the submodules' data, so that it can be fetched once this checkout is gone. No link is followed."""
        shutil.copytree(self.own / "modules", target, ignore=links_among)
        for config in filter(Path.is_file, (folder / "config" for folder in _repositories_under(target))):
            config.write_bytes(re.sub(rb"(?m)^\s*worktree\s*=.*\n", b"", config.read_bytes()))

    def _is_set(self, setting: bytes) -> bool:
        config = self.common / "config"
        return config.is_file() and bool(re.search(rb"(?im)^\s*" + setting, config.read_bytes()))


CONFIRMED: set[Layout] = set()
"""The checkouts that only git could vouch for. `pointers.find_layout` adds them."""


def top_of(directory: Path) -> Path | None:
    """Finds the nearest folder with a `.git`, whatever that points at."""
    return next((folder for folder in (directory, *directory.parents) if _is_checkout(folder)), None)


def layout_of(directory: Path) -> Layout | None:
    """Finds the checkout that a directory is in.

    Git follows any `.git` pointer. But a run can write one, so here the other end must confirm it.
    This starts no process.
    """
    top = top_of(directory)
    if top is None:
        return None
    entry = top / ".git"
    own = target_of(entry) or entry.resolve()
    if own.parent.name == "worktrees" and target_of(own / "gitdir") == entry:
        return Layout(top, own, own.parent.parent)
    is_submodule = any(own.is_relative_to(outer / ".git/modules") for outer in top.parents)
    if own == entry or is_submodule:
        return Layout(top, own, own)
    return next((layout for layout in tuple(CONFIRMED) if (layout.top, layout.own) == (top, own)), None)


def layout_at(top: str | Path) -> Layout | None:
    """Gives the checkout whose top is this folder, or None if it is gone, whatever repository lies around it."""
    found = layout_of(Path(top))
    return found if found and found.top == Path(top) else None


def _is_checkout(folder: Path) -> bool:
    return (folder / ".git/HEAD").is_file() or (folder / ".git").is_file()


def target_of(pointer: Path) -> Path | None:
    if not pointer.is_file():
        return None
    try:
        named = pointer.read_text(errors="surrogateescape").removeprefix("gitdir: ").rstrip("\r\n")
    except FileNotFoundError:  # its worktree is being removed
        return None
    return None if "\0" in named else (pointer.parent / named).resolve()


def _repositories_under(folder: Path) -> Iterator[Path]:
    for child in sorted(folder.glob("*/")):
        if (child / "HEAD").is_file():
            yield child
            yield from _repositories_under(child / "modules")
        elif not child.is_symlink():
            yield from _repositories_under(child)


def links_among(folder: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if os.path.islink(f"{folder}/{name}")]
