"""Sorts the files of a worktree that no commit holds: by who wrote them, and by whether they exist elsewhere."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.git.checkout import Checkout, time_of
from multica_local.git.checkout_write import folders_above
from multica_local.git.index import touched
from multica_local.git.untracked_files import AS_MADE, GONE, Extras, is_cache


async def known_edits(checkout: Checkout, extras: Extras) -> list[str]:
    """Lists the files that no commit holds, less those that `copy`, `setup` or the check may have written.

    Call it after `save`.
    """
    found, top = await _uncommitted_files(checkout), checkout.repository.layout.top

    def is_edit(path: str) -> bool:  # a copy has its original's time
        return path not in extras or (extras[path] or time_of(top, path)) not in (AS_MADE, found[path])

    return await run_sync(lambda: sorted(filter(is_edit, found)))


async def only_copies(checkout: Checkout, extras: Extras) -> list[str]:
    """Lists the files that would be lost with the folder. Call it after `save`.

    What seems to be the output of `setup` or the check counts too, since a person may have written it meanwhile.
    """
    found, top = await _uncommitted_files(checkout), checkout.repository.layout.top

    def is_only_copy(path: str) -> bool:
        if path not in extras:
            return True
        if extras[path] is None:  # a copy has its original's time
            return time_of(top, path) != found[path]
        if extras[path] not in (AS_MADE, found[path]):
            return True
        return not (_is_only_a_pointer(checkout.folder / path) or _is_duplicate(checkout.folder / path, top / path))

    return await run_sync(lambda: sorted(filter(is_only_copy, found)))


async def in_the_way(checkout: Checkout, extras: Extras, tree: str) -> list[str]:
    """Lists the only copies that a checkout of this tree would overwrite."""
    changed = set(await (await checkout.git()).fields("diff-tree", "-r", "-z", "--name-only", "HEAD", tree))
    taken = changed | folders_above(changed)
    return [p for p in await only_copies(checkout, extras) if p in taken or not changed.isdisjoint(folders_above([p]))]


async def taken_for_output(checkout: Checkout, extras: Extras) -> list[str]:
    """Lists the files that git would commit, and that we take for the output of `setup` or the check."""
    if checkout.layout() is None or all(stamp is None for stamp in extras.values()):
        return []
    paths = await touched(await checkout.git())
    return sorted(path for path in paths if extras.get(path) in (AS_MADE, checkout.stamp(path)))


async def _uncommitted_files(checkout: Checkout) -> dict[str, int]:
    return {path: stamp for path, stamp in (await checkout.uncommitted()).items() if stamp != GONE}


def _is_only_a_pointer(file: Path) -> bool:
    """Tells whether it only points at a cache or at a submodule's data, and so holds nothing itself."""
    return file.name == ".git" or (file.is_symlink() and is_cache(file))


def _is_duplicate(file: Path, other: Path) -> bool:
    with suppress(OSError):
        if file.is_symlink():
            return os.readlink(file) == os.readlink(other)
        return not other.is_symlink() and filecmp.cmp(file, other, shallow=False)
    return False
