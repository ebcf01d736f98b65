"""Writes the folders, files and links that a provider's launch asks for."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from multica_local.config.atomic_files import write_anew
from multica_local.confinement.run_files import RunFiles
from multica_local.process.sandbox.rules import Access
from multica_local.process.temporary import remove_tree
from multica_local.providers.base import Launch, LaunchRequest


def write_files(launch: Launch) -> None:
    for path in launch.removed:
        _remove(path)
    write_anew(launch.folders, {**launch.files, **launch.programs})
    for path in launch.programs:
        os.chmod(path, 0o700)
        if not os.access(path, os.X_OK):  # Claude Code would fall back on a shell that nothing confines
            raise PermissionError(errno.EACCES, "Its file system does not let programs run", path)
    for path, target in launch.links.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            os.unlink(path)
        os.symlink(target, path)


def _remove(path: str) -> None:
    """Removes a file or a folder. It raises if anything stays, since the tool might obey that."""
    with suppress(FileNotFoundError):
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
        else:
            remove_tree(path)
            os.rmdir(path)


def files_of(request: LaunchRequest, launch: Launch) -> RunFiles:
    """Works out which files this launch may have us read."""
    if request.sandbox is None:
        return RunFiles(request.directory)
    folders = [Path(os.path.realpath(folder)) for folder in (request.directory, request.temp_dir)]
    return RunFiles(request.directory, request.sandbox.rules.plus(Access.HIDDEN, launch.hidden), folders)
