"""A process's temporary folder, and the removal of any folder that processes have written in."""

import os
import secrets
import shutil
import tempfile
from contextlib import suppress

import anyio.to_thread


def new_temporary_path(name: str | None = None) -> str:
    """A path that nobody can guess. It is short, since tools put sockets there, whose paths may have 100 bytes."""
    folder = tempfile.gettempdir()
    return f"{folder if len(folder) <= 20 else '/tmp'}/multica-{name or secrets.token_hex(6)}"


async def remove_folder(path: str) -> None:
    """Removes a folder with all that is in it, if it is there. Even an empty one can take a millisecond."""
    await anyio.to_thread.run_sync(_remove_tree, path)


def _remove_tree(path: str) -> None:
    with suppress(OSError):
        os.rmdir(path)
        return
    if os.path.islink(path):
        return
    for parent, folders, _ in os.walk(path):  # build tools leave read-only folders
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)
