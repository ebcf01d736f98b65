"""Clears up after our death, where no later start of a server would."""

import subprocess
from contextlib import AbstractContextManager

from multica_local.config.executable import own_command

# However we end, the system closes the pipe. Until then the sweeper costs only a shell.
WAIT_AND_SWEEP = 'read _; [ -d "$0" ] && exec "$@"'
WAIT_AND_REMOVE = 'read _; rm -f "$0"*'


def swept_afterwards(folder: str, *words: str) -> AbstractContextManager[object]:
    """If the folder outlasts the block or this process, our own command is run with these words."""
    return _shell(WAIT_AND_SWEEP, folder, *own_command(), *words)


def removed_afterwards(prefix: str) -> AbstractContextManager[object]:
    """No file whose path begins so outlasts the block or this process."""
    return _shell(WAIT_AND_REMOVE, prefix)


def _shell(*words: str) -> "subprocess.Popen[bytes]":
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(["/bin/sh", "-c", *words], stdin=pipe, stdout=quiet, stderr=quiet, start_new_session=True)
