"""The sizes, times and permissions of a checkout's files. They tell what changed where git does not look."""

import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice

from msgspec import Struct

from multica_local.git.scratch_repository import lstat_inside

FileStamp = tuple[int, int, int, int]
"""A file's mode, size, time of modification and time of change. A plain tuple, since there is one for each file."""

# How many files are stamped in the folders that hold nothing of git's: in one of them, and in all.
MOST_IN_A_FOLDER, MOST_IN_ALL = 2000, 20_000
MOST_SEARCHED = 200_000


class Inventory(Struct):
    stamps: dict[str, FileStamp] = {}  # a folder's path ends in a slash, and comes before what it holds
    unlisted: list[str] = []  # folders with too many files to stamp, or that cannot be read


def stamp_of(found: os.stat_result) -> FileStamp:
    return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def is_alike(one: FileStamp | None, other: FileStamp | None) -> bool:
    """Compares all but the time of change, which a backup or a new hard link moves too."""
    return one is not None and other is not None and one[:3] == other[:3]


def is_settled(stamp: FileStamp, at_ns: int) -> bool:
    """Tells whether a stamp that was taken at this time is old enough for any later write to change it."""
    tick = 20_000_000 if stamp[3] % 10**9 else 2 * 10**9
    return stamp[3] < at_ns - tick


def of_paths(top: str, paths: Iterable[str]) -> dict[str, FileStamp]:
    """Stamps the files among these paths, but none beyond a link. Each folder is looked at once."""

    @cache
    def is_folder(folder: str) -> bool:
        status = lstat_inside(top, folder[:-1])
        return bool(status and stat.S_ISDIR(status.st_mode))

    found = {}
    for path in paths:
        if not (folder := folder_of(path)) or is_folder(folder):
            try:
                status = os.lstat(f"{top}/{path}")
            except OSError:
                continue
            if not stat.S_ISDIR(status.st_mode):
                found[path] = stamp_of(status)
    return found


class Walk:
    """Takes a checkout's inventory in steps, so that it can begin before git has listed the untracked files."""

    def __init__(self, top: str, skipped: Collection[str]) -> None:
        self._top, self._skipped = top, skipped
        self._inventory = Inventory({"": stamp_of(os.stat(top))})
        self._unentered, self._entered = [""], list[str]()

    def enter_folders_of(self, known: Iterable[str]) -> None:
        """Stamps everything in the folders that hold these files."""
        folders, pending, self._unentered = {"", *folders_of(known)}, self._unentered, []
        while pending:
            if (folder := pending.pop()) in folders:
                self._entered.append(folder)
                pending += _stamp_children(self._top, folder, self._skipped, self._inventory.stamps)
            else:
                self._unentered.append(folder)

    def has_file_named(self, name: str) -> bool:
        """Tells whether one of the folders that hold known files has a file of this name."""
        return any(folder + name in self._inventory.stamps for folder in self._entered)

    def finish(self, known: Iterable[str]) -> Inventory:
        """Enters the folders of these files too, and then stamps the other folders within the limits."""
        self.enter_folders_of(known)
        room = MOST_IN_ALL
        for folder in sorted(self._unentered, key=lambda path: (path.count("/"), path)):
            most = max(0, min(MOST_IN_A_FOLDER, room))
            inside = dict(islice(_descendants(self._top, folder, self._skipped, most), most + 1))
            room -= len(inside)
            if len(inside) > most or not os.access(f"{self._top}/{folder}", os.R_OK | os.X_OK):
                self._inventory.unlisted.append(folder)
            else:
                self._inventory.stamps |= inside
        return self._inventory


def changed(top: str, inventory: Inventory, skipped: Collection[str]) -> dict[str, FileStamp | None]:
    """Gives the present stamp of each file that changed or went, and of each new entry of a stamped folder."""
    found: dict[str, FileStamp | None] = {}
    gone, unlisted = set[str](), set(inventory.unlisted)
    for path, before in inventory.stamps.items():
        now = None
        if not gone or folder_of(path) not in gone:
            try:
                now = stamp_of(os.lstat(f"{top}/{path.removesuffix('/') or '.'}"))
            except OSError:
                now = None
        if now == before:
            continue
        if not stat.S_ISDIR(before[0]):
            found[path] = now if now and not stat.S_ISDIR(now[0]) else None
        elif not now or not stat.S_ISDIR(now[0]):
            gone.add(path)
        elif path not in unlisted:
            _stamp_children(top, path, skipped, inside := dict[str, FileStamp]())
            found |= {name: stamp for name, stamp in inside.items() if name not in inventory.stamps}
    return found


def may_have_changed(top: str, folder: str, before: FileStamp, since_ns: int, skipped: Collection[str]) -> bool:
    """Tells whether an unlisted folder holds something newer than `since_ns`, or too much to search."""
    status = lstat_inside(top, folder[:-1])
    if not is_alike(before, status and stamp_of(status)):
        return True
    inside = enumerate(_descendants(top, folder, skipped, MOST_SEARCHED))
    return any(count >= MOST_SEARCHED or min(stamp[2:]) >= since_ns for count, (_, stamp) in inside)


def folder_of(path: str) -> str:
    """Gives the folder that a file or a folder is in, with its slash. The top is the empty string."""
    return path[: path.rfind("/", 0, -1) + 1]


def folders_of(paths: Iterable[str]) -> set[str]:
    """Gives every folder above these paths, but the top."""
    found: set[str] = set()
    for folder in {path[: path.rfind("/", 0, -1) + 1] for path in paths}:  # `folder_of`, without a call for each
        while folder and folder not in found:
            found.add(folder)
            folder = folder_of(folder)
    return found


def _stamp_children(
    top: str, folder: str, skipped: Collection[str], into: dict[str, FileStamp], most: int = sys.maxsize
) -> list[str]:
    """Stamps what a folder holds, until `into` has more than `most`. Lists the folders among them.

    A run in place waits while this goes over every file, so the loop calls nothing of ours.
    """
    folders, is_folder = list[str](), stat.S_ISDIR
    with suppress(OSError), _entries(f"{top}/{folder}") as entries:
        for entry in entries:
            if (name := entry.name) == ".git":
                continue
            try:
                found = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            path, mode = folder + name, found.st_mode
            if is_folder(mode):
                if (path := f"{path}/") in skipped:
                    continue
                folders.append(path)
            into[path] = mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if len(into) > most:
                break
    return folders


@contextmanager
def _entries(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Lists a folder by its descriptor, so that the system need not follow the whole path for each `stat`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with os.scandir(descriptor) as entries:
            yield entries
    finally:
        os.close(descriptor)


def _descendants(top: str, folder: str, skipped: Collection[str], most: int) -> Iterator[tuple[str, FileStamp]]:
    """Stamps all that is under a folder. What follows the first `most` and one more may have gaps."""
    pending = [folder]
    while pending:
        pending += _stamp_children(top, pending.pop(), skipped, inside := dict[str, FileStamp](), most)
        yield from inside.items()
