"""Where a directory's repository keeps its data."""

from pathlib import Path
from typing import NamedTuple


class Layout(NamedTuple):
    top: Path  # of the checkout
    own: Path  # holds its index and HEAD
    common: Path  # holds objects, refs, hooks and config; differs from `own` in a linked worktree

    def controls(self) -> list[Path]:
        """What can make git run a program, or look for its settings elsewhere."""
        modules = [config.parent for config in _module_configs(self.common)]
        paths = [folder / name for folder in (self.common, *modules) for name in ("hooks", "config")]
        for folder in (self.common, *sorted(self.common.glob("worktrees/*"))):
            paths += [folder / "config.worktree", folder / "commondir"]
        if self.own != self.top / ".git":
            paths.append(self.top / ".git")
        return paths


def layout_of(directory: Path) -> Layout | None:
    """Git itself follows any pointer. A run can write one, so this follows only those that are confirmed."""
    top = next((folder for folder in (directory, *directory.parents) if (folder / ".git").exists()), None)
    if top is None:
        return None
    entry = top / ".git"
    own = _target(entry) or entry.resolve()
    if _target(own / "gitdir") == entry and own.parent.name == "worktrees":
        return Layout(top, own, own.parent.parent)
    is_submodule = any(own.is_relative_to(outer / ".git/modules") for outer in top.parents)
    return Layout(top, own, own) if own == entry or is_submodule else None


def _target(pointer: Path) -> Path | None:
    if not pointer.is_file():
        return None
    named = pointer.read_text(errors="surrogateescape").removeprefix("gitdir: ").rstrip("\r\n\0")
    return (pointer.parent / named).resolve()


def _module_configs(git_dir: Path) -> list[Path]:
    return sorted(
        head.with_name("config")
        for head in git_dir.glob("modules/**/HEAD")
        if head.with_name("config").is_file()
    )
