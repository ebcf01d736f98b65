"""Asks git about a checkout whose `.git` points at data that does not point back, as `--separate-git-dir` leaves it."""

import os
import re
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.git.command import Git
from multica_local.git.layout import CONFIRMED, Layout, layout_of, top_of
from multica_local.git.scratch_repository import lstat_inside
from multica_local.model.errors import Conflict

SEEN = re.compile(r"([^\0]*)\0  ctime: (\d+):.*\n.*\n.*ino: (\d+)\n.*\n.*\n")


async def find_layout(git: Git, directory: Path) -> Layout | None:
    """Finds the checkout that a directory is in, and has `layout_of` know it from then on.

    An ordinary one needs no git. A run can write a pointer to another repository, so the index there must have seen a
    file that is here.
    """
    layout, top = layout_of(directory), top_of(directory)
    if layout or top is None:
        return layout
    git = git.at(top)
    places = await git.line("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    layout = Layout(*(Path(place).resolve() for place in places.rsplit("\n", 2)))
    is_whole = layout.top == top and layout.common in (layout.own, *(layout.own.parents[1:2]))
    if not (is_whole and await _knows_these_files(git, layout)):
        raise Conflict(
            f"{top / '.git'} points at {layout.own}, and nothing there shows that it belongs to this folder.",
            hint=f"If it does, run `git status` in {top}.",
        )
    CONFIRMED.add(layout)
    return layout


async def _knows_these_files(git: Git, layout: Layout) -> bool:
    """Looks for a file with the inode and time of change that the index has. No program can choose those."""
    listing = os.fsdecode(await git.run("ls-files", "-z", "--debug"))
    if not listing:
        return layout.own.name != ".git" and not await git.run("for-each-ref", "--count=1")

    def is_here(seen: re.Match[str]) -> bool:
        found = lstat_inside(str(layout.top), seen[1])
        return bool(found and (int(found.st_ctime), found.st_ino % 2**32) == (int(seen[2]), int(seen[3])))

    return await run_sync(lambda: any(map(is_here, SEEN.finditer(listing))))
