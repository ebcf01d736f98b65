"""The folders and files around a run: readied before it, and cleared after its last process."""

import os
import shutil
import stat
from contextlib import suppress

import anyio.to_thread

from multica_local.model.errors import Invalid
from multica_local.model.reasons import Reason
from multica_local.model.records import RunFailed, Task
from multica_local.providers.base import Launch
from multica_local.store import spares
from multica_local.work.context import Context
from multica_local.work.directories import usable_directory


def ready_directory(ctx: Context, task: Task) -> bool:
    """True if it had to be made, which only a managed one ever is."""
    try:
        if not task.managed:
            usable_directory(ctx.home, ctx.environ, task.work_dir)
        elif not os.path.isdir(task.work_dir):
            os.makedirs(task.work_dir)
            return True
    except (Invalid, OSError) as error:
        raise RunFailed(Reason.LOCAL_DIRECTORY_ERROR, str(error)) from None
    return False


def write_files(launch: Launch) -> None:
    for folder in launch.folders:
        os.makedirs(folder, exist_ok=True)
    for path in (*launch.files, *launch.links):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):  # or we might write through a link that an earlier run left
            os.unlink(path)
    for path, text in launch.files.items():
        with open(path, "xb") as file:
            file.write(text.encode(errors="surrogateescape"))
    for path, target in launch.links.items():
        os.symlink(target, path)


def ready_scratch(path: str) -> None:
    if not _is_private_folder(path):
        os.mkdir(path, 0o700)


def is_as_new(scratch: str) -> bool:
    with suppress(OSError):
        return _is_private_folder(scratch) and not os.listdir(scratch)
    return False


def _is_private_folder(path: str) -> bool:
    try:
        found = os.lstat(path)
    except OSError:
        return False
    return found.st_uid == os.geteuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700


def remove_spares(ctx: Context) -> None:
    for path in spares.current(ctx.db):
        if _is_private_folder(path):
            _remove_tree(path)  # a daemon that was given the path may have written there since
        spares.delete(ctx.db, path)


async def remove_scratch(path: str) -> None:
    try:
        os.rmdir(path)
    except FileNotFoundError:
        pass
    except OSError:
        await anyio.to_thread.run_sync(_remove_tree, path)


def _remove_tree(path: str) -> None:
    if os.path.islink(path):
        return
    for parent, folders, _ in os.walk(path):  # build tools leave read-only folders
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)
