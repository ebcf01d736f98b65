"""Removes a large folder in a process of its own, which outlives a command that has no server."""

import os
from contextlib import suppress
from itertools import accumulate

from anyio.to_thread import run_sync

from multica_local.config.executable import own_command
from multica_local.process.spawn import DEVNULL, UNCONFINED, Command, spawn
from multica_local.process.temporary import remove_folder

MOST_AWAITED = 2000  # files and folders. More can take seconds, since the disk frees them one by one


async def remove_without_delay(folder: str) -> None:
    """Removes a small folder, or starts the removal of a large one. After a crash, the caller clears the rest."""
    if not await run_sync(_start_if_large, folder):
        await remove_folder(folder)


def _start_if_large(folder: str) -> bool:
    counts = accumulate(len(folders) + len(files) for _, folders, files in os.walk(folder))
    if any(count > MOST_AWAITED for count in counts):
        # The shell ends at once, so the removal is no child that we would have to wait for.
        command = Command(["/bin/sh", "-c", '"$@" &', "sh", *own_command(), "_remove_folder", folder], "/")
        with suppress(OSError):
            shell = spawn(command, UNCONFINED, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
            return shell.wait() == 0
    return False
