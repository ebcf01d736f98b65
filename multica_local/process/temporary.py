"""A process's temporary folder, and the removal of any folder that processes have written in."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from contextlib import suppress
from functools import cache

import anyio.to_thread


def temporary_root() -> str:
    """The folder that holds all our temporary folders, so that a sandbox can hide those that are yet to come."""
    return f"{_short_real_path(tempfile.gettempdir())}/multica-{os.getuid()}"


def new_temporary_path(name: str | None = None) -> str:
    return f"{temporary_root()}/{name or secrets.token_hex(6)}"


def make_temporary_folder(path: str) -> None:
    """Makes a folder that `new_temporary_path` named. Another user could have made the root, so that is checked."""
    root = os.path.dirname(path)
    with suppress(FileExistsError):
        os.mkdir(root, 0o700)
    found = os.lstat(root)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise PermissionError(errno.EACCES, "It is not a folder of yours alone. Remove it, or set TMPDIR", root)
    os.mkdir(path, 0o700)


@cache
def _short_real_path(temporary_folder: str) -> str:
    """The folder, or /tmp if its path is long, since tools put sockets there, whose paths may have 100 bytes.

    It is a real path, as a sandbox's rules are: on macOS both /tmp and /var are links.
    """
    folder = os.path.realpath(temporary_folder)
    return folder if len(os.fsencode(folder)) <= 20 else os.path.realpath("/tmp")


async def remove_folder(path: str) -> None:
    """Removes a folder with all that is in it, if it is there."""
    try:
        os.rmdir(path)  # most are empty, and a thread costs more than this
    except FileNotFoundError:
        pass
    except OSError:
        await anyio.to_thread.run_sync(remove_tree, path)


def open_folders(top: str) -> None:
    """Lets the owner read and change a folder and all those in it, since build tools leave read-only ones."""
    folders = [] if os.path.islink(top) else [top]
    while folders:
        with suppress(OSError):
            if not os.access(folder := folders.pop(), os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, os.stat(folder).st_mode | 0o700)
            with os.scandir(folder) as entries:
                folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]


def remove_tree(path: str) -> None:
    if os.path.islink(path):
        return
    open_folders(path)
    shutil.rmtree(path, ignore_errors=True)
