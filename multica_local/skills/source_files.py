"""Lists the files of a folder or a zip, within limits, before any is read."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from multica_local.model.errors import Invalid, quote

MAX_BYTES, MAX_FILES, MAX_DEPTH = 100 << 20, 10_000, 20
MAX_ZIP_INDEX = 4 << 20
IGNORED = re.compile(r"\.git|\.venv|\.copies|__pycache__|__MACOSX|\.DS_Store|\._.*|Thumbs\.db")
NARROW_IT = "Name the folder of the skill itself, or take out what it does not need."
ZIP_AGAIN = "Unpack it and name the folder, or zip the skill's folder again."
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


class File(NamedTuple):
    path: PurePosixPath
    executable: bool
    stamp: object  # changes when the content does
    open: Callable[[], IO[bytes]]
    refusal: Invalid | None = None  # for a link that is not followed, which cannot be opened


def _refused(path: PurePosixPath, problem: Invalid) -> File:
    def refuse() -> IO[bytes]:
        raise problem

    return File(path, False, None, refuse, problem)


class SizeLimit:
    def __init__(self, place: str) -> None:
        self._place, self._files, self._bytes = place, 0, 0

    def count(self, size: int, files: int = 1, depth: int = 0) -> None:
        self._files += files
        self._bytes += size
        if self._files > MAX_FILES:
            raise Invalid(f"{self._place} has over {MAX_FILES:,} files and folders.", hint=NARROW_IT)
        if self._bytes > MAX_BYTES:
            raise Invalid(f"{self._place} holds over {MAX_BYTES >> 20} MiB.", hint=NARROW_IT)
        if depth > MAX_DEPTH:
            raise Invalid(f"{self._place} has folders nested over {MAX_DEPTH} deep.", hint=NARROW_IT)


@contextmanager
def files_of(path: Path, place: str) -> Iterator[list[File]]:
    """Yields the files of a folder or a zip, which can be opened inside the block.

    `place` is the user's name for it.
    """
    if path.is_dir():
        root = path.resolve()
        yield list(_walk(root, [root], PurePosixPath(), SizeLimit(place), place))
    elif path.is_file():
        try:
            with _ZipReader(path, place) as file, zipfile.ZipFile(file, metadata_encoding="utf-8") as archive:
                yield list(_members(archive, SizeLimit(place), place))
        except ZIP_FAULTS as error:
            raise Invalid(f"{place} is not a zip that can be read ({error}).", hint=ZIP_AGAIN) from None
    else:
        raise Invalid(
            f"There is no folder or zip at {place}.", hint="Check the path; a URL starts with https:// or git@."
        )


def _walk(root: Path, trail: list[Path], shown: PurePosixPath, size_limit: SizeLimit, place: str) -> Iterator[File]:
    """Yields the files of the last folder in `trail`. A link that stays inside is read as what it points to."""
    for name in sorted(os.listdir(trail[-1])):
        if IGNORED.fullmatch(name):
            continue
        path, real = shown / name, trail[-1] / name
        if real.is_symlink():
            real = Path(os.path.realpath(real))
            if not real.is_relative_to(root) or _is_ignored(real.relative_to(root).parts):
                fix = "Put a copy in its place, or name a folder that holds both ends."
                size_limit.count(0)
                yield _refused(path, Invalid(f"{place}: {quote(str(path))} is a link that leads outside it.", hint=fix))
                continue
        if real.is_file():
            found = real.stat()
            size_limit.count(found.st_size)
            stamp = (found.st_ino, found.st_size, found.st_ctime_ns)
            yield File(path, bool(found.st_mode & stat.S_IXUSR), stamp, partial(io.FileIO, real))
            continue
        size_limit.count(0, depth=len(trail))
        if real.is_dir() and real not in trail:
            yield from _walk(root, [*trail, real], path, size_limit, place)


def _members(archive: zipfile.ZipFile, size_limit: SizeLimit, place: str) -> Iterator[File]:
    """Yields a zip's files. Reading one never gives more than the size that it declares."""
    for member in archive.infolist():
        name, mode = member.filename.replace("\\", "/"), member.external_attr >> 16
        path, is_folder = PurePosixPath(name), name.endswith("/")
        if fault := _fault(member, path):
            raise Invalid(
                f"{place}: {quote(member.filename)} {fault}.", hint="Zip the skill's folder again, without that."
            )
        if _is_ignored(path.parts) or not path.parts:
            continue
        size_limit.count(member.file_size, depth=len(path.parts) - (not is_folder))
        if stat.S_ISLNK(mode):
            yield _refused(path, Invalid(f"{place}: {quote(name)} is a link.", hint="Put a copy in its place."))
        elif not is_folder:
            yield File(path, bool(mode & stat.S_IXUSR), (member.CRC, member.file_size), partial(archive.open, member))


def _fault(member: zipfile.ZipInfo, path: PurePosixPath) -> str | None:
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:", str(path)):
        return "leads outside the skill's folder"
    if member.flag_bits & 1:
        return "needs a password"
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others unbounded
        return "has a compression other than deflate"
    return None


def _is_ignored(parts: tuple[str, ...]) -> bool:
    return any(IGNORED.fullmatch(part) for part in parts)


class _ZipReader(io.FileIO):
    """A zip's file that refuses too large an index, which zipfile would parse before we could count its entries."""

    def __init__(self, path: Path, place: str) -> None:
        super().__init__(path)
        self._place = place

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_ZIP_INDEX:
            raise Invalid(f"{self._place} lists too many files.", hint=NARROW_IT)
        return super().read(size)
