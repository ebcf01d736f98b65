"""Writes a file whole or not at all, and says what to do when that fails."""

import errno
import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT = ".multica-local-draft-"
FREE_SPACE = "The disk is full. Free some space, for example with `multica-local gc`, and try again."
MAKE_WRITABLE = "Make it writable, or choose another place."


def replace_file(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty draft, which replaces `path` when the block ends.

    A reader, or a power cut, finds the old content or the new, and never a part.
    """
    _remove_dead_drafts(path.parent)
    draft = Path(f"{own_drafts(path.parent)}{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            yield draft
            if path.exists():
                draft.chmod(path.stat().st_mode)
            flush_to_disk(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def flush_to_disk(descriptor: int, data_only: bool = False) -> None:
    """Returns once the file would outlast a power cut. With `data_only`, its times and mode need not."""
    if request := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, request)  # on macOS fsync leaves the data in the drive's cache
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
            os.fsync(descriptor)  # all that a network volume offers
    elif data_only:
        os.fdatasync(descriptor)
    else:
        os.fsync(descriptor)


def own_drafts(folder: Path) -> str:
    """Returns the prefix of the paths of this process's drafts in the folder."""
    return f"{folder}/{DRAFT}{os.getpid()}-"


def _remove_dead_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{DRAFT}*"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.getpgid(int(draft.name.removeprefix(DRAFT).partition("-")[0]))
            except ProcessLookupError:
                draft.unlink()


def advice_for(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return FREE_SPACE
    return MAKE_WRITABLE if error.errno in (errno.EROFS, errno.EACCES) else "Mend that, and try again."


def write_anew(folders: Iterable[str | Path], files: Mapping[str, str] | Mapping[Path, str]) -> None:
    """Makes folders and files in a place that a run can write. No link that it left there is written through."""
    for folder in folders:
        os.makedirs(folder, exist_ok=True)
    for name, text in files.items():
        path, content = Path(name), text.encode(errors="surrogateescape")
        # One that is right stays, since another run may be reading it, or have it mounted.
        if (
            path.is_symlink()
            or not path.is_file()
            or path.stat().st_size != len(content)
            or path.read_bytes() != content
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            with path.open("xb") as file:
                file.write(content)
