"""Proves that a folder in `work/` is still the worktree that we made there, and deletes one that is."""

import os
import re
from pathlib import Path

from multica_local.config.home import Home
from multica_local.git.layout import Layout, target_of
from multica_local.model.errors import Conflict
from multica_local.model.workspaces import Worktree
from multica_local.process.temporary import remove_folder


def is_replaced(folder: Path) -> bool:
    """Whether a link or another worktree stands in its place.

    Git names a worktree's data after its first folder, and adds a number if that name is taken.
    """
    if folder.is_symlink():
        return True
    own = target_of(folder / ".git")
    if own is None or own.parent.name != "worktrees" or own.name == folder.name or not (own / "HEAD").is_file():
        return False
    is_on_its_own_branch = f"refs/heads/multica/{own.name}/".encode() in (own / "HEAD").read_bytes()
    return is_on_its_own_branch or not re.fullmatch(rf"{re.escape(folder.name)}\d+", own.name)


def refuse_if_replaced(home: Home, worktree: Worktree) -> None:
    if is_replaced(folder := home.work / worktree.folder):
        raise Conflict(
            f"{folder} is no longer the worktree of {worktree.issue_id}: it is {_describe_replacement(folder)}.",
            hint=f"Move that away. The worktree is then made again from {worktree.branch}.",
        )


def forget_replaced(folder: Path) -> str:
    """Gives up a folder that was replaced, and returns the news. Only a link is removed, and never what it leads to."""
    message = f"{folder} had been replaced by {_describe_replacement(folder)}, whose files stay as they are."
    if folder.is_symlink():
        folder.unlink()
    return message


async def delete(folder: Path, repository: Layout | None) -> None:
    """Deletes a worktree and git's data on it. It is renamed first, so that a half cannot pass for the whole."""
    assert not is_replaced(folder)
    aside = folder.with_name(f".removing-{folder.name}")
    if folder.exists():
        await _delete_tree(aside)
        folder.rename(aside)
    for path in (*(repository.data_of(folder) if repository else ()), aside):
        await _delete_tree(path)


async def _delete_tree(path: Path) -> None:
    await remove_folder(str(path))
    if os.path.lexists(path):
        raise Conflict(f"Some files in {path} cannot be deleted.", hint="Delete them as their owner.")


def _describe_replacement(folder: Path) -> str:
    return f"a link to {os.readlink(folder)}" if folder.is_symlink() else "another worktree"
