"""Copies a checkout's index, reads it, and replaces it."""

import errno
import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.to_thread import run_sync

from multica_local.git import stamps
from multica_local.git.command import Git
from multica_local.git.layout import Layout
from multica_local.git.scratch_repository import Entry

MOST_NAMED = 200  # beyond this, git is quicker with every file than with a list of them
COPIED_AT_ONCE = 1 << 17  # a thread would cost more than the copy
LISTED = re.compile(r"(\d+) (\w+) \d\t([^\0]*)\0.*\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+).*\n")


class Indexed(NamedTuple):
    entry: Entry
    size: int  # these two are as git last saw the file on the disk
    modified_ns: int


class Edits:
    """The tracked files that differ from a copy of an index. Git looks for them once, however many ask."""

    def __init__(self, git: Git, copy: Path, scope: str) -> None:
        self._git, self._copy, self._scope = git, copy, scope
        self._lock = anyio.Lock()
        self._paths: list[str] | None = None
        self.began_ns = 0  # by the file system's clock

    async def paths(self) -> list[str]:
        async with self._lock:
            if self._paths is None:
                found = self._copy.stat()
                os.utime(self._copy, ns=(found.st_atime_ns, found.st_mtime_ns))  # only to learn the time
                self.began_ns = self._copy.stat().st_ctime_ns
                self._paths = await self._git.fields("ls-files", "-z", "--modified", "--", self._scope)
            return self._paths

    def hold_for(self, other: Path) -> bool:
        """Tells whether they are also all the edits against this other copy."""
        with suppress(OSError):
            is_no_older = self._copy.stat().st_mtime_ns >= other.stat().st_mtime_ns
            return self._scope == "." and is_no_older and self._copy.read_bytes() == other.read_bytes()
        return False


async def touched(git: Git, edits: Edits | None = None) -> list[str]:
    """Lists the files that differ from the index, or are missing from it."""
    return (await survey(git, ".", edits))[0]


def trust_untouched(top: Path, copy: Path, touched_paths: Iterable[str], searched_ns: int) -> None:
    """Dates a copy of the index to when `touched` began to compare it with the files.

    Git reads each file that is as new as the index, again and again, since an edit in that second may have left its
    time the same. This ends that, unless a touched file is such an edit: git would then no longer see it.
    """
    own = copy.stat()
    second = own.st_mtime_ns // 10**9
    for _, _, modified, changed in stamps.of_paths(str(top), touched_paths).values():
        if min(modified, changed) // 10**9 <= second <= modified // 10**9:
            return
    os.utime(copy, ns=(own.st_atime_ns, searched_ns))


async def survey(git: Git, scope: str, edits: Edits | None = None) -> tuple[list[str], list[str]]:
    """Lists the touched files, and the untracked repositories. `git status` would start a git in each submodule."""
    kinds = ["--others"] if edits else ["--modified", "--others"]
    listed = await git.fields("ls-files", "-z", *kinds, "--exclude-standard", "--", scope)
    paths = dict.fromkeys([*listed, *(await edits.paths() if edits else ())])
    return [path for path in paths if not path.endswith("/")], [path for path in paths if path.endswith("/")]


async def tracked(git: Git) -> tuple[list[str], list[str]]:
    """Lists all tracked files, and those that git does not look at: sparse, skip-worktree and assume-unchanged ones."""
    listed = await git.fields("ls-files", "-z", "-v")
    return [line[2:] for line in listed], [line[2:] for line in listed if line[0] not in "HM"]


async def untracked(git: Git) -> list[str]:
    """Lists the files that git neither tracks nor ignores. A repository is named whole, with a slash."""
    return await git.fields("ls-files", "-z", "--others", "--exclude-standard")


def pathspecs(paths: Collection[str]) -> list[str]:
    """Names these paths to git, or names none if it would be quicker with every file."""
    return [f":(literal){path}" for path in paths] if len(paths) <= MOST_NAMED else []


async def entries(git: Git, paths: Collection[str] | None = None) -> dict[str, Indexed]:
    """Reads the index's entries for these paths, or all of them."""
    if paths is not None and not paths:
        return {}
    named = pathspecs(paths or ())
    listing = os.fsdecode(await git.run("ls-files", "-z", "--stage", "--debug", "--", *named))

    def parse() -> dict[str, Indexed]:
        wanted = None if paths is None else set(paths)
        found = (line for line in LISTED.finditer(listing) if wanted is None or line[3] in wanted)
        return {ln[3]: Indexed(Entry(ln[1], ln[2]), int(ln[6]), int(ln[4]) * 10**9 + int(ln[5])) for ln in found}

    return parse() if named else await run_sync(parse)


async def copy_index(layout: Layout, folder: Path) -> None:
    """Copies the index with its modification time, by which git tells which files' times it cannot trust."""
    for source in (layout.own / "index", *layout.own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            if (found := source.stat()).st_size > COPIED_AT_ONCE:
                await run_sync(shutil.copyfile, source, folder / source.name)
            else:
                shutil.copyfile(source, folder / source.name)
            os.utime(folder / source.name, ns=(found.st_atime_ns, found.st_mtime_ns))


def replace_index(source: Path, target: Path) -> None:
    """Replaces an index. It gives way to git's lock but takes none, which a crash or a full disk would leave behind."""
    draft, lock = target.with_suffix(".multica"), target.with_suffix(".lock")
    draft.unlink(missing_ok=True)
    with open(source, "rb") as original, open(draft, "xb") as copy:
        shutil.copyfileobj(original, copy)
    shutil.copystat(source, draft)
    if os.path.lexists(lock):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(lock))
    draft.replace(target)
