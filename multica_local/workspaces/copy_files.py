"""Copies the files that `copy` and `.worktreeinclude` name into a worktree, as clones where the file system can."""

import ctypes
import errno
import fcntl
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from anyio.to_thread import run_sync

from multica_local.config.load import read_text
from multica_local.git.command import failure, joined, split
from multica_local.git.repository import Repository
from multica_local.model.globs import Globs, Parts

INCLUDE_FILE = ".worktreeinclude"
FICLONE = 0x40049409  # Linux's request to share a file's blocks
CLONE_NOFOLLOW = 1
FILES_A_BATCH, MOST_THREADS = 250, 4
NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL  # it follows no link, either

Batch = tuple[str, Sequence[os.DirEntry[str]]]  # a folder that is relative to the source, and some of its files


class _Listed:
    """Exact paths, which are asked about as globs are."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._files = {tuple(path.split("/")) for path in paths}
        self._folders = {file[:depth] for file in self._files for depth in range(1, len(file))}

    def matches(self, path: Parts) -> bool:
        return path in self._files

    def matches_all_in(self, folder: Parts) -> bool:
        return False

    def may_match_in(self, folder: Parts) -> bool:
        return folder in self._folders


def copy_files(globs: Sequence[str], source: Path, target: Path) -> list[str]:
    """Copies the matching files that the target lacks, and gives all that match there. A named folder comes whole."""
    return _copy(Globs(globs), source, target)


def has_include_file(repository: Repository) -> bool:
    return (repository.layout.top / INCLUDE_FILE).is_file()


async def copy_included(repository: Repository, worktree: Path, our_home: Path) -> list[str]:
    """Like `copy_files`, for the files that match the checkout's `.worktreeinclude` and that git ignores."""
    if not has_include_file(repository):
        return []
    git, top = repository.git, repository.layout.top
    read_text(top / INCLUDE_FILE)  # git would take any size, and find no pattern in UTF-16
    matches = await git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    ours = f"{os.path.relpath(our_home, top)}/"
    asked = joined(f"./{path}" for path in matches if not path.startswith(ours))  # so that a colon is no magic
    ignored = await git.attempt("check-ignore", "-z", "--stdin", "--no-index", stdin=asked)
    if ignored.code > 1:
        raise failure("git check-ignore", ignored)
    return await run_sync(_copy, _Listed([path[2:] for path in split(ignored.output)]), top, worktree)


def _copy(wanted: Globs | _Listed, source: Path, target: Path) -> list[str]:
    matches = list(_matching(wanted, str(source), str(target), ()))  # first: beside the copying, both would be slower
    batches = [
        (folder, files[start : start + FILES_A_BATCH])
        for folder, files in matches
        for start in range(0, len(files), FILES_A_BATCH)
    ]
    copier, threads = _Copier(str(target)), min(os.cpu_count() or 1, MOST_THREADS)
    share = len(batches) // threads + 1  # neighbours, so that no two threads wait for one part of the disk
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(copier.copy, (batches[start : start + share] for start in range(0, len(batches), share))))
    return [f"{target}/{folder}{file.name}" for folder, files in matches for file in files]


def _matching(wanted: Globs | _Listed, source: str, target: str, above: tuple[str, ...]) -> Iterator[Batch]:
    """Walks the source. It enters no folder that is a link or a file in the target, so nothing is written elsewhere."""
    folder, is_whole = "".join(f"{name}/" for name in above), wanted.matches_all_in(above)
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(os.path.join(target, *above)).st_mode):
            return
    try:
        entries = [entry for entry in os.scandir(f"{source}/{folder}") if entry.name != ".git"]
    except (PermissionError, FileNotFoundError):
        return
    files = [entry for entry in entries if entry.is_symlink() or entry.is_file()]
    if files := files if is_whole else [entry for entry in files if wanted.matches((*above, entry.name))]:
        yield folder, files
    for entry in entries:
        if entry.is_dir(follow_symlinks=False) and (is_whole or wanted.may_match_in((*above, entry.name))):
            yield from _matching(wanted, source, target, (*above, entry.name))


class _Copier:
    """Copies files with their modes and times. After one clone has failed, it tries no other."""

    def __init__(self, target: str) -> None:
        self._target, self._can_clone = target, True

    def copy(self, batches: Sequence[Batch]) -> None:
        for folder, files in batches:
            self._copy_batch(folder, files)

    def _copy_batch(self, folder: str, files: Sequence[os.DirEntry[str]]) -> None:
        os.makedirs(f"{self._target}/{folder}", exist_ok=True)
        for file in files:
            copy = f"{self._target}/{folder}{file.name}"
            try:
                if file.is_symlink():
                    os.symlink(os.readlink(file), copy)
                    found = file.stat(follow_symlinks=False)
                    os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)
                elif not self._cloned_by_name(file.path, copy):
                    self._copy_file(file.path, copy)
            except FileExistsError:
                pass

    def _copy_file(self, original: str, copy: str) -> None:
        reading = os.open(original, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            found = os.fstat(reading)
            writing = os.open(copy, NEW_FILE, 0o600)
            try:
                if found.st_size and not self._cloned(reading, writing):
                    _copy_bytes(reading, writing, found.st_size)
                os.fchmod(writing, stat.S_IMODE(found.st_mode))
                os.utime(writing, ns=(found.st_atime_ns, found.st_mtime_ns))
            finally:
                os.close(writing)
        finally:
            os.close(reading)

    def _cloned(self, reading: int, writing: int) -> bool:
        if sys.platform == "linux" and self._can_clone:
            with suppress(OSError):
                fcntl.ioctl(writing, FICLONE, reading)
                return True
            self._can_clone = False
        return False

    def _cloned_by_name(self, original: str, copy: str) -> bool:
        """Clones as macOS does, which keeps the mode and the times."""
        if sys.platform == "darwin" and self._can_clone:
            if _libc().clonefile(os.fsencode(original), os.fsencode(copy), CLONE_NOFOLLOW) == 0:
                return True
            self._can_clone = ctypes.get_errno() == errno.EEXIST
        return False


def _copy_bytes(reading: int, writing: int, left: int) -> None:
    while left > 0:
        if sys.platform == "linux":
            done = os.sendfile(writing, reading, None, left)
        else:
            done = os.write(writing, chunk := os.read(reading, 1 << 20))
            os.lseek(reading, done - len(chunk), os.SEEK_CUR)
        left = left - done if done else 0


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
