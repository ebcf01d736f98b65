"""Clears up after this process has gone, however it went, where no later start of a server would."""

from contextlib import AbstractContextManager

from multica_local.config.executable import own_command
from multica_local.process.spawn import DEVNULL, PIPE, UNCONFINED, Command, Process, spawn

# However we end, the system closes the pipe. Until then the clean-up costs only a shell.
WAIT_AND_CLEAN_UP = 'read _; [ -d "$0" ] && exec "$@"'
WAIT_AND_REMOVE = 'read _; rm -f "$0"*'


def cleaned_up_afterwards(folder: str, *words: str) -> AbstractContextManager[object]:
    """Runs our own command with these words, if the folder outlasts the block or this process."""
    return _shell(WAIT_AND_CLEAN_UP, folder, *own_command(), *words)


def removed_afterwards(prefix: str) -> AbstractContextManager[object]:
    """Removes each file whose path begins so, once the block or this process ends."""
    return _shell(WAIT_AND_REMOVE, prefix)


def _shell(*words: str) -> Process:
    command = Command(["/bin/sh", "-c", *words])
    return spawn(command, UNCONFINED, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
